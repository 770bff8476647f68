// Guards against slips of the hand: what a click has changed can be undone, and a double click presses only one thing.

const undoable = [];
const undoButton = button("Undo", undo, { id: "undo", disabled: true });

function offerUndo(what, reverse) {
  undoable.push({ what, reverse });
  updateUndo();
}

function undo() {
  undoable.pop()?.reverse();
  updateUndo();
}

function updateUndo() {
  undoButton.disabled = !undoable.length;
  undoButton.dataset.what = undoable.at(-1)?.what ?? "";
  undoButton.title = `Undo ${undoButton.dataset.what} (Ctrl+Z)`;
}

addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z" && !event.target.matches("input")) undo();
});

// The first click may put another button under the pointer, and the second was not meant for that one.
let firstClicked;
addEventListener("click", (event) => {
  if (event.detail < 2) firstClicked = event.target;
  if (event.target === firstClicked) return;
  event.stopPropagation();
  event.preventDefault();
}, { capture: true });
