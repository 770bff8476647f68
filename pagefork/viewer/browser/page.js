// Draws the boxes and the reading order over a page's image.

function placed([x0, y0, x1, y1]) {
  return { left: percent(x0), top: percent(y0), width: percent(x1 - x0), height: percent(y1 - y0) };
}

// Cells are always there to be pointed at. Sections, rows and columns would hide the rest, so they wait for the filter.
function drawBoxes(side, regions, category) {
  const area = ({ bbox: [x0, y0, x1, y1] }) => (x1 - x0) * (y1 - y0);
  const isDrawn = (region) =>
    !["section", "table_row", "table_column"].includes(region.category) ||
    region.category === category ||
    side.target(region.id).problems.length;
  const layer = (region) => (region.category === category && isPart(region) ? 2 : Number(isPart(region)));
  return regions
    .filter(isDrawn)
    .sort((a, b) => layer(a) - layer(b) || area(b) - area(a))
    .map((region) => {
      const kind = isBlock(region) ? "block" : isPart(region) ? "part" : "container";
      const emphasis = !category ? "" : region.category === category ? "filtered" : "dim";
      return side.link(region.id, "box", make("div", {
        class: `box ${kind} ${emphasis}`,
        "data-category": region.category,
        "data-number": numberOf(region),
        style: { ...tint(region), ...placed(region.bbox) },
      }));
    });
}

function drawOrder(regions) {
  const centres = blocksOf(regions).map(({ bbox: [x0, y0, x1, y1] }) => `${(x0 + x1) / 2},${(y0 + y1) / 2}`);
  const line = make("polyline", { points: centres.join(" ") }, [], SVG);
  return make("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, [line], SVG);
}
