"""The text scores: each falls under the damage that it exists to catch, and under no other."""

import json

import pytest
from apted import APTED, Config
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from pagefork.dataset.labels import read
from pagefork.evaluation.pairs import pair
from pagefork.evaluation.text import cdm as cdm_module
from pagefork.evaluation.text.cdm import cdm
from pagefork.evaluation.text.score import score_page, score_text
from pagefork.evaluation.text.teds import teds
from pagefork.formats.markdown_reader import read_markdown
from pagefork.formats.table import Cell
from pagefork.page import Box, Page, Region
from tests.support.samples import OMNIDOCBENCH

ONE, TWO = "Rivers carry silt to the sea, at $\\alpha$ tonnes a day.", "Winter storms give a little of it back."
TABLE = "<table><tr><td>Name</td><td>Size</td></tr><tr><td>Alder</td><td>31</td></tr></table>"
BLOCKS = [
    ("header", "A running head"),
    ("text", ONE),
    ("text", TWO),
    ("formula", r"x^2 + \frac{a}{b}"),
    ("tabular", TABLE),
]


def page_of(*blocks):
    return Page("a", 0, 1, 1, tuple(Region(i, kind, Box(0, 0, 1, 1), i, text) for i, (kind, text) in enumerate(blocks)))


TRUTH = page_of(*BLOCKS)
MARKDOWN = f"A running head\n\n{ONE}\n\n{TWO}\n\n$$\n{BLOCKS[3][1]}\n$$\n\n{TABLE}\n"
PERFECT = {"text_edit": 0, "formula_edit": 0, "formula_cdm": 1, "teds": 1, "teds_s": 1, "order_edit": 0}
PERFECT |= {"inline_edit": 0}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        pytest.param("", "", {}, id="nothing"),
        pytest.param("A running head", "", {}, id="no header"),
        pytest.param("the sea, at", "the\n\n**sea**, at", {}, id="a split paragraph"),
        pytest.param(f"\n\n{TWO}", f" {TWO}", {}, id="joined paragraphs"),
        pytest.param("$\\alpha$", "α", {"inline_edit": 1}, id="Unicode for mathematics"),
        pytest.param("$\\alpha$", "\\({ \\mathrm{\\alpha} }\\)", {}, id="another spelling inline"),
        pytest.param("$\\alpha$", "$-\\alpha$", {"inline_edit": 1 / 7}, id="a sign inline"),
        pytest.param("a little", "$a$ little", {"inline_edit": 1 / 7}, id="a word as mathematics"),
        pytest.param(TABLE, "| Name | Size |\n| --- | --: |\n| Alder | 31 |", {}, id="a pipe table"),
        pytest.param(
            "<tr><td>Name</td><td>Size</td></tr>", "<thead><tr><th>Name</th><th>Size</th></tr></thead>", {}, id="a head"
        ),
        pytest.param("storms", "stones", {"text_edit": 2 / 67}, id="two letters"),
        pytest.param(ONE, "", {"text_edit": 36 / 67, "order_edit": 0.5, "inline_edit": 1}, id="a lost paragraph"),
        pytest.param(f"{ONE}\n\n{TWO}", f"{TWO}\n\n{ONE}", {"order_edit": 1}, id="order"),
        pytest.param("x^2", "x^{2}", {"formula_edit": 2 / 17}, id="another spelling"),
        pytest.param("x^2", "x^3", {"formula_edit": 1 / 15, "formula_cdm": 5 / 6}, id="another formula"),
        pytest.param("31", "37", {"teds": 1 - 0.5 / 6}, id="a digit in a cell"),
        pytest.param("<td>Size</td>", "", {"teds": 5 / 6, "teds_s": 5 / 6}, id="a lost cell"),
        pytest.param("<td>Size", "<td rowspan='2x'>Size", {"teds": 5 / 6, "teds_s": 5 / 6}, id="a span"),
        pytest.param(TABLE, "", {"teds": 0, "teds_s": 0}, id="a lost table"),
    ],
)
def test_damage(old, new, changed):
    predicted = read_markdown(MARKDOWN.replace(old, new), "a")
    assert score_page(TRUTH, predicted, with_cdm=True) == pytest.approx(PERFECT | changed)


@pytest.mark.parametrize(
    "markdown",
    [
        pytest.param("---\n\n$$a+b+c=d+e+f$$\n\nSo it holds.", id="a block of punctuation"),
        pytest.param("$$a+b+c$$\n\n$$=d+e+f$$ So it holds.", id="words on a display's line"),
    ],
)
def test_the_worked_cases_of_the_official_scorers_faults_are_perfect(markdown):
    truth = page_of(("formula", "a+b+c=d+e+f"), ("text", "So it holds."))
    scores = score_page(truth, read_markdown(markdown, "a"), with_cdm=False)
    assert scores == {"text_edit": 0, "formula_edit": 0, "order_edit": 0}


def test_a_display_that_is_written_inline_keeps_its_words():
    truth = page_of(("formula", latex := r"\text{speed} = d / t"))
    assert score_page(truth, read_markdown(f"${latex}$", "a"), with_cdm=False) == {"formula_edit": 0}


def test_lost_texts_are_not_put_in_order_by_the_inline_formulas_that_they_match():
    truth = page_of(
        ("text", prose := "The sides are $bbb$ and $aaa$, in the usual way."), ("text", "aaa"), ("text", "bbb")
    )
    assert score_page(truth, read_markdown(prose, "a"), with_cdm=False)["order_edit"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (r"\left( x+y \right)^2 \le \frac12", r"(x + y)^{2} \leq {1 \over 2}"),
        (r"\sum_{i}^{n} a_i \to \left| b \right|", r"\sum\limits^n_i a_{i} \rightarrow |b|"),
        (r"\begin{pmatrix} a & b \\ c & d \end{pmatrix}", r"\left(\begin{array}{cc} a & b \\ c & d \end{array}\right)"),
        (r"f(x) = a + b + c \quad \text{当}，", r"\begin{align*} f(x) &= a \\ &+ b + c \, 当, \tag{1} \end{align*}"),
        (r"\operatorname{sin} α", r"\sin\alpha"),
    ],
)
def test_cdm_is_one_for_two_spellings(a, b):
    assert cdm(a, b) == 1


@pytest.mark.parametrize(
    ("a", "b", "score"),
    [
        ("ax^2", "ax_2", 2 / 3),
        (r"\frac{a}{b}", r"\frac{b}{a}", 1 / 3),
        ("a+b", "a-b", 2 / 3),
        ("x当", "x时", 1 / 2),
        ("a", r"a\frac{", 0),
        ("a", "", 0),
    ],
)
def test_cdm_falls_for_another_formula(a, b, score):
    assert cdm(a, b) == pytest.approx(score)


def test_a_predicted_formula_is_a_strangers_tex(tmp_path, monkeypatch):
    monkeypatch.setattr(cdm_module, "TIMEOUT_S", 2)
    (secret := tmp_path / "secret.tex").write_text("x")
    assert cdm("x", r"x\relax") == 1
    assert cdm("x", rf"\input{{{secret}}}") == 0
    assert cdm("x", rf"x\immediate\pdfobj stream file{{{secret}}}") == 0
    assert cdm("x", r"x\def\again{\again}\again") == 0


class Tables(Config):
    def children(self, node):
        return [] if isinstance(node, Cell) else node[1]

    def rename(self, a, b):
        if isinstance(a, Cell) and isinstance(b, Cell):
            return Levenshtein.normalized_distance(a.text, b.text) if a[1:] == b[1:] else 1
        return int(isinstance(a, Cell) or isinstance(b, Cell) or a[0] != b[0])


cells = st.builds(Cell, st.text("abc", max_size=3), st.integers(1, 2), st.just(1), st.just(False))
tables = st.lists(st.lists(cells, max_size=4), min_size=1, max_size=4)


@settings(max_examples=300)
@given(a=tables, b=tables)
def test_teds_is_apteds(a, b):
    trees = [("table", [("tr", row) for row in rows]) for rows in (a, b)]
    nodes = max(len(rows) + sum(map(len, rows)) for rows in (a, b))
    assert teds(a, b) == pytest.approx(1 - APTED(*trees, Tables()).compute_edit_distance() / nodes)


@pytest.mark.skipif(not OMNIDOCBENCH.is_dir(), reason="OmniDocBench's pages are not beside this checkout")
def test_scores_are_the_official_scorers():
    truth = read(str(OMNIDOCBENCH / "OmniDocBench_demo.json"), is_truth=True)
    ours = score_text(pair(truth, read(str(OMNIDOCBENCH / "end2end"), is_truth=False)), with_cdm=False).figures()
    official = json.loads((OMNIDOCBENCH / "scores/metric_result.json").read_bytes())
    names = {
        "text_edit": ("text_block", "Edit_dist"),
        "formula_edit": ("display_formula", "Edit_dist"),
        "teds": ("table", "TEDS"),
        "teds_s": ("table", "TEDS_structure_only"),
        "order_edit": ("reading_order", "Edit_dist"),
    }
    for key, (part, score) in names.items():
        assert ours[key] == pytest.approx(official[part]["page"][score]["ALL"], abs=0.02), key
