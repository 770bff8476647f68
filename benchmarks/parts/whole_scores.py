"""Scores any parser's Markdown of a whole document against its source. No dialect of Markdown is preferred."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from markdown_it import MarkdownIt
from rapidfuzz import fuzz, process

from pagefork.formats import table
from parts.manuals import Excerpt, rows_of, text_of, walk

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_MARKUP = re.compile(
    r"</?(?:table|thead|tbody|t[rdh]|br|su[pb]|[bius]|em|strong|code|mark|span|p|div)\b[^<>]*>|<!--.*?-->|^```\w+"
    r"|!\[[^]]*\]\([^)]*\)|(?<=\])\([a-z]+:[^)\s]*\)|\*\*==> .*? <==\*\*|-+ (?:Start|End) of picture text -+",
    re.MULTILINE,
)
_MARK = r"(?:\[\^?{0}(?:-\d+)?\]|<sup>\W*{0}\W*</sup>|\^\{{?{0}\b|(?<![⁰¹²³⁴-⁹]){1}(?![⁰¹²³⁴-⁹]))"
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_ALIKE = 85  # Of 100, in edit similarity.

Scores = dict[str, list[float]]  # For each measure, a value for each document, note or table.


def score(markdown: str, excerpt: Excerpt, pages: Sequence[str]) -> Scores:
    """`pages` has the text of each printed page, which shows the tables that run on."""
    notes = [node for node in walk(excerpt.blocks) if node["t"] == "Note"]
    for number, note in enumerate(notes, 1):
        note["number"] = number
    truth = " ".join([excerpt.title, text_of(excerpt.blocks), *(f"{n['number']} {text_of(n['c'])}" for n in notes)])
    scores = {"text": [_f1(_triples(_words(truth)), _triples(_words(_plain(markdown))))]}
    scores["heading_tree"] = [_heading_tree(markdown, excerpt)]
    at_the_foot = list(_notes(markdown, excerpt)) if excerpt.program != "chromium" else []
    scores["notes_apart"], scores["notes_tied"] = ([each[index] for each in at_the_foot] for index in (0, 1))
    long = list(_long_tables(markdown, excerpt, list(map(_letters, pages))))
    scores["rows_in_one_table"], scores["tables_joined"] = ([each[index] for each in long] for index in (0, 1))
    return scores


def _plain(markdown: str) -> str:
    text = re.sub(r"(\[\^\d+)-\d+\]", r"\1]", _MARKUP.sub(" ", markdown))
    return html.unescape(re.sub(r"(?<!\\)\$[^$\n]{1,80}\$", lambda math: re.sub(r"\\[a-zA-Z]+", " ", math[0]), text))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFKC", text).casefold())


def _letters(text: str) -> str:
    return "".join(_words(text))


def _triples(words: Sequence[str]) -> Counter[object]:
    return Counter(zip(words, words[1:], words[2:], strict=False))


def _f1(truth: Counter[object], found: Counter[object]) -> float:
    return 2 * (truth & found).total() / (truth.total() + found.total()) if truth or found else 1


def _heading_tree(markdown: str, excerpt: Excerpt) -> float:
    """The F1 of the pairs of a heading and its parent. It does not matter which level is the top, or is the title's."""
    truth = [(block["c"][0], _letters(text_of(block))) for block in excerpt.blocks if block["t"] == "Header"]
    tokens, known, found = _MARKDOWN.parse(markdown), [_letters(excerpt.title), *(text for _, text in truth)], []
    for token, inline in pairwise(tokens):
        if token.type == "heading_open":
            text = _letters(_plain(inline.content))
            best = process.extractOne(text, known, scorer=fuzz.ratio, score_cutoff=_ALIKE)
            found.append((int(token.tag[1]), best[0] if best else text))
    return _f1(_parents(truth), _parents(found[1:] if found and found[0][1] == known[0] else found))


def _parents(headings: Sequence[tuple[int, str]]) -> Counter[object]:
    return Counter(
        (text, next((above for own, above in reversed(headings[:index]) if own < level), None))
        for index, (level, text) in enumerate(headings)
    )


def _notes(markdown: str, excerpt: Excerpt) -> Iterator[tuple[float, float]]:
    """Whether each note's first paragraph is a paragraph or a line of its own, and whether its mark can be told too.

    `[^1]`, `[1]`, `<sup>1</sup>`, `^1` and `¹` all count as a mark, if they follow the right words.
    """
    units = [
        _letters(_plain(unit)) for gap in (r"\n\s*\n", r"\n", r"\n(?=\s*\n|\W*\d)") for unit in re.split(gap, markdown)
    ]
    for paragraph in (node for node in walk(excerpt.blocks) if node["t"] in ("Para", "Plain", "Header")):
        inlines = list(walk(paragraph["c"]))
        for index, note in ((index, node) for index, node in enumerate(inlines) if node["t"] == "Note"):
            number = str(note["number"])
            own = [unit for unit in units if unit.startswith(number)]
            wanted = (number + _letters(text_of(note["c"][:count])) for count in (1, None))
            is_apart = any(process.extractOne(each, own, scorer=fuzz.ratio, score_cutoff=95) for each in wanted)
            before = _letters(text_of([node for node in inlines[:index] if node["t"] in ("Str", "Code")]))[-6:]
            marks = re.finditer(_MARK.format(number, number.translate(_RAISED)), markdown)
            texts = (_letters(_plain(markdown[max(mark.start() - 200, 0) : mark.start()])) for mark in marks)
            yield is_apart, is_apart and any(before in text[-10:] for text in texts)


def _long_tables(markdown: str, excerpt: Excerpt, pages: Sequence[str]) -> Iterator[tuple[float, float]]:
    """For each table that runs on: the share of its rows that are in one table, and whether that is the whole table.

    A whole table has the first and the last row, the header once, and at most a quarter more rows than it should.
    """
    found = [
        [_letters(_plain(" ".join(cell.text for cell in row))) for row in table.from_html(own)]
        for own in re.findall(r"<table.*?</table>", _MARKDOWN.render(markdown), re.DOTALL)
    ]
    for node in (node for node in walk(excerpt.blocks) if node["t"] == "Table"):
        cells = [[_letters(text_of(cell)) for cell in row] for row in rows_of(node)]
        seen = [cell for row in cells for cell in row if any(cell in page for page in pages)]
        if any(all(cell in page for cell in seen) for page in pages):
            continue
        header, *rows = map("".join, cells)
        results = [(0.0, False)]
        for own in found:
            has = [bool(process.extractOne(row, own, scorer=fuzz.ratio, score_cutoff=_ALIKE)) for row in rows]
            is_once = sum(fuzz.ratio(header, row) >= _ALIKE for row in own) == 1
            results.append((sum(has) / len(has), has[0] and has[-1] and is_once and len(own) <= 1.25 * len(cells)))
        yield max(results)
