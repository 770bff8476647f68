"""Finds a home for the words that the model put in no block: a table, a neighbouring block, or a new one."""

from collections.abc import Sequence
from dataclasses import replace

from pagefork.formats.numbers import FORMULA_NUMBER
from pagefork.hierarchy.ordering import by_columns
from pagefork.hierarchy.placing import place_of
from pagefork.page import Box, Region, bounds
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.lines import Line, gap_across, rows_of
from pagefork.serving.analysis.merge import paragraphs
from pagefork.serving.analysis.merge.content import ContentWriter
from pagefork.serving.analysis.merge.tables import NUMBER

_MOST = 0.6  # The share of a box that must lie in another for the two to be one table.
_MAX_PLACED = 40  # Where the model missed more blocks than this, its order is worth less than that of the columns.


def add_ruled_tables(blocks: list[Block], loose: list[Line], writer: ContentWriter) -> None:
    """Makes each lattice of rules that is full of words one table, whatever the model took its parts for."""
    for box in writer.rules.lattices():
        touched = [block for block in blocks if _is_part_of(block, box)]
        tables = [block for block in touched if block.category == "tabular"]
        nearby = [*loose, *(part for block in touched for part in block.parts)]
        whole = Block("tabular", box, [part for part in nearby if part.bbox.cover(box) > 0.5])
        is_in_larger_table = any(table.bbox.cover(box) < _MOST for table in tables)
        if is_in_larger_table or len(whole.parts) < 4 or not writer.is_sound(whole) or writer.lacks_words(box):
            continue
        grid = writer.grid(whole)
        if not grid.is_ruled or not (tables or grid.is_full):  # A chart has crossing lines too.
            continue
        loose[:] = nearby
        _take(whole.parts, loose)
        place = blocks.index((tables or touched)[0]) if touched else _place_of(box, blocks, writer)
        blocks.insert(place, replace(tables[0], bbox=box, parts=whole.parts) if tables else whole)
        blocks[:] = [block for block in blocks if block not in touched]


def add_unruled_tables(blocks: list[Block], loose: list[Line], writer: ContentWriter) -> None:
    """Makes a table of each run of missed rows of figures, and gives every table a missed row of headings above it."""
    runs: list[list[list[Line]]] = []
    for row in rows_of(loose):
        numbers = [index for index, part in enumerate(row) if NUMBER.fullmatch(part.text)]
        if len(numbers) > 1:
            record = row[max(numbers[0] - 1, 0) : numbers[-1] + 1]
            if not runs or record[0].baseline - runs[-1][-1][0].baseline > 4 * record[0].size:
                runs.append([])
            runs[-1].append(record)
    for box in (bounds(part.bbox for record in run for part in record) for run in runs if len(run) > 2):
        box = _along_its_rule(box, loose, writer)
        table = Block("tabular", box, [part for part in loose if part.bbox.cover(box) > 0.5])
        if table.parts and writer.is_sound(table) and not writer.lacks_words(box):  # A chart has rows of numbers too.
            blocks.insert(_place_of(box, blocks, writer), table)
            _take(table.parts, loose)
    for table in (block for block in blocks if block.category == "tabular" and writer.is_sound(block)):
        box = table.bbox
        above = [
            part for part in loose if -1 < (box.y0 - part.bbox.y1) / part.size < 2.5 and gap_across(part.bbox, box) < 0
        ]
        if above and len(headings := rows_of(above)[-1]) > 1 and not headings[0].text.lower().startswith("tab"):
            table.add(headings)
            _take(headings, loose)


def _along_its_rule(box: Box, loose: Sequence[Line], writer: ContentWriter) -> Box:
    """Widens the box of a table's figures to the columns of words that the rule below it runs under too."""
    beside = [part for part in loose if box.y0 < part.baseline < box.y1 and gap_across(part.bbox, box) > 0]
    for part in sorted(beside, key=lambda part: gap_across(part.bbox, box)):
        x0, x1 = (part.bbox.x0, box.x0) if part.bbox.x0 < box.x0 else (box.x1, part.bbox.x1)
        if x0 < x1 and writer.rules.across(Box(x0, box.y1 - 1, x1, box.y1 + part.size)):
            box = box._replace(x0=min(box.x0, x0), x1=max(box.x1, x1))
    return box


def _take(parts: Sequence[Line], loose: list[Line]) -> None:
    taken = set(parts)
    loose[:] = [part for part in loose if part not in taken]


def add_paragraphs(blocks: list[Block], loose: Sequence[Line], writer: ContentWriter) -> None:
    given, missed = list(blocks), list[Block]()
    for new in paragraphs.from_loose(loose):
        if formula := _numbered_formula(new, given):
            blocks.insert(blocks.index(formula) + 1, replace(new, category="formula_number"))
        elif home := next((block for block in given if _belongs_to(new, block) and writer.is_sound(block)), None):
            home.add(new.parts)
            home.bbox |= new.bbox
        else:
            missed.append(new)
    if len(missed) > _MAX_PLACED or not any(block.decoded for block in given):
        blocks += missed
        blocks[:] = [blocks[region.id] for region in by_columns(_regions(blocks, writer))]
        return
    for new in missed:
        blocks.insert(_place_of(new.bbox, blocks, writer), new)


def _is_part_of(block: Block, lattice: Box) -> bool:
    holds_it = block.category in ("tabular", "graphic") and lattice.cover(block.bbox) > _MOST
    return holds_it or block.bbox.cover(lattice) > _MOST


def _numbered_formula(number: Block, blocks: Sequence[Block]) -> Block | None:
    """The formula that this is the number of. A long formula has its number on the line below."""
    if not FORMULA_NUMBER.fullmatch(number.text):
        return None
    box = number.bbox

    def distance(formula: Block) -> tuple[bool, bool, float]:
        is_above, is_at_right = formula.bbox.y1 < box.y0 + box.height / 2, formula.bbox.x0 > box.x0
        return is_above, is_at_right, gap_across(formula.bbox, box)

    formulas = [block for block in blocks if block.category == "formula"]
    level = [each for each in formulas if each.bbox.y0 < box.y1 and box.y0 < each.bbox.y1 + box.height]
    return min(level, key=distance, default=None)


def _belongs_to(new: Block, block: Block) -> bool:
    """Whether the missed lines are the block's marker, or its first or last lines."""
    is_near = max(new.bbox.y0 - block.bbox.y1, block.bbox.y0 - new.bbox.y1) < 3 * new.parts[0].size
    if not is_near or not block.parts or block.category in ("tabular", "graphic", "formula"):
        return False
    own, lines = new.lines, block.lines
    size, gap = own[0].size, lines[0].bbox.x0 - new.bbox.x1
    is_marker = len(new.words) == 1 and abs(own[0].baseline - lines[0].baseline) < 0.6 * size and 0 < gap < 3 * size
    return is_marker or paragraphs.runs_on(lines[-1], own[0]) or paragraphs.runs_on(own[-1], lines[0])


def _place_of(box: Box, blocks: Sequence[Block], writer: ContentWriter) -> int:
    return place_of(writer.page.in_fractions(box), [(each.category, each.bbox) for each in _regions(blocks, writer)])


def _regions(blocks: Sequence[Block], writer: ContentWriter) -> list[Region]:
    return [Region(index, block.category, writer.page.in_fractions(block.bbox)) for index, block in enumerate(blocks)]
