"""A layer that does not say what is printed loses to the model, and a model's mistake does not spoil a sound one."""

import pytest

from tests.support.layered import CRANE, CREWS, block, contents, page_of, parsed, remap, scan

TOP, BELOW = (50, 70, 550, 130), (50, 190, 550, 250)


def two_fonts():
    page = page_of()
    page.insert_textbox((60, 80, 540, 130), CREWS, fontname="helv")
    page.insert_textbox((60, 200, 540, 250), CRANE, fontname="tiro")
    return page


@pytest.mark.parametrize("shift", [1, 13, 0x3D0, 0xE000])
def test_a_garbled_font_loses_and_the_font_beside_it_wins(tmp_path, shift):
    page = two_fonts()
    remap(
        page,
        "helv",
        {chr(code): chr(code + shift if shift > 13 else 97 + (code + shift) % 26) for code in range(97, 123)},
    )
    document = parsed(page, tmp_path, [block("text", TOP, CREWS), block("text", BELOW, CRANE.replace("jib", "job"))])
    assert contents(document) == [("text", CREWS), ("text", CRANE)]
    assert [each.words_from for each in document.pages[0].blocks] == ["model", "text_layer"]


@pytest.mark.parametrize("reading", [CRANE, "Crews may", "the the the " * 40])
def test_a_branch_that_read_badly_does_not_spoil_a_sound_font(tmp_path, reading):
    document = parsed(two_fonts(), tmp_path, [block("text", TOP, reading), block("text", BELOW, CRANE)])
    assert contents(document) == [("text", CREWS), ("text", CRANE)]


def test_a_branch_that_looped_gets_the_layers_words_and_no_problem(tmp_path):
    looped = block("text", TOP, "Crews may", fault="looped", is_whole=False)
    document = parsed(two_fonts(), tmp_path, [looped, block("text", BELOW, CRANE)])
    assert (contents(document)[0], document.pages[0].problems) == (("text", CREWS), ())


def test_only_the_characters_without_unicode_come_from_the_model(tmp_path):
    page = two_fonts()
    remap(page, "helv", {"q": "\ue001"})
    document = parsed(page, tmp_path, [block("text", TOP, CREWS.replace("hose", "nose")), block("text", BELOW, CRANE)])
    assert (contents(document)[0], document.pages[0].blocks[0].words_from) == (("text", CREWS), "both")


def test_a_symbol_that_is_named_as_a_letter_is_the_models(tmp_path):
    page = page_of()
    page.insert_text((60, 100), "The dose was 10")
    page.insert_text((147, 100), "m", fontname="symb")
    page.insert_text((153.3, 100), "g each day.")
    remap(page, "symb", {})
    assert contents(parsed(page, tmp_path, [block("text", TOP, "The dose was 10 μg each day.")])) == [
        ("text", "The dose was 10 μg each day.")
    ]


def test_a_stale_ocr_layer_loses_to_the_print(tmp_path):
    printed = f"{CREWS} It is 4085 metres."
    document = parsed(scan(printed, printed.replace("4085", "9085")), tmp_path, [block("text", TOP, printed)])
    assert contents(document) == [("text", printed)]


def test_an_ocr_layer_stands_in_where_the_model_fails_and_says_so(tmp_path):
    document = parsed(scan(CREWS, CREWS), tmp_path, [block("text", TOP, "Crews", fault="looped", is_whole=False)])
    assert contents(document) == [("text", CREWS)]
    assert document.pages[0].problems == ("block 1 has the words of the scan's OCR layer",)


def test_a_reading_of_other_words_on_the_page_does_not_replace_a_charts_labels(tmp_path):
    page = scan(CREWS, "")
    page.insert_text((300, 122), "North quay")
    page.insert_textbox((60, 200, 540, 250), CRANE)
    found = contents(parsed(page, tmp_path, [block("text", TOP, CRANE)]))
    assert [content for _, content in found] == ["North quay", CRANE]


def test_a_picture_of_text_is_read_by_the_model(tmp_path):
    page = scan(CREWS, "")
    page.insert_textbox((60, 200, 540, 250), CRANE)
    assert contents(parsed(page, tmp_path, [block("text", TOP, CREWS)])) == [("text", CREWS), ("text", CRANE)]
