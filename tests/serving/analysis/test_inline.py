"""A model that reads sheets is asked about hard inline formulas, and its readings may lose nothing of the layer's."""

import pytest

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


def test_the_sentences_comma_stays_if_the_reading_lacks_it(pdf, tmp_path):
    assert r"$\{X_{i}:i>n\}$, as" in paragraph(pdf, tmp_path, HARD)[0].content


def test_plain_formulas_and_unwanted_prose_need_no_model(pdf, tmp_path):
    plain = latex_pdf(tmp_path, PROSE.replace(HARD, "X_i > n"))
    assert paragraph(plain, tmp_path, "")[1] == paragraph(pdf, tmp_path, "", categories=["tabular"])[1] == "text_layer"
