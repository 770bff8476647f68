"""The check of a page can fail: good labels are damaged in many ways, and each is caught."""

from dataclasses import replace

import pymupdf
import pytest
from pagefork.weak_labels.verify import verify

from pagefork.weak_labels.compiling.marks import Marks
from pagefork.weak_labels.layout.ink import read_ink
from pagefork.weak_labels.layout.raster import Raster
from tests.support.samples import document, label

BODY = r"""\section{Silt}
Rivers carry 12 tonnes of silt, where $x_1 < y$.
\[ a = \frac{b}{2} \]
The sea gives some back.

\begin{tabular}{ll} Name & Size \\ Alder & 31 \end{tabular}

\tikz\draw (0,0) circle (1) circle (.5);"""
NO_BLOCK, LOOSE, DISAGREES = "ink is in no block", "a box is not tight", "content disagrees with the printed words"


@pytest.fixture(scope="module")
def good():
    """The page, and what its PDF prints, read with none of TeX's marks."""
    paper = label(document(BODY, r"\usepackage{tikz}"))
    printed = pymupdf.open(stream=paper.pdf)[0]
    raster = Raster(printed)
    return (
        paper.pages[0][0],
        raster,
        [glyph for stroke in read_ink(printed, Marks(""), raster) for glyph in stroke.glyphs],
    )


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
    "a formula in a line is wrong": ("text", reword("x_1", "x_2"), DISAGREES),
    "a sign is turned": ("text", reword("<", ">"), DISAGREES),
    "a display is wrong": ("formula", reword("b", r"\beta"), DISAGREES),
    "a macro is left": ("formula", reword("=", r"\mine"), "KaTeX cannot render a formula"),
    "a brace is lost": ("formula", reword("{2}", "{2"), "KaTeX cannot render a formula"),
    "a reference is open": ("text", reword("silt", "silt ??"), "a reference is not resolved"),
    "a table's digit is wrong": ("tabular", reword("31", "37"), DISAGREES),
    "two cells change places": (
        "tabular",
        reword("Name</td><td>Size", "Size</td><td>Name"),
        "a table's cells disagree with it",
    ),
    "a cell's box is in the next row": ("table_cell", move(y0=0.014, y1=0.014), "a table's cells disagree with it"),
    "a container is too small": ("section", move(y1=-0.1), "a region is outside its parent"),
}


def test_good_labels_pass(good):
    assert verify(*good) == ()


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_caught(good, damage):
    page, *printed = good
    category, change, problem = DAMAGE[damage]
    target = next(region for region in page.regions if region.category == category)
    regions = [
        change(region) if region is target else region for region in page.regions if change or region is not target
    ]
    assert problem in verify(replace(page, regions=tuple(regions)), *printed)
