// The pages that a reviewer marks as wrong. The browser keeps their names, and saves them as a list.

const WRONG_KEY = `pagefork wrong pages ${data.identity}`;
let wrongNames = new Set();
let isListAtRisk = false; // It is when the browser refuses to keep it, until it is saved.

const wrongButton = button("Wrong", toggleWrong, { id: "wrong", title: "Mark this page as wrong (X)" });
const saveWrongButton = button("", saveWrong, { id: "save-wrong", title: "Save the names of the marked pages" });
const clearWrongButton = button("Clear", clearWrong, { id: "clear-wrong", title: "Forget every mark" });
const reviewButtons = make("span", { class: "group" }, [wrongButton, saveWrongButton, clearWrongButton, undoButton]);

function loadWrong() {
  try {
    wrongNames = new Set(JSON.parse(localStorage.getItem(WRONG_KEY)));
  } catch {
    // The browser keeps nothing for this page, so the list starts empty.
  }
  showWrong();
}

function storeWrong() {
  try {
    localStorage.setItem(WRONG_KEY, JSON.stringify([...wrongNames]));
  } catch {
    isListAtRisk = wrongNames.size > 0;
  }
  showWrong();
}

function showWrong() {
  pages.sheets.forEach((sheet) => (sheet.is_wrong = wrongNames.has(sheet.name)));
  wrongButton.disabled = !pages.sheet;
  wrongButton.ariaPressed = Boolean(pages.sheet?.is_wrong);
  sheetView.classList.toggle("wrong", Boolean(pages.sheet?.is_wrong));
  saveWrongButton.textContent = `Save list (${wrongNames.size})`;
  saveWrongButton.disabled = clearWrongButton.disabled = !wrongNames.size;
  updatePager();
}

function setWrong(names, isWrong) {
  names.forEach((name) => (isWrong ? wrongNames.add(name) : wrongNames.delete(name)));
  storeWrong();
}

function toggleWrong() {
  if (!pages.sheet) return;
  const { name, is_wrong } = pages.sheet;
  setWrong([name], !is_wrong);
  offerUndo(`${is_wrong ? "unmarking" : "marking"} ${name}`, () => setWrong([name], is_wrong));
}

function clearWrong() {
  const names = [...wrongNames];
  setWrong(names, false);
  offerUndo(`clearing ${counted(names.length, "mark")}`, () => setWrong(names, true));
}

function saveWrong() {
  saveFile(`${data.title}-wrong-pages.txt`, "text/plain", [...wrongNames].sort().map((name) => `${name}\n`).join(""));
  isListAtRisk = false;
}

KEYS.x = toggleWrong;
addEventListener("pageturn", showWrong);
addEventListener("storage", loadWrong); // Another tab has changed the list.
addEventListener("beforeunload", (event) => isListAtRisk && event.preventDefault());
