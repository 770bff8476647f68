// Zooms the page. At 100% it fits its panel.

const MAX_ZOOM = 8;
const ZOOM_STEP = Math.SQRT2;
let zoom = 1;

const zoomLevel = button("100%", () => setZoom(1), { id: "zoom", title: "Fit the page (0)" });
const zoomButtons = make("span", { class: "group" }, [
  button("−", () => setZoom(zoom / ZOOM_STEP), { "aria-label": "zoom out", title: "Zoom out (−)" }),
  zoomLevel,
  button("+", () => setZoom(zoom * ZOOM_STEP), { "aria-label": "zoom in", title: "Zoom in (+)" }),
]);

// What is under the pointer stays there. With no pointer, the middle of the panel does, and a marked box stays in view.
function setZoom(wanted, pointerEvent = null) {
  const anchors = [...document.querySelectorAll(".viewport")].map((viewport) => {
    const frame = viewport.getBoundingClientRect();
    const page = viewport.firstChild.getBoundingClientRect();
    const isPointedAt = viewport.contains(pointerEvent?.target ?? null);
    const x = isPointedAt ? pointerEvent.clientX : frame.left + frame.width / 2;
    const y = isPointedAt ? pointerEvent.clientY : frame.top + frame.height / 2;
    return { viewport, x, y, across: (x - page.left) / page.width, down: (y - page.top) / page.height };
  });
  zoom = Math.min(Math.max(wanted, 1), MAX_ZOOM);
  document.body.style.setProperty("--zoom", zoom);
  zoomLevel.textContent = `${Math.round(100 * zoom)}%`;
  for (const { viewport, x, y, across, down } of anchors) {
    const page = viewport.firstChild.getBoundingClientRect();
    viewport.scrollBy(page.left + across * page.width - x, page.top + down * page.height - y);
  }
  if (marked?.box && !pointerEvent) reveal(marked.box, marked.side.viewport);
}

// A pinch on a trackpad arrives as the wheel with Ctrl.
addEventListener("wheel", (event) => {
  if (!event.ctrlKey || !event.target.closest?.(".viewport")) return;
  event.preventDefault();
  setZoom(zoom * Math.exp(-event.deltaY / 300), event);
}, { passive: false });
