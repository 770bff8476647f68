"""Documents of known structure are generated, labelled, and must give that structure back."""

import json
from itertools import count

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pagefork.formats.spelling import spelled_block
from pagefork.formats.table import Cell, to_html
from pagefork.page import WHOLE_PAGE, Region
from tests.support.samples import document, label, tar

PREAMBLE = r"""\usepackage{amsmath,multirow,tikz}\usepackage[normalem]{ulem}\hyphenpenalty=10000 \sloppy
\def\be{\begin{equation*}}\def\ee{\end{equation*}}\newenvironment{steps}{\itemize}{\enditemize}"""
# What polyglossia reads back from the `.aux` file can make it print an English caption's number from the right.
ARABIC = r"\nofiles\usepackage{polyglossia}\setotherlanguage{arabic}\newfontfamily\arabicfont[Script=Arabic]{Amiri}"
EMPHASES = {"bold": r"\textbf", "italic": r"\emph", "struck": r"\sout"}
# All of these print the same two letters, so only their shapes tell them apart.
LOOKALIKES = [
    "ab", "a^b", "a_b", "a/b", r"a/\sqrt{b}", r"\sqrt{a}b", r"\sqrt{ab}", r"\frac{a}{b}", r"\frac{b}{a}", r"\tilde{a}b",
    r"a\tilde{b}", r"\hat{a}b", r"\bar{a}b", r"\dot{a}b", r"\vec{a}b", r"\overline{ab}", r"a_{\hat{b}}", r"\mathbf{a}b",
    "a'b", "a^*b", "a_*b", r"\binom{a}{b}",
]  # fmt: skip
FLOATING = ("figure", "table")


@st.composite
def grids(draw):
    """Rows of spans. The first row and the first column are plain, so that every row and column shows."""
    height, width = draw(st.integers(2, 4)), draw(st.integers(2, 4))
    taken, rows = set(), []
    for r in range(height):
        rows.append({})
        for c in range(width):
            if (r, c) not in taken:
                free = next((n for n in range(1, width - c) if (r, c + n) in taken), width - c)
                spans = (draw(st.integers(1, height - r)), draw(st.integers(1, free))) if r and c else (1, 1)
                taken |= {(r + i, c + j) for i in range(spans[0]) for j in range(spans[1])}
                rows[-1][c] = spans
    return width, rows


lists = st.recursive(st.none(), lambda inner: st.lists(inner, min_size=1, max_size=3), max_leaves=3).filter(
    lambda items: items and "[[[[" not in str(items)
)
formulas = st.recursive(
    st.sampled_from(["x", "y", "2", r"\alpha"]),
    lambda inner: st.builds(
        lambda form, a, b: form.replace("#1", a).replace("#2", b),
        st.sampled_from(
            ["#1 + #2", "(#1)^{#2}", "z_{#1}^{#2}", r"\sqrt{#1}", r"\overline{#1}", r"\hat{z}_{#1}", r"\frac{#1}{#2}"]
        ),
        inner,
        inner,
    ),
    max_leaves=3,
)
arabic_words = st.lists(st.sampled_from(["ماء", "النهر", "بارد", "لا", "كتاب", "في"]), min_size=2, max_size=5)
elements = st.one_of(
    st.tuples(st.just("mathematics"), st.lists(formulas, min_size=1, max_size=4)),
    st.tuples(st.just("lookalikes"), st.lists(st.sampled_from(LOOKALIKES), min_size=6, max_size=6)),
    st.tuples(st.just("emphasis"), st.lists(st.sampled_from(list(EMPHASES)), min_size=1, max_size=3)),
    st.tuples(st.just("right_to_left"), arabic_words),
    st.tuples(st.just("heading"), st.integers(1, 3)),
    st.tuples(st.just("paragraph"), st.tuples(st.sampled_from([3, 40, 300]), st.booleans())),
    st.tuples(st.just("equation"), st.none()),
    st.tuples(st.just("list"), lists),
    st.tuples(st.just("table"), grids()),
    st.tuples(st.just("figure"), st.integers(1, 2)),
)


class Writer:
    """Writes LaTeX, and beside it each block that should come of it: its containers, category and content."""

    def __init__(self, engine):
        self.engine, self.marked = engine, []
        self.latex, self.flow, self.floats, self.notes, self.levels = [], [], [], [], []
        self._serial, self._figures, self._tables = count(), count(1), count(1)

    def expect(self, category, content, *inner):
        content = content and spelled_block(Region(0, category, WHOLE_PAGE, content=content)).content
        self.flow.append((("section",) * len(self.levels) + inner, category, content))

    def words(self, length):
        return " ".join(f"w{next(self._serial)}" for _ in range(length))

    def heading(self, level):
        self.levels = [*(above for above in self.levels if above < level), level]
        self.latex.append(rf"\{'sub' * (level - 1)}section*{{{(text := self.words(2))}}}")
        self.expect(f"heading {level}", text)

    def paragraph(self, shape):
        length, has_note = shape
        text, note = f"{self.words(length)} $x_{{{next(self._serial)}}}$ end.", self.words(4)
        self.latex.append(text + rf"\footnotetext[1]{{{note}}}" * has_note)
        self.expect("text", text)
        self.notes += [((), "footnote", f"$^{{1}}${note}")] * has_note

    def mathematics(self, formulas):
        text = " ".join(f"{self.words(1)} ${formula}$" for formula in formulas) + " end."
        self.latex.append(rf"\vspace{{2ex}}{text}\vspace{{2ex}}")
        self.expect("text", text)

    def lookalikes(self, formulas):
        rows = [[f"${formula}$" for formula in formulas[start : start + 3]] for start in (0, 3)]
        self.latex.append(r"\begin{tabular}{lll}" + r"\\[1ex]".join(map("&".join, rows)) + r"\end{tabular}")
        self.expect("tabular", to_html(map(Cell, row) for row in rows))

    def emphasis(self, kinds):
        spans = [(kind, self.words(2), self.words(1)) for kind in kinds]
        typed = " ".join(f"{EMPHASES[kind]}{{{text}}} {plain}" for kind, text, plain in spans)
        self.latex.append(rf"\mbox{{{typed}}}")
        self.expect("text", " ".join(f"{text} {plain}" for _, text, plain in spans))
        self.marked += [(kind, text) for kind, text, _ in spans]

    def right_to_left(self, words):
        if self.engine == "xelatex":
            text, before = " ".join(words), self.words(1)
            self.latex += [
                rf"{before} \textarabic{{{text}}} end.",
                rf"\begin{{Arabic}}{text} $x^2$ {text}.\end{{Arabic}}",
            ]
            self.expect("text", f"{before} {text} end.")
            self.expect("text", f"{text} $x^2$ {text}.")

    def equation(self, _):
        text, formula = self.words(3), rf"y = \frac{{a}}{{{next(self._serial)}}}"
        self.latex.append(rf"{text} \be {formula} \ee")
        self.expect("text", text)
        self.expect("formula", formula, "equation")

    def list(self, items, depth=1):
        self.latex.append(r"\begin{steps}")
        for inner in items:
            self.latex.append(rf"\item[a)] {(text := self.words(5))}")
            self.expect("item", f"a) {text}", *["list"] * depth)
            if inner:
                self.list(inner, depth + 1)
        self.latex.append(r"\end{steps}")

    def table(self, grid):
        width, rows = grid
        cells = [{c: Cell(self.words(1), *spans) for c, spans in row.items()} for row in rows]
        lines = []
        for row in cells:
            typed, c = [], 0
            while c < width:
                cell = row.get(c, Cell(""))
                text = rf"\multirow{{{cell.rowspan}}}{{*}}{{{cell.text}}}" if cell.rowspan > 1 else cell.text
                typed.append(rf"\multicolumn{{{cell.colspan}}}{{c}}{{{text}}}" if cell.colspan > 1 else text)
                c += cell.colspan
            lines.append(" & ".join(typed))
        caption, body = self.words(3), r" \\ ".join(lines)
        self.latex.append(
            rf"\begin{{table}}\caption{{{caption}}}\begin{{tabular}}{{{'l' * width}}}{body}\end{{tabular}}\end{{table}}"
        )
        self.floats.append((("table",), "table_caption", f"Table {next(self._tables)}: {caption}"))
        self.floats.append((("table",), "tabular", to_html(row.values() for row in cells)))

    def figure(self, drawings):
        caption, drawing = self.words(3), r"\tikz\draw (0,0) -- (1,1) node {z};\quad "
        self.latex.append(rf"\begin{{figure}}{drawing * drawings}\caption{{{caption}}}\end{{figure}}")
        self.floats += [(("figure",), "graphic", "")] * drawings
        self.floats.append((("figure",), "figure_caption", f"Figure {next(self._figures)}: {caption}"))


def read_back(paper):
    """Every block with its containers, outermost first. The pieces of a block are joined."""
    flow, floats, notes = [], [], []
    for page, _ in paper.pages:
        assert not page.problems
        regions = {region.id: region for region in page.regions}
        for block in (block for block in page.blocks if block.category != "page_number"):
            above, region = (), block
            while region.parent is not None:
                region = regions[region.parent]
                above = (region.category, *above)
            found = notes if block.category == "footnote" else floats if set(above) & set(FLOATING) else flow
            content = f"{found.pop()[2]} {block.content}" if block.continues else block.content or ""
            found.append((above, f"{block.category} {block.level or ''}".strip(), content))
    return flow, sorted(floats), notes


@pytest.mark.parametrize("engine", ["pdflatex", "latex", "xelatex"])
@settings(max_examples=10, phases=[Phase.generate])
@given(parts=st.lists(elements, min_size=12, max_size=22), columns=st.sampled_from(["onecolumn", "twocolumn"]))
def test_a_generated_document_gives_its_structure_back(engine, parts, columns):
    writer = Writer(engine)
    writer.heading(1)
    for kind, shape in parts:
        getattr(writer, kind)(shape)
    source = document("\n\n".join(writer.latex), PREAMBLE + ARABIC * (engine == "xelatex"), columns)
    paper = label(tar({"a.tex": source, "00README.json": json.dumps({"process": {"compiler": engine}})}))
    assert read_back(paper) == (writer.flow, sorted(writer.floats), writer.notes)
    marked = [(m.kind, b.content[m.start : m.end]) for page, _ in paper.pages for b in page.blocks for m in b.marks]
    assert sorted(marked) == sorted(writer.marked)
