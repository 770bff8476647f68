"""Emphasis and links reach Markdown and HTML, and nothing else in a document's text becomes markup."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pagefork import Document
from pagefork.formats.otsl import from_otsl
from pagefork.formats.table import from_html, to_html
from pagefork.page import Box, Mark, Page, Region


def document(*blocks):
    regions = (
        Region(i, kind, Box(0, 0, 1, 1), i, text, marks=marks, continues=i > 0)
        for i, (kind, text, marks) in enumerate(blocks)
    )
    return Document((Page("p", 0, 1, 1, tuple(regions)),))


@given(st.text('ab []()<>!*_`&;\\"', min_size=1).filter(str.strip), st.text("a ()<>\"'\\[]\n`"))
def test_a_links_text_and_target_stay_text(text, path):
    content = f"see! {' '.join(text.split())} now"
    marked = document(("text", content, (Mark(5, len(content) - 4, "link", f"https://example.org/{path}"),)))
    tokens = MarkdownIt().parse(marked.to_markdown())[1].children
    assert [token.type for token in tokens if token.type != "text"] == ["link_open", "link_close"]
    assert "".join(token.content for token in tokens) == content
    assert marked.to_html().count("<a ") == 1 and marked.to_html().split("<a ")[1].count('"') == 2


@pytest.mark.parametrize("url", ["javascript:alert(1)", " JavaScript:alert(1)", "data:text/html,x", "file:///etc"])
def test_a_link_that_could_run_or_read_something_is_only_its_text(url):
    marked = document(("text", "see this", (Mark(4, 8, "link", url),)))
    assert marked.to_markdown() == "see this\n" and "href" not in marked.to_html()


def test_marks_that_overlap_nest_and_follow_a_paragraph_that_is_joined():
    first = ("text", "high and low ti-", (Mark(0, 8, "bold"), Mark(5, 12, "italic")))
    second = ("text", "des, twice", (Mark(5, 10, "bold"),))
    assert document(first, second).to_markdown() == "**high *and*** *low* tides, **twice**\n"


@pytest.mark.parametrize("latex", ["- x", "> 0", "# 1", "+ b", "1. 5", "="])
def test_a_display_is_never_markdowns_own_markup(latex):
    markdown = document(("formula", latex, ())).to_markdown()
    assert [token.type for token in MarkdownIt().parse(markdown)] == ["paragraph_open", "inline", "paragraph_close"]


def test_a_models_header_cells_are_kept():
    html = to_html(from_otsl([("<ched>", "Tide"), ("<nl>", ""), ("<fcel>", "High"), ("<nl>", "")]))
    assert html == "<table><tr><th>Tide</th></tr><tr><td>High</td></tr></table>" == to_html(from_html(html))


def test_the_rest_of_a_display_after_intertext_is_a_display():
    pieces = document(("formula", "a = b", ()), ("text", "so that", ()), ("formula", "c = d", ()))
    assert pieces.to_markdown() == "$$\na = b\n$$\n\nso that\n\n$$\nc = d\n$$\n"


def test_an_icon_is_no_figure():
    boxes = Box(0.1, 0.1, 0.15, 0.14), Box(0.1, 0.2, 0.5, 0.4)
    page = Page("p", 0, 600, 800, tuple(Region(i, "graphic", box, i) for i, box in enumerate(boxes)))
    assert Document((page,)).to_markdown({(0, 0): "icon.png", (0, 1): "chart.png"}) == "![](chart.png)\n"
