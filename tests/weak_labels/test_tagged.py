"""Labels from tagged PDFs, as Chromium and LibreOffice write them."""

import json
import subprocess

import pymupdf
import pytest

from pagefork import PageforkError
from pagefork.dataset import Dataset
from pagefork.errors import kind_of
from pagefork.formats.table import from_html
from pagefork.pipelines.cli import main
from pagefork.weak_labels.printing.office import export_tagged, write_office_pdfs
from pagefork.weak_labels.tagged.pages import label_tagged
from tests.support.samples import noise

PROSE = "The tide rises twice a day, and the harbour keeps a record of each height that it reaches. "
STYLE = """@page { size: A5; margin: 50pt;
@top-left { content: "Tide tables" } @bottom-center { content: counter(page) } }
body { font: 10pt Liberation Serif } section { break-before: page } .ruled td, .ruled th { border: 1px solid }"""
CHART = (
    '<svg role="img" aria-label="chart" width="120" height="60"><circle cx="30" cy="30" r="25" fill="teal"/>'
    '<text x="60" y="35">Neap</text></svg>'
)
GOOD = {
    "report": f"""<h1 lang="en-x-title">Two Tides</h1><p lang="en-x-author">Ada Moon</p>
        <h2 style="letter-spacing: 0.2em">Office hours</h2><p>It costs <b>$5</b> a m<sup>2</sup>.</p><h3>Lists</h3>
        <ul><li>Ebb<ol><li>Slack</li></ol></li></ul>
        <pre style="background: #eee"><code>if high:\n    sail()</code></pre>
        <table class="ruled"><caption>Table 1: Heights</caption><tr><th colspan="2">Port</th><th>Rise</th></tr>
        <tr><td rowspan="2">North</td><td><p>Deep</p><p>water</p></td><td>4</td></tr>
        <tr><td></td><td>5</td></tr></table>
        <figure>{CHART}<figcaption>Figure 1: A month</figcaption><p>From the log.</p></figure>""",
    "columns": f'<div style="columns: 2"><p>{PROSE * 6}</p></div>',
    "blanks": """<table><tr><th></th><th>Spring</th><th>Neap</th></tr><tr><td>Dover</td><td></td><td>3.25</td></tr>
        <tr><td>Hull</td><td>7.50</td><td>4.25</td></tr></table>""",
    "float": f'<div style="float: right">{CHART}</div><p>{PROSE * 6}</p>',
    "hidden": """<p>The pilot is <span style="color: white">unseen</span> and lives in <span style="position: relative">
        Whitby<span style="position: absolute; inset: -1px; background: black"></span></span> now.</p>""",
}
POOR = {
    "text looks like a heading": f'<p style="font-size: 16pt"><b>Spring tides</b></p><p>{PROSE * 3}</p>',
    "text looks like a list's item": "<p>• Ebb and flow</p><p>• Slack water</p>",
    "text is printed as a grid, and is no table": (
        f'<div style="display: grid; grid-template-columns: 1fr 1fr 1fr">{"<p>Port</p><p>4.5</p><p>6.1</p>" * 4}</div>'
    ),
    "a table seems to lay out the page": (
        f'<table role="table"><tr><td>{PROSE * 5}</td><td>{PROSE * 5}</td></tr><tr><td>a</td><td>b</td></tr></table>'
    ),
    "ink is in no block": f'<p>{PROSE}</p><p aria-hidden="true">{PROSE}</p><p>{PROSE}</p>',
    "a block holds text of unrelated places": (
        '<p>High water is at noon.<span style="display: block; margin: 200pt 0 0 180pt">Tickets here.</span></p>'
    ),
    "the page is one picture": '<div role="img" aria-label="a" style="height: 480pt; background: red"></div>',
    "the reading order goes up a column": (
        f'<div style="display: flex; flex-direction: column-reverse"><p>{PROSE}</p><p>{PROSE}</p></div>'
    ),
}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """One PDF, with a page for each of the cases above."""
    folder = tmp_path_factory.mktemp("chromium")
    body = "".join(f"<section>{html}</section>" for html in (GOOD | POOR).values())
    (folder / "a.html").write_text(f'<!doctype html><meta charset="utf-8"><style>{STYLE}</style>{body}', "utf-8")
    switches = ["--headless", "--no-sandbox", "--no-pdf-header-footer", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *switches, f"--user-data-dir={folder}/profile", f"--print-to-pdf={folder}/a.pdf"]
    subprocess.run([*command, folder / "a.html"], check=True, capture_output=True, timeout=60)
    return (folder / "a.pdf").read_bytes()


@pytest.fixture(scope="module")
def pages(printed):
    return dict(zip(GOOD | POOR, (page for page, _ in label_tagged(printed)), strict=True))


def said(page):
    return [(block.category, block.content) for block in page.blocks]


def test_tags_give_categories_order_and_content(pages):
    page = pages["report"]
    table = (
        '<table><tr><th colspan="2">Port</th><th>Rise</th></tr><tr><td rowspan="2">North</td><td>Deep water</td>'
        "<td>4</td></tr><tr><td></td><td>5</td></tr></table>"
    )
    assert said(page) == [
        ("header", "Tide tables"), ("title", "Two Tides"), ("author", "Ada Moon"), ("heading", "Office hours"),
        ("text", r"It costs \$5 a m$^{2}$."), ("heading", "Lists"), ("item", "• Ebb"), ("item", "1. Slack"),
        ("code", "if high:\n    sail()"), ("table_caption", "Table 1: Heights"), ("tabular", table), ("graphic", None),
        ("figure_caption", "Figure 1: A month"), ("text", "From the log."), ("page_number", "1"),
    ]  # fmt: skip
    assert [block.level for block in page.blocks if block.level] == [1, 2]
    assert [mark.kind for mark in page.blocks[4].marks] == ["bold"]
    north = next(region for region in page.regions if region.content == "North")
    assert (north.rows, north.columns, north.parent) == ((1, 2), (0, 0), page.blocks[10].id)


@pytest.mark.parametrize("name", ["report", "columns", "blanks", "float"])
def test_good_tags_are_verified(pages, name):
    assert pages[name].problems == ()


@pytest.mark.parametrize("name", ["columns", "float"])
def test_a_paragraph_is_one_block_for_each_width_and_column(pages, name):
    texts = [block for block in pages[name].blocks if block.category == "text"]
    assert [block.continues for block in texts] == [False, True]
    assert " ".join(block.content for block in texts) == (PROSE * 6).strip()


def test_cells_keep_their_columns_when_a_blank_has_no_tag(pages):
    rows = [[cell.text for cell in row] for row in from_html(pages["blanks"].blocks[1].content)]
    assert rows == [["", "Spring", "Neap"], ["Dover", "", "3.25"], ["Hull", "7.50", "4.25"]]


def test_hidden_words_are_in_no_label(printed, pages):
    assert "Whitby" in pymupdf.open(stream=printed)[list(GOOD).index("hidden")].get_text()
    assert [content for category, content in said(pages["hidden"]) if category == "text"] == [
        "The pilot is and lives in now."
    ]


@pytest.mark.parametrize("problem", POOR)
def test_poor_tags_are_not_verified(pages, problem):
    assert problem in map(kind_of, pages[problem].problems)


def test_a_rotated_page_has_the_same_labels(printed, pages):
    pdf = pymupdf.open(stream=printed)
    pdf[0].set_rotation(90)
    page, upright = label_tagged(pdf.tobytes())[0][0], pages["report"]
    assert said(page) == said(upright)
    assert all(a.bbox.iou(b.bbox.turned(1)) > 0.7 for a, b in zip(page.blocks, upright.blocks, strict=True))


def test_a_tree_with_a_cycle_is_read_once_and_a_locked_file_is_refused(printed, pages):
    pdf = pymupdf.open(stream=printed)
    document = int(pdf.xref_get_key(pdf.pdf_catalog(), "StructTreeRoot/K")[1].split()[0])
    pdf.xref_set_key(document, "K", pdf.xref_get_key(document, "K")[1].replace("]", f" {document} 0 R]"))
    assert label_tagged(pdf.tobytes())[0][0] == pages["report"]
    with pytest.raises(PageforkError, match="password"):
        label_tagged(pdf.tobytes(encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="tide"))


def test_the_styles_of_a_word_file_name_its_blocks(tmp_path):
    noise(200, 100).save(tmp_path / "p.png")
    rows = "".join(f"| Day {day} | {day}.5 |\n" for day in range(50))
    text = "% Two Tides\n% Ada Moon\n\n# Ebb\n\nIt falls.[^1]\n\n- Slack\n\n![Figure 1: Sand](p.png)\n\n    sail()\n\n"
    text += f"| Date | Rise |\n|---|---|\n{rows}\n: Table 1: Heights\n\n[^1]: Slowly.\n"
    subprocess.run(["pandoc", "-o", "a.docx"], input=text, text=True, cwd=tmp_path, check=True)
    first, second, *_ = (
        page for page, _ in label_tagged(export_tagged([tmp_path / "a.docx"], tmp_path)[0].read_bytes())
    )
    assert [category for category, _ in said(first)] == [
        "title", "author", "heading", "text", "item", "graphic", "figure_caption", "code", "table_caption", "tabular",
        "footnote",
    ]  # fmt: skip
    assert first.problems == second.problems == ()
    assert second.blocks[0].continues and second.blocks[0].content.startswith("<table><tr><th>Date</th>")


def test_import_takes_tags_and_a_file_without_them_costs_only_itself(tmp_path, capsys):
    files, output = tmp_path / "files", tmp_path / "dataset"
    pdfs = write_office_pdfs(files, 4, seed=0)
    plain = pymupdf.open()
    plain.new_page().insert_text((72, 72), "No tags")
    plain.save(files / "plain.pdf")
    noise(100, 100).save(files / "scan.png")
    (files / "cut.pdf").write_bytes(pdfs[0].read_bytes()[:2000])
    for expected in ("4 files imported, 3 failed, 0 already", "0 files imported, 3 failed, 4 already"):
        with pytest.raises(SystemExit):
            main(["import", str(files), "-o", str(output)])
        out, errors = capsys.readouterr()
        assert expected in out
    assert all(cause in errors for cause in ("plain.pdf: the PDF has no tags", "an image has no tags", "cut off"))
    pages = list(Dataset(str(output)).labels())
    assert {"writer-0-0_0", "impress-0-3_0"} <= {page.name for page in pages}
    assert sum(not page.problems for page in pages) >= 0.8 * len(pages)
    assert json.loads((output / "settings.json").read_text())["labels"] == "the PDFs' own tags"
    assert "from the tags" in (output / "README.md").read_text()
    pdfs[0].write_bytes(pdfs[1].read_bytes())
    with pytest.raises(SystemExit):
        main(["import", str(pdfs[0]), "-o", str(output)])
    assert "with other bytes" in capsys.readouterr().err
