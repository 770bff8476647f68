"""Long tables, footnotes, bookmarks and tags, in real PDFs."""

import shutil
import subprocess
import time

import pymupdf
import pytest

from pagefork import Document
from pagefork.events import PageDone
from pagefork.formats import table
from pagefork.page import FURNITURE, Box, Page, Region, Word
from pagefork.serving.clues import Clues
from pagefork.serving.flow import Flow
from pagefork.serving.service.exports import Exports
from tests.support.layered import CRANE, CREWS, page_of, parsed

HEAD = r"\hline Place & Spring & Autumn \\ \hline"
ROWS = "".join(rf"Berth {n} & {n * 37 % 900 + 100} & {n * 53 % 900 + 100} \\" for n in range(1, 71))


def from_tex(body, folder):
    if not shutil.which("pdflatex"):
        pytest.skip("TeX is not installed")
    source = rf"\documentclass{{article}}\usepackage{{longtable}}\begin{{document}}{body}\end{{document}}"
    (folder / "a.tex").write_text(source)
    for _ in range(2):  # A long table's columns settle in the second run.
        subprocess.run(["pdflatex", "-interaction=batchmode", "a.tex"], cwd=folder, check=True, capture_output=True)
    return parsed(folder / "a.pdf", folder, effort="fast").to_markdown()


@pytest.mark.parametrize(
    "head",
    [
        HEAD + r"\endhead",
        HEAD,
        rf"\caption{{Berths}}\\ {HEAD}\endfirsthead \caption[]{{Berths (continued)}}\\ {HEAD}\endhead"
        r"\hline\multicolumn{3}{r}{Continued on next page}\\ \endfoot \hline\endlastfoot",
    ],
    ids=["repeated", "bare", "announced"],
)
def test_a_table_that_runs_on_is_one_table(head, tmp_path):
    markdown = from_tex(rf"{CREWS}\begin{{longtable}}{{lrr}}{head} {ROWS}\hline\end{{longtable}}{CRANE}", tmp_path)
    assert markdown.count("<table>") == markdown.count("Spring") == 1 and markdown.count("<tr>") == 71
    assert "ontinued" not in markdown


def test_texs_footnotes_are_tied(tmp_path):
    prose = f"{CREWS} {CRANE} " * 3
    page = rf"\setcounter{{footnote}}{{0}}{prose}It has 40 m$^2$.\footnote{{Fuel is not counted.}} {prose}\newpage "
    markdown = from_tex(page + page.replace("Fuel", "Oil"), tmp_path)
    assert "[^1]: Fuel is not counted." in markdown and "[^1-2]: Oil is not counted." in markdown


def tabular(*rows, has_header=True):
    cells = [[table.Cell(text, is_header=has_header and not r) for text in row.split()] for r, row in enumerate(rows)]
    return "tabular", table.to_html(cells)


FIRST, AGAIN, BARE = tabular("Port Tons", "a 1"), tabular("Port Tons", "b 2"), tabular("b 2", "c 3", has_header=False)
LOW, HIGH = Box(0.1, 0.85, 0.45, 0.9), Box(0.1, 0.1, 0.45, 0.15)


def flowed(*pages):
    flow = Flow()
    regions = ([Region(i, kind, box, i, text) for i, ((kind, text), box) in enumerate(own)] for own in pages)
    return Document(tuple(flow.add(Page("p", index, 600, 800, tuple(own))) for index, own in enumerate(regions)))


@pytest.mark.parametrize(
    ("pages", "tables"),
    [
        ([[(FIRST, LOW)], [(AGAIN, HIGH)]], 1),
        ([[(FIRST, LOW)], [(BARE, HIGH)]], 1),
        ([[(FIRST, LOW), (AGAIN, Box(0.55, 0.1, 0.9, 0.15))]], 1),
        ([[(FIRST, HIGH)], [(("table_caption", "Table 1. Ports, cont'd"), HIGH), (AGAIN, HIGH)]], 1),
        ([[(FIRST, HIGH)], [(AGAIN, HIGH)]], 2),
        ([[(FIRST, HIGH), (AGAIN, LOW)]], 2),
        ([[(FIRST, LOW)], [], [(AGAIN, HIGH)]], 2),
        ([[(FIRST, LOW)], [(tabular("Ship Crew", "b 2", has_header=False), HIGH)]], 2),
        ([[(FIRST, LOW)], [(tabular("b 2 3", has_header=False), HIGH)]], 2),
        ([[(FIRST, LOW)], [(("table_caption", "Table 2: Continued fractions"), HIGH), (AGAIN, HIGH)]], 2),
        ([[(FIRST, LOW)], [(("heading", "May"), HIGH), (AGAIN, HIGH)]], 2),
    ],
)
def test_two_different_tables_are_never_joined(pages, tables):
    assert flowed(*pages).to_markdown().count("<table>") == tables


def test_a_long_table_has_its_notes_at_its_end_and_takes_linear_time():
    def seconds(count):
        page = [(tabular("Port Tons", "a 1$^{a}$"), Box(0.1, 0.1, 0.9, 0.9))]
        began = time.process_time()
        pages = [(("text", "The ports are"), HIGH), *page], *[page] * count, [*page, (("footnote", "$^{a}$Dry."), LOW)]
        assert flowed(*pages).to_markdown().count("[^a]") == count + 3
        return time.process_time() - began

    assert seconds(2000) < 25 * seconds(200)


def test_the_front_page_has_every_row_so_far_and_the_whole_table_at_the_end():
    document = flowed(*([(tabular("Port Tons", f"p{n}x 1"), Box(0.1, 0.1, 0.9, 0.9))] for n in range(12)))
    exports, text = Exports(), ""
    for page in document.pages:
        message = exports.add(PageDone(page), is_last=page.page_index == 11)
        text = text * message["adds_to_open"] + message["markdown"]["open"]
        assert all(text.count(f"p{n}x") == 1 for n in range(page.page_index + 1))
        assert page.page_index == 11 or message["markdown"]["open"].count("<tr>") <= 9
    assert text == document.to_markdown()


def test_the_title_in_a_files_properties_names_its_title(tmp_path):
    page = page_of(f"<p style='font-size: 13px'>Harbour rules</p><p>{CREWS}</p>")
    page.parent.set_metadata({"title": "Harbour Rules"})
    assert parsed(page, tmp_path, effort="fast").to_markdown().startswith("# Harbour rules")


def test_a_page_number_in_large_type_and_a_tagged_clipping_path_mislead_nobody(tmp_path):
    pdf = pymupdf.open()
    for number, words in enumerate(("Ebb", "Flood", "Neap"), 1):
        page = pdf.new_page(width=600, height=800)
        for place, text, size in (((60, 90), words, 10), ((60, 300), CREWS, 10), ((300, 770), str(number), 15)):
            page.insert_text(place, text, fontsize=size)
        clip, stream = b"/Artifact BMC\nq 0 0 600 800 re\nW* n\nEMC\n", page.get_contents()[0]
        pdf.update_stream(stream, clip + pdf.xref_stream(stream))
    blocks = parsed(pdf[0], tmp_path, effort="fast").pages[1].blocks
    assert [block.content for block in blocks if block.category in FURNITURE] == ["2"]


def headings(document):
    return [(block.content, block.level) for block in document.pages[0].blocks if block.category == "heading"]


def test_bookmarks_make_headings_and_give_their_levels(tmp_path):
    levels = [("Moorings", 1), ("Charges", 2), ("Storage", 3), ("Cranes", 1)]
    page = page_of(f"<p>{CRANE}</p>" + "".join(f"<p>{name}</p><p>{CREWS}</p>" for name, _ in levels))
    page.parent.set_toc([*([level, name.upper(), 1] for name, level in levels), [1, "Crews", 1]])
    assert headings(parsed(page, tmp_path, effort="fast")) == levels


def test_the_level_of_a_bookmarked_title_is_not_counted():
    regions = (Region(i, kind, HIGH, i, "Tides") for i, kind in enumerate(("title", "heading", "heading")))
    page = Flow().add(Page("p", 0, 1, 1, tuple(regions)), (), Clues({0: 1, 1: 2, 2: 3}, {}))
    assert [(block.category, block.level) for block in page.blocks] == [("title", None), ("heading", 1), ("heading", 2)]


def test_a_smaller_heading_that_the_bookmarks_leave_out_is_below_them():
    flow, levels = Flow(), []
    for index, (text, height_pt, stated) in enumerate([("Ports", 14, {0: 1}), ("4. Fees", 10, {}), ("Index", 14, {})]):
        page = Page("p", index, 1, 1, (Region(0, "heading", HIGH, 0, text),))
        levels.append(flow.add(page, [Word(text, HIGH, height_pt, True)], Clues(stated, {})).blocks[0].level)
    assert levels == [1, 2, 1]


def tagged(texts, order):
    """A page with each of `texts`, which are a tag, a box and words. The tags are in `order`."""
    page = page_of()
    pdf, root, elements = page.parent, page.parent.get_new_xref(), []
    for number, (tag, box, words) in enumerate(texts):
        page.insert_textbox(box, words, fontsize=10)
        stream = page.get_contents()[-1]
        pdf.update_stream(stream, f"/{tag} <</MCID {number}>> BDC\n".encode() + pdf.xref_stream(stream) + b"\nEMC\n")
        elements.append(pdf.get_new_xref())
        pdf.update_object(elements[-1], f"<</Type/StructElem/S/{tag}/P {root} 0 R/Pg {page.xref} 0 R/K {number}>>")
    kids, parents = (" ".join(f"{elements[index]} 0 R" for index in own) for own in (order, range(len(texts))))
    pdf.update_object(root, f"<</Type/StructTreeRoot/K[{kids}]/ParentTree<</Nums[0[{parents}]]>>>>")
    pdf.xref_set_key(pdf.pdf_catalog(), "StructTreeRoot", f"{root} 0 R")
    pdf.xref_set_key(page.xref, "StructParents", "0")
    return page


COLUMNS = [
    ("H1", (60, 200, 270, 220), "Water"),
    ("P", (60, 230, 270, 330), CREWS),
    ("H2", (330, 200, 540, 220), "Cranes"),
    ("P", (330, 230, 540, 330), CRANE),
]


def test_sound_tags_give_the_order_and_the_levels(tmp_path):
    document = parsed(tagged(COLUMNS, (2, 3, 0, 1)), tmp_path, effort="fast")
    assert [block.content for block in document.pages[0].blocks] == ["Cranes", CRANE, "Water", CREWS]
    assert headings(document) == [("Cranes", 2), ("Water", 1)]


@pytest.mark.parametrize(
    ("texts", "order"), [(COLUMNS, (3, 1, 2, 0)), ([("H1", *rest) for _, *rest in COLUMNS], (0, 1, 2, 3))]
)
def test_poor_tags_change_nothing(texts, order, tmp_path):
    with_tags = parsed(page := tagged(texts, order), tmp_path, effort="fast")
    (pdf := pymupdf.open("pdf", page.parent.tobytes())).xref_set_key(pdf.pdf_catalog(), "StructTreeRoot", "null")
    assert parsed(pdf[0], tmp_path, effort="fast") == with_tags
