"""Finds the place that a problem names, in the sentences of the labeller and of the parser."""

import re
from dataclasses import replace
from typing import Any

from pagefork.errors import kind_of
from pagefork.page import Page

_PARSED_BLOCK = re.compile(r"(?<=^block )\d+")
_LABELLED_BLOCKS = re.compile(r", in blocks? (\d+(?: and \d+)*)(?:, row (\d+), column (\d+))?$")
_BOX = re.compile(r"(?:^ink|,) at \(((?:-?\d+\.\d+, ){3}-?\d+\.\d+)\)")


def located(problem: str, page: Page) -> dict[str, Any]:
    """The problem with the `ids` of the regions that it names, or with its `bbox`. A whole page's has neither."""
    found: dict[str, Any] = {"text": problem, "kind": kind_of(problem), "ids": []}
    ids = {str((block.order or 0) + 1): block.id for block in page.blocks}
    if number := _PARSED_BLOCK.search(problem):
        found["ids"] = [ids[number[0]]] if number[0] in ids else []
    elif place := _LABELLED_BLOCKS.search(problem):
        found["ids"] = [ids[each] for each in place[1].split(" and ") if each in ids]
        if place[2]:
            found["ids"] = _cells_at(page, found["ids"], int(place[2]) - 1, int(place[3]) - 1) or found["ids"]
    elif box := _BOX.search(problem):
        found["bbox"] = [float(edge) for edge in box[1].split(", ")]
    return found


def renumbered(page: Page) -> Page:
    """A result of release 0.1.0, which has no `route`, names a block by its id. This gives it the block's number."""
    if page.route:
        return page
    numbers = {str(block.id): str((block.order or 0) + 1) for block in page.blocks}
    problems = (_PARSED_BLOCK.sub(lambda id_: numbers.get(id_[0], id_[0]), each) for each in page.problems)
    return replace(page, problems=tuple(problems))


def _cells_at(page: Page, tables: list[int], row: int, column: int) -> list[int]:
    return [
        cell.id
        for cell in page.regions
        if cell.parent in tables and cell.rows and cell.columns and (cell.rows[0], cell.columns[0]) == (row, column)
    ]
