// Lays out the service's front page: the files on one side, and the chosen one's result on the other.

let shownJob;
let awaitedJobs = []; // The first of these that has something to show takes the screen.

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
  start(queue.jobs.filter((job) => job.status === 401));
} }, [keyField]);

function addFiles(files) {
  keyField.blur();
  const jobs = files.map((file) => newJob(file.name, file));
  start(jobs);
  jobs.forEach((job) => keep(job));
  jobs.forEach(keepFile);
}

// A file that has to wait for others would take the screen at a moment that the user did not choose, so it does not.
function start(jobs) {
  if (!queue.jobs.some(isActive)) awaitedJobs = jobs;
  jobs.forEach(enqueue);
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

// The result

const missingNotice = make("p", { class: "notice", role: "status" });
const cutBanner = make("p", { id: "cut", class: "notice", role: "status" });
const article = make("article");
const markdownView = make("div", { id: "markdown", tabindex: 0 }, [article]);
const main = make("main", {}, [sheetView]);
const footer = drawFooter();
const pageTools = make("span", { class: "tools" }, [
  make("span", { class: "filters" }, [selects.category, selects.problem]), latexButton, zoomButtons, pager,
]);
const tabs = {
  pages: button("Pages", () => navigate({ ...readAddress(), view: "" }), { id: "show-pages" }),
  markdown: button("Markdown", () => navigate({ ...readAddress(), view: "markdown" }), { id: "show-markdown" }),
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
  updateRow(shownJob);
}

function showTab(chosen) {
  Object.entries(tabs).forEach(([name, tab]) => (tab.ariaPressed = name === chosen));
  main.hidden = footer.hidden = pageTools.hidden = chosen !== "pages";
  markdownView.hidden = chosen !== "markdown";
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
  setText(cutBanner, result === shownJob.attempt ? "" : cutNotice(result));
  article.classList.toggle("pending", isActive(shownJob));
  if (!markdownView.hidden) updateMarkdown(result);
  updatePager();
}

function showJob(job, isStep = true) {
  return navigate({ file: job?.id, view: readAddress().view }, isStep);
}

function navigate(address, isStep = true) {
  writeAddress(address, isStep);
  return followAddress();
}

async function followAddress() {
  const address = readAddress();
  const job = queue.jobs.find((each) => each.id === address.file && each.has_result);
  if (job !== shownJob) awaitedJobs = [];
  if (job && !job.result) await load(job);
  if (readAddress().file !== address.file) return; // The user went on while it was loading.
  const isMissing = address.file && !queue.jobs.some((each) => each.id === address.file);
  setText(missingNotice, isMissing ? "This browser does not have the result that the address names." : "");
  const isOther = job !== shownJob;
  if (isOther) article.replaceChildren();
  shownJob = job;
  pages.sheets = job?.result?.sheets ?? [];
  queue.jobs.forEach(updateRow);
  showTab(address.view === "markdown" ? "markdown" : "pages");
  updateResult();
  if (job) reveal(job.row.element, jobList);
  if (isOther || !isShown(address)) showAddress(address);
}

// Starting

queue.key = () => keyField.value.trim();
queue.onchange = (job, changedSheets) => {
  updateRow(job);
  if (job.status === 401 && job.state === "failed") {
    keyForm.hidden = false;
    keyField.focus();
  }
  if (job !== shownJob) {
    const isDue = job.result && job.state === "running" && (awaitedJobs.includes(job) || !shownJob);
    if (isDue) showJob(job, Boolean(shownJob));
    return;
  }
  awaitedJobs = awaitedJobs.includes(job) ? [] : awaitedJobs;
  updateResult();
  if (changedSheets.includes(pages.sheet)) redrawSheet();
  else if (!pages.sheet) showAddress(readAddress());
};

document.title = data.title;
document.body.classList.add("front");
document.body.append(
  make("aside", {}, [make("h1", { title: data.title }, [data.title]), keyForm, dropZone, missingNotice, jobList, undoButton]),
  resultView,
);
addEventListener("hashchange", followAddress);
store.jobs().catch(() => []).then((stored) => {
  queue.jobs.unshift(...stored);
  navigate({ file: stored.findLast((job) => job.has_result)?.id, ...readAddress() }, false);
});
