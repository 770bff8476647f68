"""Scores whole Markdown files as opendataloader-bench scores DP-Bench: text (NID), tables (TEDS) and headings (MHS)."""

import html
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel

from pagefork.dataset.labels import MARKDOWN_SUFFIXES, Pages
from pagefork.errors import PageforkError
from pagefork.evaluation.pairs import Pair
from pagefork.evaluation.scores import Scores, averaged, each_page
from pagefork.evaluation.text.matching import distances
from pagefork.evaluation.text.teds import next_line, teds
from pagefork.formats import table
from pagefork.page import Box, Page, Region

_PIPE_TABLE = re.compile(r"^.*\|.*\n(?=.*\|)[ \t|:]*-[- \t|:]*$(?:\n.*\|.*)*", re.MULTILINE)
_HTML_TABLE = re.compile(r"<table\b.*?(?:</table>|\Z)", re.DOTALL | re.IGNORECASE)
_BREAK = re.compile(r"(?:<|&lt;)br\s*/?(?:>|&gt;)")
_HEADING = re.compile(r"^[ \t]*#{1,6}[ \t]+(.*)$", re.MULTILINE)


def read_texts(location: str, *, is_truth: bool) -> Pages:
    """Each Markdown file at a location, as a page with one block that holds all of its text."""
    pages, path = Pages(location, has_boxes=False), Path(location).expanduser()
    if not path.exists():
        raise PageforkError(f"no such file or folder: {location}")
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.suffix.lower() in MARKDOWN_SUFFIXES and not file.name.startswith("."):
            try:
                text = file.read_text("utf-8-sig")
            except (OSError, ValueError) as error:
                if is_truth:
                    raise PageforkError(f"{file} cannot be read: {error}") from error
                pages.unreadable[str(file)] = str(error)
            else:
                pages.add(Page(file.stem, 0, 1, 1, (Region(0, "text", Box(0, 0, 1, 1), 0, text),)))
    if not pages.by_key:
        raise PageforkError(f"{location} has no Markdown files")
    return pages


def score_markdown(pairs: Sequence[Pair], workers: int | None = None) -> Scores:
    by_page = each_page(_score_page, pairs, workers)
    return Scores([pair.truth.name for pair in pairs], by_page, averaged(by_page, ("overall", "nid", "teds", "mhs")))


def _score_page(truth: Page, predicted: Page) -> dict[str, float]:
    return score_texts(*("".join(region.content or "" for region in page.regions) for page in (truth, predicted)))


def score_texts(truth: str, predicted: str) -> dict[str, float]:
    """A file has `teds` only if its truth has a table, and `mhs` only if its truth has a heading."""
    truth, predicted = (_PIPE_TABLE.sub(_as_html, text) for text in (truth, predicted))
    scores = {"nid": Indel.normalized_similarity(_squeezed(truth), _squeezed(predicted))}
    if _HTML_TABLE.search(truth):
        scores["teds"] = teds(_table_rows(truth), _table_rows(predicted), counts_root=True)
    if _HEADING.search(truth):
        scores["mhs"] = heading_similarity(outline(truth), outline(predicted)) if _HEADING.search(predicted) else 0.0
    return {"overall": fmean(scores.values()), **scores}


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _as_html(pipe_table: re.Match[str]) -> str:
    head, _, *body = (
        [html.escape(cell.strip()) for cell in line.strip().removeprefix("|").removesuffix("|").split("|")]
        for line in pipe_table[0].split("\n")
    )
    if body and not any(head):  # A pipe table must have a header, so one that has none is written with an empty one.
        head, *body = body
    rows = ["".join(f"<th>{cell}</th>" for cell in head)]
    rows += ["".join(f"<td>{cell}</td>" for cell in (row + [""] * len(head))[: len(head)]) for row in body]
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _table_rows(text: str) -> table.Rows:
    """The rows of all the file's tables, as one table."""
    rows = table.from_html(_BREAK.sub(" ", "".join(_HTML_TABLE.findall(text))))
    return [[cell._replace(text=_squeezed(cell.text)) for cell in row] for row in rows]


class Node(NamedTuple):
    text: str
    is_heading: bool = False
    has_child: bool = False  # Its child is the node before it.


def outline(text: str) -> list[Node]:
    """The tree in postorder, without its root. Each heading has one child, with all the text up to the next."""
    opening, *rest = map(_squeezed, _HEADING.split(text))
    nodes = [Node(opening)] if opening else []
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        if body:
            nodes.append(Node(body))
        nodes.append(Node(heading, is_heading=True, has_child=bool(body)))
    return nodes


def heading_similarity(ours: Sequence[Node], theirs: Sequence[Node]) -> float:
    """One minus the trees' edit distance over the nodes of the larger, by Zhang and Shasha's recurrence."""
    our_kinds, their_kinds = (np.array([node.is_heading for node in side]) for side in (ours, theirs))
    rename = distances([node.text for node in ours], [node.text for node in theirs])
    rename[our_kinds[:, None] != their_kinds] = 1
    has_child = np.array([node.has_child for node in theirs])
    before = np.arange(len(theirs)) - has_child  # How many of their nodes lie before each one's subtree.
    lines = [np.arange(len(theirs) + 1.0)]
    for index, node in enumerate(ours):
        children = np.where(has_child, rename[index - 1, before], 1) if node.has_child else has_child
        lines.append(next_line(lines[-1], lines[index - node.has_child][before] + rename[index] + children))
    return float(1 - lines[-1][-1] / (max(len(ours), len(theirs)) + 1))
