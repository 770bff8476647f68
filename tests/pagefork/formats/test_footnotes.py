"""Footnotes and their marks, in Markdown and HTML."""

import pytest

from pagefork import Document
from pagefork.formats.markdown import to_markdown
from pagefork.formats.markdown_reader import read_markdown
from pagefork.formats.passages import Passages
from pagefork.page import Box, Mark, Page, Region
from pagefork.serving.flow import Flow


def document(*pages):
    """Each page is a list of a category and its content, from the top down."""
    flow = Flow()

    def page(index, blocks):
        boxes = (Box(0.1, i / 10, 0.9, i / 10 + 0.09) for i in range(len(blocks)))
        regions = (Region(i, own[0], box, i, own[1]) for i, (own, box) in enumerate(zip(blocks, boxes, strict=True)))
        return flow.add(Page("p", index, 600, 800, tuple(regions)))

    return Document(tuple(page(*each) for each in enumerate(pages)))


def paragraphs(*pages):
    return document(*pages).to_markdown().strip().split("\n\n")


@pytest.mark.parametrize(
    ("text", "note", "tied", "label"),
    [
        ("It rose.$^{1}$ Then", "$^{1}$Fuel.", "It rose.[^1] Then", "1"),
        ("It rose$^{12}$", "12 Fuel.", "It rose[^12]", "12"),
        ("It rose$^{1}$", "1Fuel.", "It rose[^1]", "1"),
        ("It rose²", "² Fuel.", "It rose[^2]", "2"),
        ("It rose$^{3)}$", "3) Fuel.", "It rose[^3]", "3"),
        ("It rose$^{ii}$", "$^{ii}$Fuel.", "It rose[^ii]", "ii"),
        (r"Ann$^{\dagger}$, Bo$^\dagger$", r"$^{\dagger}$Fuel.", "Ann[^†], Bo[^†]", "†"),
        ("Ann* and 2*3", "* Fuel.", r"Ann[^∗] and 2\*3", "∗"),
        ("Ann$^{1,*}$", "$^{∗}$Fuel.", "Ann$^{1}$[^∗]", "∗"),
        ("Ann$^{*}$, Bo$^{**}$", "$^{**}$Fuel.", "Ann$^{*}$, Bo[^∗∗]", "∗∗"),
        ("40 m$^{2}$, x$^{2}$ in 2007$^{2}$", "$^{2}$Fuel.", "40 m$^{2}$, x$^{2}$ in 2007[^2]", "2"),
        ("10$^{6}$ or $y^{6}$ at 45$^{6}$", "$^{6}$Fuel.", "10$^{6}$ or $y^{6}$ at 45[^6]", "6"),
        ("by $^{14}$C dates$^{14}$(old)", "$^{14}$Fuel.", r"by $^{14}$C dates[^14]\(old)", "14"),
    ],
)
def test_a_note_is_tied_to_its_likeliest_mark(text, note, tied, label):
    assert paragraphs([("text", text), ("footnote", note)]) == [tied, f"[^{label}]: Fuel."]


def test_a_note_with_no_mark_stays_as_it_was_printed():
    blocks = [("text", "40 m$^{2}$"), ("footnote", "$^{2}$Fuel."), ("footnote", "Small print.")]
    assert paragraphs(blocks) == [text for _, text in blocks]


def test_labels_stay_unique_and_marks_may_be_in_headings_and_cells():
    table = "<table><tr><td>5$^{a}$</td><td>7$^{b}$</td></tr></table>"
    notes = "$^{a}$Dry. $^{b}$Wet."
    first = [("heading", "Tides$^{1}$"), ("tabular", table), ("text", notes), ("tabular", table), ("text", notes)]
    parsed = document([*first, ("footnote", "$^{1}$One.")], [("text", "Again.$^{1}$"), ("footnote", "$^{1}$Two.")])
    markdown, html = parsed.to_markdown(), parsed.to_html()
    for expected in ("## Tides[^1]", "5[^a]<", "[^b]: Wet.", "5[^a-2]<", "[^a-2]: Dry.", "Again.[^1-2]", "[^1-2]: Two"):
        assert expected in markdown
    assert '<a href="#note-1-2">1</a>' in html and 'id="note-1-2"' in html and "<title>Tides</title>" in html


@pytest.mark.parametrize("last", [("text", "It rose.$^{1}$"), ("heading", "It rose.$^{1}$")])
@pytest.mark.parametrize("rest", ["next page.", "20 tons.", "North Sea."])
def test_a_note_that_runs_on_is_one_note_also_in_a_stream(last, rest):
    second = [("text", "It fell.$^{2}$"), ("footnote", rest), ("footnote", "$^{2}$Two.")]
    parsed, passages = document([last, ("footnote", "$^{1}$See the")], second), Passages({})
    assert parsed.to_markdown().endswith(f"[^1]: See the {rest}\n\nIt fell.[^2]\n\n[^2]: Two.\n")
    pieces = [*map(passages.add, parsed.pages), passages.open]
    assert "\n".join(to_markdown(piece) for piece in pieces if piece) == parsed.to_markdown()


def test_a_note_that_breaks_between_sentences_is_told_from_small_print_by_the_next_note():
    first, rest = [("text", "It rose.$^{1}$"), ("footnote", "$^{1}$One.")], [("text", "So."), ("footnote", "More.")]
    assert "[^1]: One. More." in paragraphs(first, [*rest, ("footnote", "$^{2}$Two.")])
    assert "More." in paragraphs(first, rest)


def test_a_note_follows_the_paragraph_that_the_page_broke():
    pages = [("text", "It rose$^{1}$ and"), ("footnote", "$^{1}$Fuel.")], [("text", "fell."), ("text", "Later.")]
    assert paragraphs(*pages) == ["It rose[^1] and fell.", "[^1]: Fuel.", "Later."]


def test_emphasis_stays_on_its_words():
    text = Region(0, "text", Box(0, 0, 1, 0.1), 0, "Tides$^{1}$ rise", marks=(Mark(5, 16, "bold"),))
    note = Region(1, "footnote", Box(0, 0.9, 1, 1), 1, "$^{1}$See this", marks=(Mark(10, 14, "italic"),))
    assert Document((Page("p", 0, 1, 1, (text, note)),)).to_markdown() == "Tides[^1] **rise**\n\n[^1]: See *this*\n"


def test_a_documents_own_text_cannot_become_a_mark():
    parsed = document([("text", "[^1] \ufdd0x\ufdd1"), ("tabular", "<table><tr><td>[^1]</td></tr></table>")])
    assert "[^1]" not in parsed.to_markdown().replace(r"\[", "") and "<a" not in parsed.to_html()


def test_eval_reads_notes_as_they_were_printed():
    blocks = [("text", "Ann$^{1,2}$ rose."), ("footnote", "$^{1}$Fuel."), ("footnote", "$^{2}$Oil.")]
    page = read_markdown(document(blocks, blocks).to_markdown(), "p")
    assert [block.content for block in page.blocks] == [text for _, text in blocks] * 2


def test_html_has_mathml_and_a_users_text_stays_text():
    cell = r"<table><tr><td>$x^2$ &lt;b&gt; \$5</td></tr></table>"
    html = document([("formula", r"\frac{a}{b}"), ("tabular", cell), ("text", r'$\text{"><img src=x>}$')]).to_html()
    assert html.count("<math ") == 3 and "<mfrac>" in html and "&lt;b&gt; $5</td>" in html and "<img" not in html
