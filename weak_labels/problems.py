"""Writes a problem as a sentence that says where it is."""

from pagefork.page import Box, Region


def in_block(problem: str, *blocks: Region) -> str:
    """Blocks are numbered from 1 in reading order, as the viewer numbers them."""
    numbers = " and ".join(str((block.order or 0) + 1) for block in blocks)
    return f"{problem}, in block{'s' * (len(blocks) > 1)} {numbers}"


def in_cell(problem: str, table: Region, cell: Region) -> str:
    row, column = (span[0] + 1 if span else 1 for span in (cell.rows, cell.columns))
    return f"{in_block(problem, table)}, row {row}, column {column}"


def at(problem: str, bbox: Box) -> str:
    return f"{problem}, at ({', '.join(f'{edge:.2f}' for edge in bbox)})"
