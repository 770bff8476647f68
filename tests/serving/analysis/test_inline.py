"""A model that reads sheets is asked about hard inline formulas, and its readings may lose nothing of the layer's."""

import numpy as np
import pytest

from pagefork import Options, Page
from pagefork.model.families.family import Grid
from pagefork.model.sheets import cropped
from pagefork.reading.render import open_pages
from pagefork.serving.analysis.steps import analyse
from pagefork.serving.page_parser import Models
from tests.support import layered
from tests.support.layered import CRANE, CREWS
from tests.support.samples import latex_pdf

HARD = r"\{X_i : i > n\}"
PROSE = rf"{CREWS} For $x$, $y^2$ and the $z$-axis, the set ${HARD}$, as \textbf{{we know}}, is small. {CRANE}"


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    return latex_pdf(tmp_path_factory.mktemp("inline"), PROSE)


def paragraph(pdf, folder, reading, sheets=("cropped",), **options):
    """The paragraph, and the route of its page, when the model gives `reading` for every crop."""
    said = [layered.block("formula", (0, 0, 1, 1), reading)]
    (page,) = layered.parsed(pdf, folder, said, effort="auto", sheets=sheets, **options).pages
    return page.blocks[0], page.route


def test_the_reading_takes_the_place_of_the_pieces_and_marks_move_with_the_words(pdf, tmp_path):
    before, route = paragraph(pdf, tmp_path, "", sheets=())
    assert r"$\{X_{i}$ : $i>n\}$" in before.content and route == "text_layer"
    after, route = paragraph(pdf, tmp_path, r"\{ X _ { i } : i > n \} ,")
    assert after.content == before.content.replace("$ : $", ":") and (route, after.words_from) == ("model", "both")
    assert [after.content[mark.start : mark.end] for mark in after.marks] == ["we know"]


@pytest.mark.parametrize(
    "wrong", [r"\{X_j : i > n\}", r"\{X_i : i < n\}", r"\{X_i : i > n\} + 1", r"\{X_{i : i > n\}", "", "y^2"]
)
def test_a_reading_that_differs_from_the_layer_or_does_not_render_is_not_used(wrong, pdf, tmp_path):
    assert paragraph(pdf, tmp_path, wrong)[0].content == paragraph(pdf, tmp_path, "", sheets=())[0].content


@pytest.mark.parametrize(("read", "is_used"), [(r"\hbar", True), ("h", False), (r"\dot{\hbar}", False)])
def test_a_reading_may_not_change_a_letters_form_or_add_an_accent(read, is_used, tmp_path):
    pdf = latex_pdf(tmp_path, PROSE.replace("X_i", r"\hbar"), r"\usepackage{amssymb}")
    assert (paragraph(pdf, tmp_path, HARD.replace("X_i", read))[0].words_from == "both") == is_used


def test_the_sentences_comma_stays_if_the_reading_lacks_it(pdf, tmp_path):
    assert r"$\{X_{i}:i>n\}$, as" in paragraph(pdf, tmp_path, HARD)[0].content


def test_a_word_that_begins_as_a_function_does_stays_out_of_the_formula_before_it(tmp_path):
    pdf = latex_pdf(tmp_path, rf"{CREWS} The $n=2$ log-likelihood of $a+\cdots+z$ is small. {CRANE}")
    block, route = paragraph(pdf, tmp_path, "")
    assert r"The $n=2$ log-likelihood of $a+\cdots+z$ is" in block.content and route == "text_layer"


def test_plain_formulas_and_unwanted_prose_need_no_model(pdf, tmp_path):
    plain = latex_pdf(tmp_path, PROSE.replace(HARD, "X_i > n"))
    assert paragraph(plain, tmp_path, "")[1] == paragraph(pdf, tmp_path, "", categories=["tabular"])[1] == "text_layer"


def test_a_crop_shows_nothing_of_the_lines_around_it_and_no_formula_that_runs_over_a_line(tmp_path):
    """The same formula has the same ink between crowded lines as between wide ones."""
    tall, filler = r"$\frac{1}{2} + \sum x^2$", "Jiggly gypsy thjq hgflp " * 12
    broken = r"$\frac{1}{2} m = \linebreak v$"
    crops = []
    for spread in (0.8, 1.3):
        body = rf"\linespread{{{spread}}}\selectfont {filler} {tall} {filler} {broken} {filler}"
        image, size, words = open_pages(latex_pdf(tmp_path, body + r" now.\par")).draw(0, {})
        layout = analyse(Page("a", 0, *size), image, words, Options(), Models(reads_crops=True)).task.layout
        (hint,) = [hint for hint in layout if hint.is_inline]
        sheet = cropped(image.size, [hint.region.bbox], Grid((1536, 2048), 512, 64))
        crops += [(255 - np.asarray(sheet.draw(image, hidden), float)).sum() for hidden in ([hint.hidden], ())]
    crowded, with_neighbours, alone, _ = crops
    assert crowded == pytest.approx(alone, rel=0.04) and with_neighbours > 1.1 * alone
