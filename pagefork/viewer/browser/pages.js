// Chooses the page that is shown: the filters, and moving between the pages that pass them.

const pages = { sheets: [], sheet: undefined, sides: [] };
const sheetView = make("div", { id: "sheet" });
const place = make("span", { id: "place" });

const kindsOf = (sheet) => sheet.sides.flatMap((side) => side.problems.map((problem) => problem.kind));
// Each filter gives the values by which a sheet can be chosen.
const FILTERS = {
  paper: (sheet) => [sheet.paper],
  category: (sheet) => sheet.sides.flatMap((side) => side.regions.map((region) => region.category)),
  problem: (sheet) => [
    kindsOf(sheet).length ? "any problem" : "no problem",
    ...kindsOf(sheet),
    ...(sheet.is_wrong ? ["marked as wrong"] : []),
  ],
};
const LISTED_FIRST = ["any problem", "no problem", "marked as wrong"];
const selects = Object.fromEntries(Object.keys(FILTERS).map((name) => [
  name,
  make("select", { id: name, "aria-label": name, onchange: () => filterBy({}) }),
]));
const previousPage = button("←", () => turnPage(-1), { "aria-label": "previous page" });
const nextPage = button("→", () => turnPage(1), { "aria-label": "next page" });
const pager = make("span", { class: "group" }, [previousPage, place, nextPage]);

function passing() {
  const chosen = Object.entries(selects).filter(([, select]) => select.value);
  return pages.sheets.filter((sheet) => chosen.every(([name, select]) => FILTERS[name](sheet).includes(select.value)));
}

// An open list closes if its options are replaced, so they are left alone unless they differ.
function listChoices(name, chosen = selects[name].value) {
  const select = selects[name];
  const found = new Set([...pages.sheets.flatMap(FILTERS[name]), chosen].filter(Boolean));
  const values = [...new Set(["", ...LISTED_FIRST.filter((value) => found.has(value)), ...[...found].sort()])];
  if (values.join("\n") !== [...select.options].map((option) => option.value).join("\n") || !select.length) {
    const every = `every ${name === "problem" ? "page" : name}`;
    select.replaceChildren(...values.map((value) => new Option(value || every, value)));
  }
  select.value = chosen;
}

// The nearest page that passes the filters, before or after the one that is shown, which need not pass them itself.
function neighbour(step) {
  const from = pages.sheets.indexOf(pages.sheet);
  const beyond = passing().filter((sheet) => Math.sign(pages.sheets.indexOf(sheet) - from) === step);
  return beyond.at(step > 0 ? 0 : -1);
}

function updatePager() {
  Object.keys(selects).forEach((name) => listChoices(name));
  const sheets = passing();
  setText(place, `${sheets.indexOf(pages.sheet) + 1 || "–"} of ${sheets.length}`);
  previousPage.disabled = !neighbour(-1);
  nextPage.disabled = !neighbour(1);
}

function showSheet(sheet) {
  mark(null);
  pages.sheet = sheet;
  pages.sides = sheet?.sides.map((_, index) => new Side(sheet, index)) ?? [];
  sheetView.classList.toggle("paired", pages.sides.length > 1);
  sheetView.replaceChildren(...pages.sides.map((side) => side.element));
  if (!sheet && pages.sheets.length) sheetView.append(make("p", { class: "quiet" }, ["No page passes these filters."]));
  pages.sides.forEach((side) => side.draw(selects.category.value));
  sheetView.parentElement.scrollTop = 0;
  updatePager();
}

// Draws the shown page again, after more of it has come.
function redrawSheet() {
  const before = marked;
  keepingSelection(() => pages.sides.forEach((side) => side.draw(selects.category.value)));
  mark(before?.side.target(before.region.id));
}

// Shows a page that the user asked for, at the first thing on it that the filters name.
function goTo(sheet) {
  showSheet(sheet);
  const filters = Object.entries(selects).map(([name, select]) => [name, select.value]);
  writeAddress({ page: sheet?.key, ...Object.fromEntries(filters) });
  dispatchEvent(new Event("pageturn"));
  const { problem: { value: kind }, category: { value: category } } = selects;
  const isNamed = (problem) => [problem.kind, "any problem"].includes(kind);
  const target = pages.sides.flatMap((side) => [
    ...side.reading.problems.filter(isNamed).map((problem) => side.targetOfProblem(problem)),
    ...side.reading.regions.filter((region) => region.category === category).map((region) => side.target(region.id)),
  ]).find(Boolean);
  if (target) choose(target);
}

function turnPage(step) {
  const sheet = neighbour(step);
  if (sheet) goTo(sheet);
}

// Sets the filters that are given, and stays on the page if it passes them.
function filterBy(values, wanted = pages.sheet) {
  Object.entries(values).forEach(([name, value]) => listChoices(name, value));
  const sheets = passing();
  goTo(sheets.includes(wanted) ? wanted : sheets[0]);
}

function goToAddress({ page, paper = "", category = "", problem = "" }) {
  filterBy({ paper, category, problem }, pages.sheets.find((sheet) => sheet.key === page) ?? null);
}
