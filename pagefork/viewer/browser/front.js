// Lays out the service's front page: the files on one side, and the chosen one's result on the other.

let shownJob;

// Choosing files

const picker = make("input", { type: "file", id: "file", multiple: true, onchange: () => {
  addFiles([...picker.files]);
  picker.value = ""; // Otherwise the same file, chosen again, would be no change.
} });
const dropZone = make("label", { id: "drop" }, [
  picker,
  make("b", {}, ["Choose PDFs or images"]),
  make("span", {}, [`or drop them here. The first ${data.max_pages} pages of each are parsed.`]),
]);
const keyField = make("input", {
  type: "password", id: "key", autocomplete: "off", placeholder: "API key", "aria-label": "API key",
});
const keyForm = make("form", { hidden: !data.needs_key, onsubmit: (event) => {
  event.preventDefault();
  keyField.blur();
  queue.jobs.filter((job) => job.status === 401).forEach(enqueue);
} }, [keyField]);

// The first of these files that the service takes is shown. The rest do not interrupt the reading of it.
function addFiles(files) {
  const batch = { is_shown: false };
  keyField.blur();
  files.forEach((file) => addJob(file, { batch }));
}

addEventListener("dragover", (event) => {
  event.preventDefault();
  dropZone.classList.add("over");
});
addEventListener("dragleave", () => dropZone.classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  dropZone.classList.remove("over");
  addFiles([...event.dataTransfer.files]);
});

// The list of files

const jobList = make("ul", { id: "jobs" });

function drawRow(job) {
  const row = {
    name: button(job.name, () => showJob(job), { class: "name", title: job.name }),
    progress: make("progress", { "aria-label": "pages read" }),
    message: make("p"),
    stop: button("Stop", () => stopJob(job), { class: "stop" }),
    retry: button("Try again", () => retry(job), { class: "retry" }),
    remove: button("✕", () => forget(job), { class: "remove", title: "Remove", "aria-label": `remove ${job.name}` }),
  };
  row.element = make("li", {}, [row.name, row.stop, row.retry, row.remove, row.progress, row.message]);
  jobList.append(row.element);
  return row;
}

function updateRow(job) {
  const row = (job.row ??= drawRow(job));
  const isNews = row.element.dataset.state !== job.state;
  row.element.dataset.state = job.state;
  row.element.ariaCurrent = job === shownJob;
  row.message.role = job.state === "failed" ? "alert" : "status";
  setText(row.message, job.message);
  row.name.disabled = !job.has_result;
  row.progress.hidden = job.state !== "running";
  // A bar with no value is animated, which shows that work goes on before the first page is done.
  if (job.result?.pages.length) row.progress.value = job.result.pages.length / job.result.sheets.length;
  else row.progress.removeAttribute("value");
  row.stop.hidden = !isActive(job);
  row.remove.hidden = isActive(job);
  row.retry.hidden = !job.file || !["failed", "cut"].includes(job.state);
  if (isNews && job.state !== "waiting") reveal(row.element, jobList);
}

function retry(job) {
  job.batch = { is_shown: false };
  enqueue(job);
}

async function forget(job) {
  await removeJob(job);
  job.row.element.remove();
  if (job === shownJob) showJob(queue.jobs.findLast((other) => other.has_result));
}

// The result

const cutBanner = make("p", { id: "cut", role: "status" });
const article = make("article");
const markdownView = make("div", { id: "markdown", tabindex: 0 }, [article]);
const main = make("main", {}, [sheetView]);
const footer = drawFooter();
const pageTools = make("span", { class: "tools" }, [
  make("span", { class: "filters" }, [selects.category, selects.problem]), latexButton, zoomButtons, pager,
]);
const tabs = {
  pages: button("Pages", () => showTab("pages"), { id: "show-pages" }),
  markdown: button("Markdown", () => showTab("markdown"), { id: "show-markdown" }),
};
const format = make("select", { id: "format", "aria-label": "format" },
  Object.keys(FORMATS).map((name) => new Option(`as ${name}`, name)));
const copyButton = button("Copy", copyShown, { id: "copy", class: "primary" });
const saveButton = button("Save", saveShown, { id: "save", class: "primary" });
const resultView = make("div", { id: "result", hidden: true }, [
  make("header", {}, [
    make("span", { class: "group" }, Object.values(tabs)),
    make("span", { class: "group handover" }, [copyButton, saveButton, format]),
    pageTools,
  ]),
  cutBanner, main, markdownView, footer,
]);

async function copyShown() {
  copyButton.textContent = (await copyText(written(shownJob.result, format.value))) ? "Copied" : "Not copied";
  setTimeout(() => (copyButton.textContent = "Copy"), 2000);
}

function saveShown() {
  saveResult(shownJob.name, shownJob.result, format.value);
  shownJob.is_at_risk = false;
}

function showTab(chosen) {
  Object.entries(tabs).forEach(([name, tab]) => (tab.ariaPressed = name === chosen));
  main.hidden = footer.hidden = pageTools.hidden = chosen !== "pages";
  markdownView.hidden = chosen !== "markdown";
  writeAddress({ view: chosen === "markdown" && chosen });
  updateResult();
  if (chosen === "markdown") markdownView.focus();
}

// Passages that have not changed keep their elements, so the scroll and a selection outlast the pages that come later.
const nodeOfPassage = new WeakMap();

function updateMarkdown(result) {
  const nodes = piecesOf(result.preview).flat();
  const elements = [...article.children];
  const isSame = (a, b) => a === b || JSON.stringify(a) === JSON.stringify(b);
  nodes.forEach((node, index) => {
    if (isSame(nodeOfPassage.get(elements[index]), node)) return;
    const element = typeof node === "string" ? make("p", {}, [node]) : build(node);
    nodeOfPassage.set(element, node);
    if (elements[index]) elements[index].replaceWith(element);
    else article.append(element);
  });
  elements.slice(nodes.length).forEach((element) => element.remove());
}

function updateResult() {
  const result = shownJob?.result;
  resultView.hidden = !result;
  if (!result) return;
  copyButton.disabled = saveButton.disabled = !result.pages.length;
  setText(cutBanner, shownJob.state === "running" ? "" : cutNotice(result));
  if (!markdownView.hidden) updateMarkdown(result);
  updatePager();
}

async function showJob(job, address = {}) {
  // Another tab may have removed a stored result, and then there is nothing to show.
  if (job && !job.result) job.result = await store.result(job.id);
  shownJob = job;
  pages.sheets = job?.result?.sheets ?? [];
  article.replaceChildren();
  writeAddress({ file: job?.id });
  queue.jobs.forEach(updateRow);
  updateResult();
  if (job) reveal(job.row.element, jobList);
  goToAddress(address);
}

// Starting

queue.key = () => keyField.value.trim();
queue.onstart = (job) => {
  if (!job.batch.is_shown || !shownJob || job === shownJob) showJob(job);
  job.batch.is_shown = true;
};
queue.onchange = (job, changedSheets) => {
  updateRow(job);
  if (job.status === 401 && job.state === "failed") {
    keyForm.hidden = false;
    keyField.focus();
  }
  if (job !== shownJob) return;
  updateResult();
  if (!pages.sheet && passing().length) goTo(passing()[0]);
  else if (changedSheets.includes(pages.sheet)) redrawSheet();
};

async function followAddress() {
  const address = readAddress();
  const withResults = queue.jobs.filter((job) => job.has_result);
  showTab(address.view === "markdown" ? "markdown" : "pages");
  await showJob(withResults.find((job) => job.id === address.file) ?? withResults.at(-1), address);
}

document.title = data.title;
document.body.classList.add("front");
document.body.append(
  make("aside", {}, [make("h1", { title: data.title }, [data.title]), keyForm, dropZone, jobList]),
  resultView,
);
addEventListener("hashchange", followAddress);
store.jobs().catch(() => []).then((stored) => {
  queue.jobs.unshift(...stored);
  followAddress();
});
