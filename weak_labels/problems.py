"""A page's problems: the sentence that says where each is, and whether the page can train in spite of it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from pagefork.page import Box, Page, Region


class Finding(NamedTuple):
    problem: str
    # The id of the block, if nothing but its content is in doubt. Any other finding puts the layout in doubt.
    doubtful_block: int | None = None


def with_findings(page: Page, findings: Iterable[Finding]) -> Page:
    """The page with these problems after those that it has."""
    if not (found := list(findings)):
        return page
    doubtful = {finding.doubtful_block for finding in found}
    return replace(
        page,
        problems=tuple(dict.fromkeys((*page.problems, *(finding.problem for finding in found)))),
        has_sound_layout=page.can_train and None not in doubtful,
        doubtful_blocks=tuple(sorted({*page.doubtful_blocks, *(block for block in doubtful if block is not None)})),
    )


def of_content(problem: str, block: Region) -> Finding:
    return Finding(in_block(problem, block), block.id)


def of_layout(problem: str, *blocks: Region) -> Finding:
    return Finding(in_block(problem, *blocks))


def in_block(problem: str, *blocks: Region) -> str:
    """Blocks are numbered from 1 in reading order, as the viewer numbers them."""
    numbers = " and ".join(str((block.order or 0) + 1) for block in blocks)
    return f"{problem}, in block{'s' * (len(blocks) > 1)} {numbers}"


def in_cell(problem: str, table: Region, cell: Region) -> str:
    row, column = (span[0] + 1 if span else 1 for span in (cell.rows, cell.columns))
    return f"{in_block(problem, table)}, row {row}, column {column}"


def at(problem: str, bbox: Box) -> str:
    return f"{problem}, at ({', '.join(f'{edge:.2f}' for edge in bbox)})"
