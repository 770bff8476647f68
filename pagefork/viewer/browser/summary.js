// Draws the counts of a dataset or a result. A row that has pages in the sample filters to them.

function drawSummary({ facts, tables }) {
  const fact = ([figure, text]) => make("div", { class: "card" }, [make("b", {}, [figure]), text]);
  const table = ({ title, filter, rows }) => {
    const sampled = new Set(filter ? pages.sheets.flatMap(FILTERS[filter]) : []);
    return make("div", { class: "card counts" }, [
      make("h2", {}, [title]),
      ...rows.map(([name, count]) => {
        const cells = [make("span", {}, [name]), make("b", {}, [count.toLocaleString("en")])];
        const onclick = () => filterBy({ paper: "", category: "", problem: "", [filter]: name });
        return sampled.has(name) ? make("button", { type: "button", onclick }, cells) : make("div", {}, cells);
      }),
    ]);
  };
  return make("div", { id: "summary" }, [make("div", { class: "facts" }, facts.map(fact)), ...tables.map(table)]);
}
