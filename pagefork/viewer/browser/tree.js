// Draws a page's regions as a tree, with their content.

function drawTree(side, regions) {
  const listed = regions.filter((region) => !isPart(region));
  const ids = new Set(listed.map((region) => region.id));
  const children = Map.groupBy(listed, (region) => (ids.has(region.parent) ? region.parent : null));
  const entry = (region) => side.link(region.id, "entry", make("div", {
    class: `entry ${isBlock(region) ? "block" : "container"}`,
    style: tint(region),
  }, [
    make("small", {}, [label(region)]),
    confidenceOf(region) && make("span", { class: "confidence", style: { "--score": percent(region.score) } }, [
      confidenceOf(region),
    ]),
    ...side.target(region.id).problems.map((problem) => make("small", { class: "note" }, [problem.text])),
    region.nodes && side.body(region),
    ...(children.get(region.id) ?? []).map(entry),
  ]));
  const entries = (children.get(null) ?? []).map(entry);
  listed.filter((region) => region.category === "tabular").forEach((table) => linkCells(side, table, regions));
  return entries;
}

// Ties each cell in the tree to its region. Most parsers give a cell no box, and then its table's box stands in.
function linkCells(side, table, regions) {
  const { entry, box } = side.target(table.id);
  const parts = regions.filter((region) => region.parent === table.id);
  const isCell = (part) => part.rows && part.columns;
  const boxed = new Map(parts.filter(isCell).map((cell) => [`${cell.rows[0]},${cell.columns[0]}`, cell]));
  const cells = [...entry.querySelectorAll("[data-at]")].map((element) => {
    const [row, column] = element.dataset.at.split(",").map(Number);
    const region = boxed.get(element.dataset.at) ?? {
      id: `${table.id}:${element.dataset.at}`, category: "table_cell", parent: table.id, rows: [row], columns: [column],
    };
    if (!side.target(region.id)) side.addTarget(region).box = box;
    return { row, column, element: side.link(region.id, "entry", element) };
  });
  const covers = (span, place) => !span || (span[0] <= place && place <= span[1]);
  for (const part of parts.filter((part) => !side.target(part.id).entry)) {
    const own = cells.filter(({ row, column }) => covers(part.rows, row) && covers(part.columns, column));
    const [first = entry, ...others] = own.map((cell) => cell.element);
    Object.assign(side.target(part.id), { entry: first, others });
  }
}
