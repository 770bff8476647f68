// The keyboard, and the footer that lists it.

const latexButton = button("LaTeX", toggleLatex, {
  id: "latex", "aria-pressed": "false", title: "Show the LaTeX of inline formulas too (L)",
});

function toggleLatex() {
  latexButton.ariaPressed = document.body.classList.toggle("with-latex");
}

const KEYS = {
  ArrowLeft: () => turnPage(-1),
  ArrowRight: () => turnPage(1),
  ArrowUp: () => stepBlock(pages.sides, -1),
  ArrowDown: () => stepBlock(pages.sides, 1),
  "+": () => setZoom(zoom * ZOOM_STEP),
  "=": () => setZoom(zoom * ZOOM_STEP),
  "-": () => setZoom(zoom / ZOOM_STEP),
  0: () => setZoom(1),
  l: toggleLatex,
};

function drawFooter(moreKeys = undefined) {
  const keys = joined("← → pages", "↑ ↓ blocks", "+ − zoom", moreKeys);
  return make("footer", {}, [
    make("div", {}, [make("div", {}, [detail, cellContent]), make("span", { class: "hint" }, [keys])]),
  ]);
}

// A field or a list that has the focus keeps its keys. A list has no use for ← and →, so they leave it, as Escape does.
addEventListener("keydown", (event) => {
  if (event.target.matches("select") && ["ArrowLeft", "ArrowRight", "Escape"].includes(event.key)) event.target.blur();
  if (document.activeElement.matches("select, [type=password]") || !sheetView.checkVisibility()) return;
  const action = KEYS[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  const isSelecting = event.shiftKey && event.key.startsWith("Arrow");
  if (!action || isSelecting || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  action();
});
