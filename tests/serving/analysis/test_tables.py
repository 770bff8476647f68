"""A table's cells come from its rules and its words."""

from dataclasses import replace

import pymupdf
import pytest

from pagefork.formats.table import Cell, from_html, to_html
from pagefork.serving.analysis import plan
from tests.support.layered import CRANE, CREWS, block, contents, page_of, parsed
from tests.support.samples import chromium_pdf, latex_pdf

ROWS = [
    ["Place", "2015", "2016"],
    ["Berth 1", "6,259,315", "-1,550,685"],
    ["North quay", "", "9,153,278"],
    ["Dry dock", "-596", "0.5"],
]
MISREAD = "<table><tr><td>Place</td><td>2015</td></tr><tr><td>Berth</td><td>6,259,815</td></tr></table>"


def draw_table(page, *, is_ruled, rows=ROWS, font="helv"):
    for r, row in enumerate(rows):
        for c, text in enumerate(row):
            cell = pymupdf.Rect(100 + 110 * c, 200 + 20 * r, 210 + 110 * c, 220 + 20 * r)
            if is_ruled:
                page.draw_rect(cell, width=0.5)
            page.insert_text((cell.x0 + 4, cell.y1 - 6), text, fontname="hebo" if not r and font == "helv" else font)
    return page


def table_of(document):
    (html,) = [content for kind, content in contents(document) if kind == "tabular"]
    return from_html(html)


def texts(rows):
    return [[cell.text for cell in row] for row in rows]


@pytest.mark.parametrize("is_ruled", [True, False])
def test_every_word_is_in_its_cell_and_bold_headings_are_header_cells(tmp_path, is_ruled):
    document = parsed(
        draw_table(page_of(), is_ruled=is_ruled), tmp_path, [block("tabular", (100, 200, 430, 280), MISREAD)]
    )
    assert texts(table_of(document)) == ROWS
    assert [{cell.is_header for cell in row} for row in table_of(document)] == [{True}, {False}, {False}, {False}]
    assert "<tr><th>Place</th>" in document.to_markdown()


@pytest.mark.parametrize("reading", [[], [block("graphic", (100, 200, 430, 280))]])
def test_a_small_ruled_table_that_the_model_missed_is_found(tmp_path, reading):
    rows = [["泊位", "费用"], ["北码头", "三十"]]
    assert (
        texts(table_of(parsed(draw_table(page_of(CREWS), is_ruled=True, rows=rows, font="china-s"), tmp_path, reading)))
        == rows
    )


@pytest.mark.parametrize("is_ruled", [True, False])
@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("is_alone", [True, False])
def test_a_turned_table_is_read_upright_and_keeps_its_box(tmp_path, degrees, is_ruled, is_alone):
    source, page = draw_table(page_of(), is_ruled=is_ruled), page_of("" if is_alone else f"{CREWS} {CRANE} " * 2)
    target = (100, 300, 440, 390) if degrees == 180 else (100, 300, 190, 640)
    page.show_pdf_page(pymupdf.Rect(target), source.parent, clip=pymupdf.Rect(95, 195, 435, 285), rotate=degrees)
    reading = block("tabular", target, MISREAD)
    if is_alone:  # The model is then shown the page turned.
        reading = reading._replace(region=replace(reading.region, bbox=reading.region.bbox.turned(degrees // 90)))
    document = parsed(page, tmp_path, [reading])
    assert texts(table_of(document)) == ROWS
    assert (document.pages[0].width, document.pages[0].height) == (600, 800)
    assert document.pages[0].blocks[-1].bbox.scaled(600, 800) == pytest.approx(target, abs=7)


def test_rows_of_figures_that_the_model_missed_are_a_table(tmp_path):
    rows = [["Place", "Boats", "Fees"], *([f"Berth {name}", "12", "3.50"] for name in "ABCD")]
    assert texts(table_of(parsed(draw_table(page_of(CREWS), is_ruled=False, rows=rows), tmp_path, []))) == rows


def test_spans_and_wrapped_cells(tmp_path):
    source = r"""\begin{tabular}{|l|p{2.2cm}|r|}\hline Place & \multicolumn{2}{c|}{Use} \\\hline
        \multirow{2}{*}{North} & Water for crews and for cleaning & 3 \\\cline{2-3} & Fuel & 4 \\\hline\end{tabular}"""
    assert contents(parsed(latex_pdf(tmp_path, source, r"\usepackage{multirow}\pagestyle{empty}"), tmp_path, [])) == [
        (
            "tabular",
            '<table><tr><th>Place</th><th colspan="2">Use</th></tr><tr><td rowspan="2">North</td>'
            "<td>Water for crews and for cleaning</td><td>3</td></tr><tr><td>Fuel</td><td>4</td></tr></table>",
        )
    ]


@pytest.mark.parametrize(("fee", "is_taken"), [("-596", True), ("-586", False), ("596", False)])
def test_a_table_in_doubt_takes_the_models_cells_only_if_no_character_differs(tmp_path, monkeypatch, fee, is_taken):
    monkeypatch.setattr(plan, "SURE", 2)
    read = [[" ".join(row).replace("-596", fee)] for row in ROWS]
    html = to_html([Cell(text) for text in row] for row in read)
    page = draw_table(page_of(CREWS), is_ruled=False)
    document = parsed(page, tmp_path, [block("tabular", (100, 200, 430, 280), html)], effort="auto")
    assert document.pages[0].route_reason == "a table in doubt"
    assert texts(table_of(document)) == (read if is_taken else ROWS)


def test_a_table_of_contents_is_its_lines(tmp_path):
    rows = [["Tides and currents", "3"], ["Berths", "9"], ["Cranes on the quay", "14"], ["Fees", "22"], ["Index", "31"]]
    html = "".join(f"<p style='display: flex; justify-content: space-between'><a>{a}</a><a>{b}</a>" for a, b in rows)
    document = parsed(chromium_pdf(tmp_path, f"<h1>Contents</h1>{html}"), tmp_path, effort="auto")
    assert [text for _, text in contents(document)] == ["Contents", *map(" ".join, rows)]


@pytest.mark.parametrize(
    "cells",
    [
        ["0.86 ± 0.01", "0.85 ± 0.02"],
        ["7.478(5)", "14.667(1)"],
        ["31 ms", "42 ms"],
        ["Cosine", "Equality", "Distance", "Equality"],
    ],
)
def test_rows_stay_apart_where_rules_part_only_the_columns_and_the_heading(tmp_path, cells):
    rows = [["Berth", "Finding"], *([f"Quay {'ABCD'[r]}", cell] for r, cell in enumerate(cells))]
    page, bottom = draw_table(page_of(), is_ruled=False, rows=rows), 200 + 20 * len(rows)
    page.draw_line((100, 220), (320, 220))
    page.draw_line((210, 200), (210, bottom))
    assert texts(table_of(parsed(page, tmp_path, [block("tabular", (100, 200, 320, bottom), MISREAD)]))) == rows


def test_a_table_of_figures_has_all_the_columns_that_its_rule_runs_under(tmp_path):
    rows = [["From", "To", "Tons", "Days"], *([port, "Hull", "85.1", "3"] for port in ("Leith", "Cork", "Brest"))]
    page = draw_table(page_of(), is_ruled=False, rows=rows)
    for y in (200, 220, 280):
        page.draw_line((100, y), (540, y))
    assert texts(table_of(parsed(page, tmp_path, []))) == rows
