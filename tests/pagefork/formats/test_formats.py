"""Tables, Markdown, HTML and JSON, as a parse result is written in them."""

from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pagefork import Document, Page, PageforkError, Region
from pagefork.formats import otsl, table
from pagefork.page import BLOCKS as CATEGORIES
from pagefork.page import Box, Source, Timing
from tests.support.samples import BLOCKS, STORED, TABLE


def block(category, content, **fields):
    return Region(0, category, Box(0, 0, 1, 1), 0, content, **fields)


def document(*pages):
    numbered = (tuple(replace(b, id=i, order=i) for i, b in enumerate(blocks)) for blocks in pages)
    return Document(tuple(Page("p", index, 1, 1, blocks) for index, blocks in enumerate(numbered)))


def to_markdown(blocks):
    return document(blocks).to_markdown()


class Shown(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html.partition("</title>")[2] or html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_merged_cells_in_otsl():
    slots = otsl.to_otsl(table.from_html(TABLE))
    assert "".join(map("".join, slots)) == "<fcel>a < b<fcel>c<lcel><nl><ucel><ecel><fcel>$d$<nl>"
    assert table.to_html(otsl.from_otsl(slots)) == TABLE


@given(st.lists(st.tuples(st.sampled_from(otsl.TAGS), st.text("<>&/td\"'a", max_size=6)), max_size=30))
def test_any_otsl_gives_html_that_keeps_its_text_as_text(slots):
    slots = [(tag, text if tag == otsl.FULL else "") for tag, text in slots]
    rows = otsl.from_otsl(slots)
    assert table.from_html(table.to_html(rows)) == rows


def test_markdown_of_a_page():
    blocks = [
        block("header", "Running head"),
        block("title", "Tides"),
        block("heading", "1.1 Springs", level=2),
        block("text", "The sea rises $h_1$ and"),
        block("figure_caption", "Figure 1: A bay."),
        block("text", "falls again.", continues=True),
        block("formula", "a<b"),
        block("text", "where it costs \\$5.", continues=True),
        block("item", "• ebb"),
        block("item", "2. flood"),
        block("code", "```\n  x"),
    ]
    assert to_markdown(blocks).split("\n\n") == [
        "# Tides",
        "### 1.1 Springs",
        "The sea rises $h_1$ and falls again.",
        "Figure 1: A bay.",
        "$$\na< b\n$$",
        "where it costs \\$5.",
        "- ebb",
        "2. flood",
        "````\n```\n  x\n````\n",
    ]


@given(st.lists(st.sampled_from([*"<>[]()!#*_`\\&;:/ a-+=~1.", "<b>", "](a)", "&amp;"]), min_size=1).map("".join))
def test_a_documents_text_stays_text_in_markdown(text):
    markdown = to_markdown([block("text", text)])
    tokens = MarkdownIt().enable("strikethrough").parse(markdown)
    assert [token.type for token in tokens] in ([], ["paragraph_open", "inline", "paragraph_close"])
    shown = [child for token in tokens for child in token.children or []]
    assert {child.type for child in shown} <= {"text"}
    assert "".join(child.content for child in shown) == " ".join(text.split())


def test_a_tag_inside_mathematics_is_no_tag():
    assert "<script" not in MarkdownIt().render(to_markdown([block("text", "$<script>alert(1)</script>$")]))


@pytest.mark.parametrize(
    ("first", "second", "joined"),
    [
        ("an exam-", "ple", "an example"),
        ("non-", "Gaussian", "non-Gaussian"),
        ("1 -", "a", "1 - a"),
        ("潮", "汐", "潮汐"),
    ],
)
def test_a_paragraph_is_joined_across_pages(first, second, joined):
    one = [block("text", f"So {first}"), block("footnote", "A note."), block("page_number", "1")]
    two = [block("header", "Head"), block("text", second, continues=True)]
    assert document(one, two).to_markdown() == f"So {joined}\n\nA note.\n"


def test_html_and_markdown_keep_levels_spans_lists_and_figures():
    page = document([*BLOCKS, block("item", "• ebb"), block("item", "3) flood"), block("footer", "Foot")])
    html, markdown = page.to_html({(0, 2): "a%20b/0.png"}), page.to_markdown({(0, 2): "a%20b/0.png"})
    cells = TABLE.partition("$")[0]
    for part in ("<h3>1 Tides</h3>", cells, '<img src="a%20b/0.png"', "<ul>\n<li>ebb", '<ol>\n<li value="3">flood'):
        assert part in html
    assert TABLE in markdown and "![](a%20b/0.png)" in markdown and "Foot" not in html + markdown


@given(
    st.sampled_from([category for category in CATEGORIES if category not in ("tabular", "graphic")]),
    st.lists(st.sampled_from([*"<>&\"'$ a", "<script>", "</title>", "</pre>", "<img src=x>"]), min_size=1).map("".join),
)
def test_a_documents_text_stays_text_in_html(category, text):
    html = document([block(category, text)]).to_html()
    mathml = {"math", "mrow", "mi", "mo", "mn", "mtext", "mspace", "msup", "mtable", "mtr", "mtd"}
    assert set(Shown(html).tags) <= {"h1", "h2", "p", "ul", "li", "span", "div", "pre", "code", *mathml}
    assert html.count("</title>") == 1 and "<script>" not in html


def test_a_table_from_elsewhere_keeps_only_its_cells():
    page = document([block("tabular", '<table onclick="x"><tr><td><img src=x>a\n\n[b](c)</td></tr></table><script>')])
    for html in (page.to_html(), MarkdownIt().render(page.to_markdown())):
        assert (Shown(html).tags, Shown(html).text.strip()) == (["table", "tr", "td"], "a [b](c)")


def full_page():
    region = replace(BLOCKS[1], continues=True, source=Source("a.tex", 3), score=0.5, timing=Timing(0.5, 2, 7))
    cell = Region(6, "table_cell", Box(0.2, 0.6, 0.4, 0.8), parent=4, rows=(0, 1), columns=(0, 0))
    return Page("árvíz_0", 0, 612, 792, (BLOCKS[0], region, *BLOCKS[2:], cell), ("a problem",))


def test_a_result_survives_json():
    document = Document((full_page(),))
    assert Document.from_json(document.to_json()) == document


def test_a_stored_result_of_version_1_opens_whole():
    assert Document.load(STORED / "result-1.json") == Document((full_page(),))


def test_a_newer_result_is_refused():
    with pytest.raises(PageforkError, match="format version 2"):
        Document.from_json('{"format_version": 2, "pages": []}')


def test_header_cells_have_their_own_tags_only_for_a_model_that_knows_them():
    rows = [
        [table.Cell("", is_header=True), table.Cell("Size", is_header=True)],
        [table.Cell("Ash", is_header=True), table.Cell("1")],
    ]
    tags = [tag for tag, _ in otsl.to_otsl(rows, has_headers=True)]
    assert tags == ["<ecel>", "<ched>", "<nl>", "<rhed>", "<fcel>", "<nl>"]
    assert [tag for tag, _ in otsl.to_otsl(rows)] == ["<ecel>", "<fcel>", "<nl>", "<fcel>", "<fcel>", "<nl>"]
