// What a region is called, and its colour.

const COLOURS = {
  title: "#7c3aed", heading: "#c026d3", section: "#c026d3", text: "#2563eb", abstract: "#0e7490", item: "#0d9488",
  list: "#0d9488", formula: "#dc2626", formula_number: "#e11d48", equation: "#dc2626", tabular: "#15803d",
  table: "#15803d", table_caption: "#4d7c0f", table_row: "#15803d", table_column: "#a16207", table_cell: "#15803d",
  graphic: "#ea580c", figure: "#ea580c", figure_caption: "#b45309", code: "#4338ca", footnote: "#92400e",
  reference: "#0369a1", bibliography: "#0369a1", author: "#9333ea", affiliation: "#6d28d9",
};
const WORDS_FROM = { text_layer: "the PDF's words", model: "the model's words", both: "the PDF's and the model's words" };

const tint = (region) => ({ "--colour": COLOURS[region.category] ?? "#64748b" });
const isBlock = (region) => region.order !== undefined;
const isPart = (region) => ["table_row", "table_column", "table_cell"].includes(region.category);
const blocksOf = (regions) => regions.filter(isBlock).sort((a, b) => a.order - b.order);

// This is the number that problems use. A block that is still streaming has none, since its place may yet change.
const numberOf = (region) => (isBlock(region) && !region.is_provisional ? region.order + 1 : undefined);

function label(region) {
  return [
    [numberOf(region), region.category].filter(Boolean).join(" "),
    region.level && `level ${region.level}`,
    region.rows && `row ${region.rows[0] + 1}`,
    region.columns && `column ${region.columns[0] + 1}`,
    region.continues && "continued",
  ].filter(Boolean).join(", ");
}

const confidenceOf = ({ score }) => score !== undefined && `confidence ${score.toFixed(2)}`;

function describe(region) {
  const { source, timing } = region;
  return joined(
    label(region),
    source && `${source.file}:${source.line}`,
    confidenceOf(region),
    timing && `${counted(timing.tokens, "token")} in ${(timing.end_s - timing.start_s).toFixed(2)} s`,
    WORDS_FROM[region.words_from],
  );
}
