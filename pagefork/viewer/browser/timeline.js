// Draws when a page's trunk and each of its branches decoded.

// The ticks are 1, 2 or 5 times a power of ten apart, and few enough for a phone.
function tickStep(span) {
  const power = 10 ** Math.floor(Math.log10(span / 5));
  return [1, 2, 5, 10].map((times) => times * power).find((step) => span / step <= 6);
}

function drawTimeline(side, regions) {
  const blocks = blocksOf(regions).filter((block) => block.timing);
  if (!blocks.length) return [];
  const latest = (key) => Math.max(...blocks.map((block) => block.timing[key]));
  const span = latest("end_s") || 1;
  const step = tickStep(span);
  const track = (name, start, end, style) => make("div", { class: "track", style }, [
    make("span", {}, [name]),
    make("div", {}, [make("i", { style: { left: percent(start / span), width: percent((end - start) / span) } })]),
  ]);
  const ticks = Array.from({ length: Math.floor(span / step) + 1 }, (_, index) =>
    make("span", { style: { left: percent((index * step) / span) } }, [`${Number((index * step).toPrecision(3))} s`]),
  );
  return [make("div", { class: "timeline", style: { "--step": percent(step / span) } }, [
    make("h2", {}, [`Decoding: ${latest("end_s").toFixed(2)} s`]),
    track("trunk, to its last fork", 0, latest("start_s"), {}),
    ...blocks.map((block) =>
      side.link(block.id, "track", track(label(block), block.timing.start_s, block.timing.end_s, tint(block))),
    ),
    make("div", { class: "axis" }, ticks),
  ])];
}
