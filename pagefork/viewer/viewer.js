// Everything is built from elements and text nodes. Nothing that a document says is ever read as HTML.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const COLOURS = {
  title: "#7c3aed", heading: "#c026d3", section: "#c026d3", text: "#2563eb", abstract: "#0e7490", item: "#0d9488",
  list: "#0d9488", formula: "#dc2626", formula_number: "#e11d48", equation: "#dc2626", tabular: "#15803d",
  table: "#15803d", table_caption: "#4d7c0f", table_row: "#15803d", table_column: "#a16207", table_cell: "#15803d",
  graphic: "#ea580c", figure: "#ea580c", figure_caption: "#b45309", code: "#4338ca", footnote: "#92400e",
  reference: "#0369a1", bibliography: "#0369a1", author: "#9333ea", affiliation: "#6d28d9",
};
const state = { sheet: data.sheets[0], marked: [], blocks: [], block: -1 };

function make(tag, attributes = {}, children = [], namespace = undefined) {
  const element = namespace ? document.createElementNS(namespace, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach(([key, own]) => element.style.setProperty(key, own));
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

function build(node, namespace) {
  if (typeof node === "string") return node;
  const [tag, attributes, children] = node;
  namespace ??= tag === "math" ? "http://www.w3.org/1998/Math/MathML" : undefined;
  return make(tag, attributes, children.map((child) => build(child, namespace)), namespace);
}

const percent = (share) => `${100 * share}%`;
const tint = (region) => ({ "--colour": COLOURS[region.category] ?? "#64748b" });
const regionsOf = (sheet) => sheet.sides.flatMap((side) => side.regions);

// Filters, and moving between pages

const FILTERS = {
  paper: (sheet) => [sheet.paper],
  category: (sheet) => regionsOf(sheet).map((region) => region.category),
  problem: (sheet) => (sheet.kinds.length ? ["any problem", ...sheet.kinds] : ["no problem"]),
};
const selects = Object.fromEntries(
  Object.keys(FILTERS).map((name) => [name, make("select", { id: name, "aria-label": name, onchange: () => go(0) })]),
);

function listChoices() {
  for (const [name, select] of Object.entries(selects)) {
    const chosen = select.value;
    const values = [...new Set(data.sheets.flatMap(FILTERS[name]))].sort();
    select.replaceChildren(new Option(`every ${name === "problem" ? "page" : name}`, ""), ...values.map((v) => new Option(v, v)));
    select.value = values.includes(chosen) ? chosen : "";
  }
}

function wanted() {
  const filters = Object.entries(selects).filter(([, select]) => select.value);
  return data.sheets.filter((sheet) => filters.every(([name, select]) => FILTERS[name](sheet).includes(select.value)));
}

function go(step) {
  const sheets = wanted();
  state.sheet = sheets[Math.min(Math.max(sheets.indexOf(state.sheet) + step, 0), sheets.length - 1)];
  if (step) summary.hidden = true;
  draw();
}

// One page

function describe(region) {
  return [
    label(region),
    region.source && `${region.source.file}:${region.source.line}`,
    region.score !== undefined && `score ${region.score.toFixed(2)}`,
    region.timing && `${region.timing.tokens} tokens in ${(region.timing.end_s - region.timing.start_s).toFixed(2)} s`,
  ].filter(Boolean).join("  ·  ");
}

function label(region) {
  const order = region.order === undefined ? "" : `${region.order + 1} `;
  return `${order}${region.category}${region.level ? ` ${region.level}` : ""}${region.continues ? ", continued" : ""}`;
}

function mark(region, elements, { scrolls }) {
  state.marked.forEach((element) => element.classList.remove("marked"));
  (state.marked = elements).forEach((element) => element.classList.add("marked"));
  state.block = state.blocks.findIndex((block) => block.region === region);
  detail.textContent = describe(region);
  const entry = elements.find((element) => element.classList.contains("entry"));
  if (scrolls && entry) entry.closest(".content").scrollTop = entry.offsetTop - 60;
}

function drawSide(sheet, { title, regions }) {
  const twins = new Map(regions.map((region) => [region, []])); // its box, its content and its track
  const linked = (region, element) => {
    const scrolls = !element.classList.contains("entry");
    for (const type of ["mouseover", "click"]) {
      element.addEventListener(type, (event) => (event.stopPropagation(), mark(region, twins.get(region), { scrolls })));
    }
    twins.get(region).push(element);
    return element;
  };
  const blocks = regions.filter((region) => region.order !== undefined).sort((a, b) => a.order - b.order);
  state.blocks.push(...blocks.map((region) => ({ region, elements: twins.get(region) })));
  return make("section", { class: "side" }, [
    make("h2", {}, [[title, sheet.name, sheet.note].filter(Boolean).join("  ·  ")]),
    drawPage(sheet, regions, blocks, linked),
    drawTree(regions, linked),
    drawTimeline(blocks.filter((block) => block.timing), linked),
  ]);
}

function drawPage(sheet, regions, blocks, linked) {
  const chosen = selects.category.value;
  const area = ({ bbox: [x0, y0, x1, y1] }) => (x1 - x0) * (y1 - y0);
  const boxes = regions
    .filter((region) => region.category === chosen || !(region.is_part || region.category === "section"))
    .sort((a, b) => area(b) - area(a))
    .map((region) => {
      const [x0, y0, x1, y1] = region.bbox;
      const kinds = [region.order === undefined && !region.is_part && "container", chosen && region.category !== chosen && "dim"];
      return linked(region, make("div", {
        class: ["box", ...kinds.filter(Boolean)].join(" "),
        "data-category": region.category,
        "data-order": region.order !== undefined && region.order + 1,
        style: { ...tint(region), left: percent(x0), top: percent(y0), width: percent(x1 - x0), height: percent(y1 - y0) },
      }));
    });
  const svg = "http://www.w3.org/2000/svg";
  const points = blocks.map(({ bbox: [x0, y0, x1, y1] }) => `${(x0 + x1) / 2},${(y0 + y1) / 2}`).join(" ");
  return make("div", { class: "page", style: { "--aspect": sheet.aspect } }, [
    sheet.image && make("img", { src: sheet.image, alt: sheet.name }),
    ...boxes,
    make("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, [make("polyline", { points }, [], svg)], svg),
  ]);
}

function drawTree(regions, linked) {
  const shown = regions.filter((region) => !region.is_part);
  const ids = new Set(shown.map((region) => region.id));
  const children = Map.groupBy(shown, (region) => (ids.has(region.parent) ? region.parent : null));
  const entry = (region) => linked(region, make("div", { class: `entry ${region.order === undefined ? "container" : ""}`, style: tint(region) }, [
    make("small", {}, [label(region)]),
    make("div", { dir: "auto" }, region.nodes.map((node) => build(node))),
    ...(children.get(region.id) ?? []).map(entry),
  ]));
  return make("div", { class: "content" }, (children.get(null) ?? []).map(entry));
}

function drawTimeline(blocks, linked) {
  if (!blocks.length) return null;
  const [forked, ended] = ["start_s", "end_s"].map((key) => Math.max(...blocks.map((block) => block.timing[key])));
  const track = (name, start, end, style) => make("div", { class: "track", style }, [
    name,
    make("i", { style: { "margin-left": percent(start / ended), width: percent((end - start) / ended) } }),
  ]);
  return make("div", { class: "timeline" }, [
    make("h2", {}, [`Decoding: ${ended.toFixed(2)} s`]),
    track("trunk, to its last fork", 0, forked, {}),
    ...blocks.map((block) => linked(block, track(label(block), block.timing.start_s, block.timing.end_s, tint(block)))),
  ]);
}

function draw() {
  const sheets = wanted(), sheet = state.sheet;
  Object.assign(state, { blocks: [], block: -1 });
  place.textContent = `${sheets.indexOf(sheet) + 1} of ${sheets.length}`;
  view.replaceChildren(...(sheet ? [
    sheet.problems.length && make("ul", { class: "problems" }, sheet.problems.map((text) => make("li", {}, [text]))),
    make("div", { class: sheet.sides.length > 1 && "paired" }, sheet.sides.map((side) => drawSide(sheet, side))),
  ] : [data.sheets.length && "No page passes these filters."]).filter(Boolean));
}

// The service's front page

async function upload(file) {
  state.abort?.abort();
  const { signal } = (state.abort = new AbortController()), body = new FormData();
  body.append("file", file);
  Object.assign(data, { sheets: [] });
  notice.textContent = `Reading ${file.name}…`;
  listChoices();
  go(0);
  try {
    const answer = await fetch("view", { method: "POST", body, signal, headers: { Authorization: `Bearer ${key.value}` } });
    if (!answer.ok) throw new Error((await answer.json()).detail);
    let rest = "", isDone = false;
    for await (const chunk of answer.body.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop();
      for (const line of lines) isDone = receive(JSON.parse(line));
      listChoices();
      go(0);
    }
    if (!isDone) throw new Error("the answer broke off");
    notice.textContent = `${file.name}: done`;
  } catch (error) {
    if (!signal.aborted) notice.textContent = `${file.name}: ${error.message}`;
  }
}

function receive(event) {
  if (event.type === "error") throw new Error(event.detail);
  const known = data.sheets.find((sheet) => sheet.index === event.index);
  if (event.type === "region") known.sides[0].regions.push(event.region);
  if (event.type === "sheet" && known) Object.assign(known, event, { image: known.image, aspect: known.aspect });
  if (event.type === "sheet" && !known) data.sheets = [...data.sheets, event].sort((a, b) => a.index - b.index);
  return event.type === "done";
}

function dropZone() {
  const picker = make("input", { type: "file", id: "file", onchange: () => picker.files[0] && upload(picker.files[0]) });
  const zone = make("label", { id: "drop" }, ["Drop a PDF or an image here to parse up to 100 pages of it, or ", picker, notice]);
  addEventListener("dragover", (event) => (event.preventDefault(), zone.classList.add("over")));
  addEventListener("dragleave", () => zone.classList.remove("over"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (event.dataTransfer.files[0]) upload(event.dataTransfer.files[0]);
  });
  return zone;
}

// The frame

const [view, place, detail, notice] = ["sheet", "place", "detail", "notice"].map((id) => make("div", { id }));
const key = make("input", { type: "password", id: "key", autocomplete: "off", placeholder: "API key", "aria-label": "API key" });
const summary = make("div", { id: "summary", hidden: !data.summary && "" }, data.summary ? [
  make("div", { class: "facts" }, data.summary.facts.map(([figure, text]) => make("div", { class: "card" }, [make("b", {}, [figure]), text]))),
  ...Object.entries(data.summary.tables).map(([title, rows]) => make("div", { class: "card counts" }, [
    make("h2", {}, [title]),
    ...rows.map(([name, count]) => make("div", {}, [make("span", {}, [name]), make("b", {}, [count.toLocaleString("en")])])),
  ])),
] : []);

document.title = data.title;
document.body.append(
  make("header", {}, [
    make("h1", {}, [data.title]),
    data.needs_key && make("form", { onsubmit: (event) => event.preventDefault() }, [key]),
    data.summary && make("button", { onclick: () => (summary.hidden = !summary.hidden) }, ["Summary"]),
    ...Object.values(selects),
    make("button", { "aria-label": "previous page", onclick: () => go(-1) }, ["←"]),
    place,
    make("button", { "aria-label": "next page", onclick: () => go(1) }, ["→"]),
  ]),
  make("main", {}, [summary, data.upload && dropZone(), view]),
  make("footer", {}, [detail, "← → pages   ↑ ↓ blocks"]),
);
addEventListener("keydown", (event) => {
  const page = { ArrowLeft: -1, ArrowRight: 1 }[event.key], block = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const isTyping = event.target === key || (block && event.target instanceof HTMLSelectElement);
  if (!(page || block) || isTyping || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  const next = block && state.blocks[Math.max(state.block + block, 0)];
  if (page) go(page);
  else if (next) mark(next.region, next.elements, { scrolls: true });
});
listChoices();
draw();
