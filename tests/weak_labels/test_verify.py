"""The check of a page can fail: good labels are damaged in many ways, and each is caught."""

from dataclasses import replace

import pymupdf
import pytest

from pagefork.errors import kind_of
from pagefork.weak_labels.compiling.marks import Marks
from pagefork.weak_labels.layout.ink import read_ink
from pagefork.weak_labels.layout.raster import Raster
from pagefork.weak_labels.problems import Finding, with_findings
from pagefork.weak_labels.verifying.page import verify
from tests.support.samples import document, label

BODY = r"""\section{Silt}
Rivers carry 12 tonnes of silt, where $x_1 < y$, $\tilde{u} = \sqrt{v}w$ and $\overline{p}q^2$ hold.\footnote{See
https://example.org/river-\linebreak silt now.}
\[ a = \frac{b}{2} + \sum_{i}^{n} c \]
The sea gives some back.

\begin{tabular}{ll} Name & Size \\ Alder & 31 \\ $z^2$ & $\hat{z}$ \end{tabular}

\tikz\draw (0,0) circle (1) circle (.5);"""
SCRIPTS = r"""\documentclass{article}\usepackage{xeCJK,polyglossia}\setotherlanguage{arabic}
\setCJKmainfont{FandolSong-Regular.otf}\newfontfamily\arabicfont[Script=Arabic]{Amiri}
\begin{document}\textarabic{ماء النهر بارد}\par 河水把泥沙\linebreak 带到海里。\end{document}"""
NO_BLOCK, LOOSE, DISAGREES = "ink is in no block", "a box is not tight", "content disagrees with the printed words"
MISSHAPEN, MISSPACED = "a formula has another shape than the printed one", "a space or a hyphen is not as typed"


def labelled(source):
    """The page, and what its PDF prints, read with none of TeX's marks."""
    paper = label(source)
    printed = pymupdf.open(stream=paper.pdf)[0]
    raster = Raster(printed)
    return paper.pages[0][0], raster, list(read_ink(printed, Marks(""), raster))


@pytest.fixture(scope="module")
def good():
    return labelled(document(BODY, r"\usepackage{tikz}"))


@pytest.fixture(scope="module")
def scripts():
    return labelled(SCRIPTS)


def reword(old, new):
    return lambda region: replace(region, content=region.content.replace(old, new))


def move(**edges):
    return lambda r: replace(
        r, bbox=r.bbox._replace(**{edge: getattr(r.bbox, edge) + by for edge, by in edges.items()})
    )


DAMAGE = {
    "a paragraph is dropped": ("text", None, NO_BLOCK),
    "the page number is dropped": ("page_number", None, NO_BLOCK),
    "a drawing is dropped": ("graphic", None, NO_BLOCK),
    "a box is too small": ("text", move(x1=-0.05), NO_BLOCK),
    "a drawing's box is too small": ("graphic", move(y1=-0.03), NO_BLOCK),
    "a box is too wide": ("heading", move(x1=0.01), LOOSE),
    "a box is shifted": ("formula", move(x0=0.005, x1=0.005), LOOSE),
    "a box swallows its neighbour": ("text", move(y1=0.1), "two blocks overlap"),
    "a word is missing": ("text", reword("carry ", ""), DISAGREES),
    "a word is added": ("text", reword("silt", "fine silt"), DISAGREES),
    "two words change places": ("text", reword("Rivers carry", "carry Rivers"), DISAGREES),
    "a digit is wrong": ("text", reword("12", "13"), DISAGREES),
    "a formula in a line is wrong": ("text", reword("x_{1}", "x_{2}"), DISAGREES),
    "a sign is turned": ("text", reword("<", ">"), MISSHAPEN),
    "a sign is negated": ("formula", reword("=", r"\neq "), MISSHAPEN),
    "a sign is an arrow": ("formula", reword("=", r"\implies "), MISSHAPEN),
    "a display is wrong": ("formula", reword("b", r"\beta"), DISAGREES),
    "a macro is left": ("formula", reword("=", r"\mine"), "KaTeX cannot render a formula"),
    "a brace is lost": ("formula", reword("{2}", "{2"), "KaTeX cannot render a formula"),
    "a question mark is added": ("text", reword("silt", "silt ??"), DISAGREES),
    "a subscript is raised": ("text", reword("x_{1}", "x^{1}"), MISSHAPEN),
    "a script is level": ("text", reword("q^{2}", "q2"), MISSHAPEN),
    "an accent is lost": ("text", reword(r"\tilde{u}", "u"), MISSHAPEN),
    "an accent is another": ("text", reword(r"\tilde", r"\hat"), MISSHAPEN),
    "an accent is added": ("text", reword("y$", r"\dot{y}$"), MISSHAPEN),
    "a radical is lost": ("text", reword(r"\sqrt{v}", "v"), MISSHAPEN),
    "a radical is too long": ("text", reword(r"\sqrt{v}w", r"\sqrt{vw}"), MISSHAPEN),
    "an overline is lost": ("text", reword(r"\overline{p}", "p"), MISSHAPEN),
    "a fraction is a slash": ("formula", reword(r"\frac{b}{2}", "b/2"), MISSHAPEN),
    "a fraction has no bar": ("formula", reword(r"\frac{b}{2}", r"{b \atop 2}"), MISSHAPEN),
    "a fraction is upside down": ("formula", reword("{b}{2}", "{2}{b}"), DISAGREES),
    "a sum is a product": ("formula", reword(r"\sum", r"\prod"), MISSHAPEN),
    "a cell's script is lowered": ("z^{2}", reword("^", "_"), MISSHAPEN),
    "a cell's accent is lost": (r"\hat{z}", reword(r"\hat{z}", "z"), MISSHAPEN),
    "a space is added": ("text", reword("tonnes", "ton nes"), MISSPACED),
    "a space is lost": ("text", reword("Rivers carry", "Riverscarry"), MISSPACED),
    "an address loses its hyphen": ("footnote", reword("river-silt", "riversilt"), MISSPACED),
    "a cell's digit is wrong": ("31", reword("31", "37"), DISAGREES),
    "a table's digit is wrong": ("tabular", reword("31", "37"), "a table's cells disagree with it"),
    "two cells change places": (
        "tabular",
        reword("Name</td><td>Size", "Size</td><td>Name"),
        "a table's cells disagree with it",
    ),
    "a cell's box is in the next row": ("table_cell", move(y0=0.014, y1=0.014), DISAGREES),
    "a container is too small": ("section", move(y1=-0.1), "a region is outside its parent"),
}


def damaged(page, target, change):
    """The page with one region changed, or dropped. `target` is its category, or else a cell's content."""
    found = next(r for r in page.regions if target in (r.category, (r.content or "").strip("$")))
    assert not change or change(found) != found
    return replace(
        page, regions=tuple(change(r) if r is found else r for r in page.regions if change or r is not found)
    )


def problems(page, *printed):
    return tuple(finding.problem for finding in verify(page, *printed))


def test_good_labels_pass(good, scripts):
    assert problems(*good) == problems(*scripts) == ()


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_caught(good, damage):
    page, *printed = good
    target, change, problem = DAMAGE[damage]
    assert problem in map(kind_of, problems(damaged(page, target, change), *printed))


@pytest.mark.parametrize(
    ("damage", "doubtful"),
    [
        ("a subscript is raised", "text"),
        ("a formula in a line is wrong", "text"),
        ("a space is lost", "text"),
        ("two words change places", "text"),
        ("a display is wrong", "formula"),
        ("a macro is left", "formula"),
        ("a paragraph is dropped", None),
        ("a box is too wide", None),
        ("a box swallows its neighbour", None),
        ("a word is missing", None),
        ("a word is added", None),
        ("a cell's box is in the next row", None),
        ("a container is too small", None),
    ],
)
def test_a_page_can_train_only_if_nothing_but_content_is_in_doubt(good, damage, doubtful):
    page, *printed = good
    page = damaged(page, *DAMAGE[damage][:2])
    page = with_findings(page, verify(page, *printed))
    assert page.problems and page.can_train == bool(doubtful)
    assert not doubtful or page.doubtful_blocks == (next(b.id for b in page.blocks if b.category == doubtful),)


@pytest.mark.parametrize("latex", ["a = b", r"a \mine b"])
def test_a_display_whose_box_holds_much_else_puts_the_layout_in_doubt(good, latex):
    page, *printed = good
    page = damaged(page, "formula", lambda region: replace(region, content=latex))
    assert not with_findings(page, verify(page, *printed)).can_train


def test_a_later_finding_of_content_does_not_make_a_layout_sound(good):
    page = with_findings(with_findings(good[0], [Finding("ink")]), [Finding("a space", 1)])
    assert (page.problems, page.can_train) == (("ink", "a space"), False)


@pytest.mark.parametrize(
    ("right", "wrong", "problem"),
    [
        ("ماء النهر بارد", "دراب رهنلا ءام", f"{DISAGREES}, in block 1"),
        ("ماء النهر بارد", "بارد النهر ماء", f"{DISAGREES}, in block 1"),
        ("河水把泥沙带到海里。", "河水把泥沙 带到海里。", f"{MISSPACED}, in block 2"),
    ],
)
def test_damage_in_other_scripts_is_caught(scripts, right, wrong, problem):
    page, *printed = scripts
    assert problems(damaged(page, right, reword(right, wrong)), *printed) == (problem,)


def test_a_problem_says_where_it_is(good):
    page, *printed = good
    assert f"{MISSHAPEN}, in block 5, row 3, column 1" in problems(damaged(page, "z^{2}", reword("^", "_")), *printed)
    (problem,) = problems(damaged(page, "graphic", None), *printed)
    drawing = next(block for block in page.blocks if block.category == "graphic")
    place = [float(edge) for edge in problem.removeprefix(f"{NO_BLOCK}, at (").rstrip(")").split(",")]
    assert place == pytest.approx(list(drawing.bbox), abs=0.01)
