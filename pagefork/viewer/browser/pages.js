// Chooses the page that is shown: the filters, and moving between the pages that pass them.

const pages = { sheets: [], sheet: undefined, sides: [], remedy: "" };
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
const UNFILTERED = { paper: "all papers", category: "all categories", problem: "all pages" };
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
    select.replaceChildren(...values.map((value) => new Option(value || UNFILTERED[name], value)));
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
  // The place is as wide as its longest text, so that the buttons beside it stay where they are.
  place.style.setProperty("min-width", `${2 * String(pages.sheets.length).length + 4}ch`);
  setText(place, `${sheets.indexOf(pages.sheet) + 1 || "–"} of ${sheets.length}`);
  previousPage.disabled = !neighbour(-1);
  nextPage.disabled = !neighbour(1);
}

function showSheet(sheet, whyNone) {
  mark(null);
  pages.sheet = sheet;
  pages.sides = sheet?.sides.map((_, index) => new Side(sheet, index)) ?? [];
  sheetView.classList.toggle("paired", pages.sides.length > 1);
  sheetView.replaceChildren(...pages.sides.map((side) => side.element));
  if (!sheet) sheetView.append(make("p", { class: "notice", role: "status" }, [whyNone]));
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

// Shows the page that an address names, even if it does not pass the filters, at the first thing on it that they name.
function showAddress(address) {
  Object.keys(selects).forEach((name) => listChoices(name, address[name] ?? ""));
  if (address.page) {
    const sheet = pages.sheets.find((each) => each.key === address.page);
    const held = counted(pages.sheets.length, "page");
    showSheet(sheet, `Page ${address.page} is not among the ${held} here. ${pages.remedy}`);
  } else {
    showSheet(passing()[0], "No page passes these filters.");
  }
  dispatchEvent(new Event("pageturn"));
  const { problem: { value: kind }, category: { value: category } } = selects;
  const isNamed = (problem) => [problem.kind, "any problem"].includes(kind);
  const target = pages.sides.flatMap((side) => [
    ...side.reading.problems.filter(isNamed).map((problem) => side.targetOfProblem(problem)),
    ...side.reading.regions.filter((region) => region.category === category).map((region) => side.target(region.id)),
  ]).find(Boolean);
  if (target) choose(target);
}

const chosenFilters = () => Object.fromEntries(Object.entries(selects).map(([name, select]) => [name, select.value]));

function isShown(address) {
  const isFiltered = Object.entries(chosenFilters()).every(([name, value]) => value === (address[name] ?? ""));
  return isFiltered && pages.sheet && pages.sheet.key === (address.page ?? passing()[0]?.key);
}

function goTo(sheet) {
  const address = { ...readAddress(), summary: "", page: sheet?.key, ...chosenFilters() };
  writeAddress(address);
  showAddress(address);
}

function turnPage(step) {
  const sheet = neighbour(step);
  if (sheet) goTo(sheet);
}

// Sets the filters that are given, and stays on the page if it passes them.
function filterBy(values) {
  Object.entries(values).forEach(([name, value]) => listChoices(name, value));
  const sheets = passing();
  goTo(sheets.includes(pages.sheet) ? pages.sheet : sheets[0]);
}
