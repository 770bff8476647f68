// Lays out the file that `pagefork view` writes.

pages.sheets = data.sheets;
// The address names a page by its name. Results from different folders may share one.
for (const [name, namesakes] of Map.groupBy(pages.sheets, (sheet) => sheet.name)) {
  namesakes.forEach((sheet, index) => (sheet.key = index ? `${name}/${index + 1}` : name));
}

const summary = data.summary && drawSummary(data.summary);
const summaryButton = summary && button("Summary", () => showSummary(summary.hidden), { "aria-pressed": "true" });
const main = make("main", {}, [summary, sheetView]);

function showSummary(isShown) {
  if (!summary) return;
  summary.hidden = !isShown;
  summaryButton.ariaPressed = isShown;
  main.scrollTop = 0;
}

document.title = data.title;
document.body.append(
  make("header", {}, [
    make("h1", { title: data.title }, [data.title]),
    summaryButton,
    make("span", { class: "filters" }, Object.values(selects)),
    reviewButtons,
    latexButton,
    zoomButtons,
    pager,
  ]),
  main,
  drawFooter("X wrong"),
);
addEventListener("pageturn", () => showSummary(false));
addEventListener("hashchange", () => goToAddress(readAddress()));
showSheet(pages.sheets[0]);
loadWrong();
if (location.hash) goToAddress(readAddress());
