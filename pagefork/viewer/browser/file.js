// Lays out the file that `pagefork view` writes.

pages.sheets = data.sheets;
pages.remedy = "This file may hold only a sample, and `pagefork view` takes more with --sample.";
// The address names a page by its name. Results from different folders may share one.
for (const [name, namesakes] of Map.groupBy(pages.sheets, (sheet) => sheet.name)) {
  namesakes.forEach((sheet, index) => (sheet.key = index ? `${name}/${index + 1}` : name));
}

const summary = data.summary && drawSummary(data.summary);
const summaryButton = summary && button("Summary", toggleSummary);
const hasMarkdown = pages.sheets.some((sheet) => sheet.sides.some((side) => side.markdown));
const markdownButton = hasMarkdown && button("Markdown", toggleMarkdown, {
  id: "show-markdown", title: "Show the page's Markdown in place of its blocks (M)",
});
const main = make("main", {}, [summary, sheetView]);

function toggleSummary() {
  if (!summary.hidden) return goTo(pages.sheet);
  writeAddress({ ...readAddress(), summary: "open" });
  showViews();
  main.scrollTop = 0;
}

function toggleMarkdown() {
  writeAddress({ ...readAddress(), view: readAddress().view ? "" : "markdown", summary: "", page: pages.sheet?.key });
  showAddress(readAddress());
}

function showViews() {
  const address = readAddress();
  if (hasMarkdown) markdownButton.ariaPressed = sheetView.classList.toggle("as-markdown", address.view === "markdown");
  if (!summary) return;
  summary.hidden = Boolean(location.hash) && !address.summary;
  summaryButton.ariaPressed = !summary.hidden;
}

document.title = data.title;
document.body.append(
  make("header", {}, [
    make("h1", { title: data.title }, [data.title]),
    summaryButton,
    make("span", { class: "filters" }, Object.values(selects)),
    reviewButtons,
    markdownButton,
    latexButton,
    zoomButtons,
    pager,
  ]),
  main,
  drawFooter(joined(hasMarkdown && "M Markdown", "X wrong")),
);
if (hasMarkdown) KEYS.m = toggleMarkdown;
addEventListener("pageturn", showViews);
addEventListener("hashchange", () => showAddress(readAddress()));
loadWrong();
showAddress(readAddress());
