from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pagefork import Document, Page, PageforkError, Region
from pagefork.formats import otsl, table
from pagefork.formats.markdown import to_markdown
from pagefork.page import Box, Source, Timing
from tests.samples import BLOCKS, TABLE

STORED = Path(__file__).with_name("stored")


def block(category, content, **fields):
    return Region(0, category, Box(0, 0, 1, 1), 0, content, **fields)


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
