// Marks one region on the page, in the tree and on the timeline, and describes it in the footer.

const detail = make("span", { id: "detail" });
const cellContent = make("span", { id: "cell", class: "with-latex" });
let marked = null;

const elementsOf = (target) => (target ? [target.box, target.entry, target.track, ...target.others].filter(Boolean) : []);

function mark(target) {
  elementsOf(marked).forEach((element) => element.classList.remove("marked"));
  marked = target ?? null;
  elementsOf(marked).forEach((element) => element.classList.add("marked"));
  const { region, problem, entry } = marked ?? {};
  const table = region && isPart(region) && marked.side.target(region.parent);
  setText(detail, problem?.text ?? joined(table && label(table.region), region && describe(region)));
  const isCell = region?.category === "table_cell" && entry?.matches("td, th");
  const own = table && region.nodes?.map((node) => build(node));
  cellContent.replaceChildren(...(own || (isCell ? entry.cloneNode(true).childNodes : [])));
}

// Scrolls to the marked region, except in the panel that the pointer is in.
function revealMarked(pointedAt = null) {
  const { side, box, entry, choice } = marked;
  if (choice) reveal(choice, side.problems);
  if (box && !side.viewport.contains(pointedAt)) reveal(box, side.viewport);
  if (entry && !side.pane.contains(pointedAt)) reveal(entry, side.pane);
}

function choose(target, pointedAt = null) {
  mark(target);
  if (!target.side.timeline.contains(pointedAt)) target.side.frame.scrollIntoView({ block: "nearest" });
  revealMarked(pointedAt);
}

// A cell counts as its table and a problem as its block. A container lies just before its first block.
function stepBlock(sides, step) {
  const blocks = sides.flatMap((side) => side.blocks);
  let from = marked?.named?.[0] ?? marked;
  if (from && isPart(from.region)) from = from.side.target(from.region.parent);
  let index = blocks.indexOf(from) + step;
  if (!blocks.includes(from)) {
    index = blocks.findIndex((block) => from?.entry?.contains(block.entry)) + Math.min(step, 0);
  }
  if (blocks.length) choose(blocks[Math.min(Math.max(index, 0), blocks.length - 1)]);
}

function targetAt(element) {
  while (element && !targetOfElement.has(element)) element = element.parentElement;
  return targetOfElement.get(element);
}

// Only a pointer that really moves marks anything. One at rest also gets events when the keys scroll a pane under it.
let pointer = "";
addEventListener("pointermove", (event) => {
  const before = pointer;
  pointer = `${event.screenX},${event.screenY}`;
  const target = targetAt(event.target);
  if (pointer === before || event.buttons || !target || target === marked) return;
  mark(target);
  revealMarked(event.target);
});
addEventListener("click", (event) => {
  const target = targetAt(event.target);
  if (target) choose(target, event.target);
});
