"""`Document.chunks`, on random documents."""

import random
import re
from itertools import count

import pytest

from pagefork import Document, PageforkError
from pagefork.formats import table
from pagefork.page import Box, Mark, Page, Region

WORD = re.compile(r"w\d+x")


def invented(seed):
    """A document in which each word is unique, with each word's page, box and headings, and its rows and formulas."""
    chance, numbers, facts, wholes, headings = random.Random(seed), count(), {}, [], []

    def words(most):
        return " ".join(f"w{next(numbers)}x" + chance.choice(("", "", ".")) for _ in range(chance.randint(1, most)))

    def region(index, order):
        category = chance.choice(("heading", "text", "text", "item", "formula", "tabular", "code"))
        level = chance.randint(1, 3) if category == "heading" else None
        if category == "tabular":
            rows = [[table.Cell(words(3)), table.Cell(words(2))] for _ in range(chance.randint(1, 20))]
            wholes.extend(table.to_html([row])[7:-8] for row in rows)
            content = table.to_html([[table.Cell("Port", is_header=True), table.Cell("Tons", is_header=True)], *rows])
        elif category in ("text", "item"):
            wholes.append(f"${words(3)} + 1$")
            content = f"{words(60)} {wholes[-1]} {words(30)}"
        else:
            content = "\n".join(words(5) for _ in range(12)) if category == "code" else words(3)
            wholes.extend([content] * (category == "formula"))
        if level:
            headings[:] = [*(each for each in headings if each[0] < level), (level, content)]
        box = Box(0, order / 10, 1, order / 10 + 0.1)
        facts.update(dict.fromkeys(WORD.findall(content), (index, box, level, tuple(text for _, text in headings))))
        marks = (Mark(0, content.index(" $"), "bold"),) if category == "text" else ()
        return Region(order, category, box, order, content, level=level, marks=marks)

    pages = (Page("p", index, 600, 800, tuple(region(index, order) for order in range(6))) for index in range(3))
    return Document(tuple(pages)), facts, wholes


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("max_chars", [60, 200, 1500])
def test_chunks_lose_nothing_and_cut_no_row_or_formula(seed, max_chars):
    document, facts, wholes = invented(seed)
    chunks = document.chunks(max_chars=max_chars)
    assert [word for chunk in chunks for word in WORD.findall(chunk.text)] == list(facts)
    assert all(any(whole in chunk.text for chunk in chunks) for whole in wholes)
    for chunk in chunks:
        own = [facts[word] for word in WORD.findall(chunk.text)]
        assert len(chunk.text) <= max_chars or chunk.text.count("<tr>") == 2
        assert chunk.text.count("<table>") == chunk.text.count("<table><tr><th>Port")
        assert set(chunk.boxes) == {(index, box) for index, box, _, _ in own}
        assert chunk.pages == tuple(sorted({index for index, *_ in own}))
        assert all(headings == chunk.headings for _, _, level, headings in own if not level)


def page(index, *blocks, continues=False):
    regions = (Region(i, own[0], Box(0, 0, 1, 1), i, own[1], continues=continues) for i, own in enumerate(blocks))
    return Page("p", index, 1, 1, tuple(regions))


def test_each_part_of_a_long_table_has_its_own_page_and_a_spanning_cell_is_whole():
    rows = '<tr><td rowspan="2">{0}</td><td>1</td></tr><tr><td>2</td></tr>'
    html = f"<table><tr><th>A</th><th>B</th></tr>{rows}</table>"
    document = Document(tuple(page(index, ("tabular", html.format(index)), continues=True) for index in range(3)))
    assert [(chunk.text, chunk.pages) for chunk in document.chunks(9)] == [(html.format(i), (i,)) for i in range(3)]


def test_a_note_goes_with_its_mark():
    blocks = ("heading", "A"), ("text", "Tides.$^{1}$"), ("heading", "B"), ("text", "Waves."), ("footnote", "$^{1}$Ebb")
    texts = [chunk.text for chunk in Document((page(0, *blocks),)).chunks()]
    assert texts == ["## A\n\nTides.[^1]\n\n[^1]: Ebb", "## B\n\nWaves."]


def test_a_mark_is_never_cut():
    document = Document((page(0, ("text", "Ebb. $^{12}$ Flow"), ("footnote", "$^{12}$Tide")),))
    assert ".[^12]" in "".join(chunk.text for chunk in document.chunks(3)).replace(" ", "")


def test_text_with_no_spaces_is_cut_too_and_a_limit_must_be_positive():
    document = Document((page(0, ("text", "潮" * 25)),))
    assert [len(chunk.text) for chunk in document.chunks(10)] == [10, 10, 5]
    with pytest.raises(PageforkError, match="at least 1"):
        document.chunks(0)
