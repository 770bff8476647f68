"""A scan is read the right way up, and its boxes stay on the page as displayed."""

from itertools import product

import pytest

from pagefork.reading.ink import Ink
from pagefork.reading.orientation import turned, turns_of_ink
from pagefork.reading.render import render_page
from tests.serving.analysis.test_tables import draw_table
from tests.support.layered import CRANE, CREWS, block, contents, page_of, parsed

SCRIPTS = {
    "ltr": [
        f"{CREWS} {CRANE} ",
        "Портовая контора ведёт учёт всех судов, стоящих у причала дольше одного прилива. Кран осматривают весной. ",
        "港务处记录每一艘停泊超过一个潮汐的船只，并且每月向上级部门报送一次完整的清单，以便核对泊位费用。",
    ],
    "rtl": ["يحتفظ مكتب الميناء بسجل لكل سفينة تبقى أكثر من مد واحد، ولا يسمح بالعمل تحت الرافعة أثناء الرفع. "],
}


def scan(text, direction="ltr", paragraphs=6):
    return render_page(
        page_of("".join(f'<p dir="{direction}">{text[7 * i :]}{text * 2}</p>' for i in range(paragraphs)))
    )


@pytest.mark.parametrize(("direction", "text"), [(way, text) for way, texts in SCRIPTS.items() for text in texts])
def test_an_upright_page_is_first_read_as_it_is_and_a_turned_one_is_tried_upright(direction, text):
    image = scan(text, direction)
    # Upright Arabic has its stops and its margin where Latin has them upside down, so there the reading decides.
    assert 0 in turns_of_ink(Ink(image).mask)[: 1 if direction == "ltr" else 2]
    for turns in (1, 2, 3) if direction == "ltr" else (1, 3):
        assert 4 - turns in turns_of_ink(Ink(turned(image, turns)).mask)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_scan_is_shown_to_the_model_upright(tmp_path, turns):
    image, shown = scan(SCRIPTS["ltr"][0]), []
    turned(image, turns).save(tmp_path / "scan.png")
    reading = block("text", (60, 80, 540, 500), CREWS * 30)
    (page,) = parsed(tmp_path / "scan.png", tmp_path, lambda seen: shown.append(seen) or [reading]).pages
    assert [each.tobytes() for each in shown] == [image.tobytes()]
    assert (page.width, page.height) == turned(image, turns).size
    assert page.blocks[0].bbox == pytest.approx(reading.region.bbox.turned(turns))


def test_where_the_print_does_not_tell_the_better_reading_does(tmp_path):
    text = "HARBOUR OFFICE OPEN DAILY FROM FIRST LIGHT"
    turned(render_page(page_of(text)), 2).save(tmp_path / "scan.png")
    nonsense = block("text", (290, 705, 540, 720), "Հա", fault="looped", is_whole=False)
    document = parsed(tmp_path / "scan.png", tmp_path, [nonsense], [block("text", (60, 80, 320, 95), text)])
    assert (contents(document), document.pages[0].problems) == ([("text", text)], ())
    assert document.pages[0].blocks[0].bbox.y0 > 0.85


@pytest.mark.parametrize(("size_pt", "row_pt"), [(8, 9.5), (9, 11), (10, 12)])
def test_long_columns_of_short_numbers_are_not_taken_for_lines_that_run_downwards(size_pt, row_pt):
    page = page_of()
    for row, column in product(range(24), range(7)):
        number = f"{(37 * row + 11 * column) % 90 / 10:.1f}"
        page.insert_text((100 + 40 * column, 100 + row_pt * row), number, fontsize=size_pt)
    image = render_page(page)
    assert turns_of_ink(Ink(image).mask)[0] % 2 == 0


def test_a_sideways_table_on_an_upright_scan_is_read_from_a_turned_crop(tmp_path):
    image, shown = scan(SCRIPTS["ltr"][0], paragraphs=3), []
    image.paste(turned(render_page(draw_table(page_of(), is_ruled=True)).crop((190, 390, 870, 570)), 3), (200, 800))
    image.save(tmp_path / "scan.png")
    wrong, right = (f"<table><tr><td>{text}</td></tr></table>" for text in ("2016", "Place 2015 2016 " * 9))
    first = [block("text", (60, 80, 540, 390), CREWS * 20), block("tabular", (100, 400, 190, 740), wrong)]
    second = [block("tabular", (70, 200, 530, 600), right)]
    document = parsed(tmp_path / "scan.png", tmp_path, first, lambda crop: shown.append(crop.size) or second)
    assert contents(document)[1] == ("tabular", right) and shown[0][0] > shown[0][1]
    assert document.pages[0].blocks[1].bbox.iou(first[1].region.bbox) > 0.8
