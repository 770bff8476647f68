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
  return make("footer", {}, [make("div", {}, [detail, cellContent]), make("span", { class: "hint" }, [keys])]);
}

// A filter that has the focus does not get the arrows. Space opens its list, which then has keys of its own.
addEventListener("keydown", (event) => {
  if (event.target.type === "password" || !sheetView.checkVisibility()) return;
  const action = KEYS[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  const isSelecting = event.shiftKey && event.key.startsWith("Arrow");
  if (!action || isSelecting || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  action();
});
