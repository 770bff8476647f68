"""A table's grid comes from the source, and the words in each cell from the page."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from math import hypot

from rapidfuzz.distance import LCSseq, Levenshtein

from pagefork.formats.table import Cell, Rows, to_html
from pagefork.page import Box
from pagefork.weak_labels.formulas import nearness, printed_letters
from pagefork.weak_labels.ink import Glyph
from pagefork.weak_labels.prose import Prose, separator, split
from pagefork.weak_labels.source import REFERENCE, Table

_CITATION_LETTERS = 30

Place = tuple[int, int]  # a row of the source, and a cell in it


def table_html(glyphs: Sequence[Glyph], box: Box, tables: Sequence[Table], prose: Prose) -> str:
    printed, at = printed_letters(glyphs).lower(), prose.locate(box)
    table = max(tables, key=lambda table: _likeness(printed, table) + nearness(at, table.end) / 100, default=None)
    likeness = _likeness(printed, table) if table else 0
    if likeness < 0.9:
        prose.problems.append("a table disagrees with its source")
    if table is None or likeness < 0.7:
        lines = split(glyphs, lambda before, after: separator(before, after) == "\n")
        return to_html([Cell(prose.text(phrase)) for phrase in split(line, _wide_gap)] for line in lines)

    prose = replace(prose, locate=lambda _: table.end)  # SyncTeX does not follow a table that is scaled
    cells = _share_out(list(split(glyphs, separator)), table)
    if any(cell.text and (r, c) not in cells for r, row in enumerate(table.rows) for c, cell in enumerate(row)):
        prose.problems.append("a table disagrees with its source")
    rows = [
        [cell._replace(text=prose.text(cells.get((r, c), []))) for c, cell in enumerate(row)]
        for r, row in enumerate(table.rows)
    ]
    return to_html(_merge_rows([row for row in rows if len(row) > 1 or row[0].text]))


def _typed(table: Table) -> str:
    return "".join(cell.text for row in table.rows for cell in row)


def _likeness(printed: str, table: Table) -> float:
    """From 0 to 1. Each citation may print a name and a year that the source does not hold."""
    typed = _typed(table)
    cited = typed.count(REFERENCE)
    length = max(len(typed) - cited, len(printed) - _CITATION_LETTERS * cited, 1)
    return LCSseq.similarity(printed, typed) / length


def _wide_gap(before: Glyph, after: Glyph) -> bool:
    return after.start - before.end > 0.7 * after.size


def _share_out(words: list[Sequence[Glyph]], table: Table) -> dict[Place, list[Glyph]]:
    """TeX prints cells in the order typed, so an alignment of the two strings of letters says whose each word is."""
    places = [(r, c) for r, row in enumerate(table.rows) for c, cell in enumerate(row) for _ in cell.text]
    spelled = [printed_letters(word).lower() for word in words]
    word_at = [index for index, word in enumerate(spelled) for _ in word]
    votes: dict[int, Counter[Place]] = defaultdict(Counter)
    for edit in Levenshtein.opcodes("".join(spelled), _typed(table)):
        for source, target in zip(
            range(edit.src_start, edit.src_end), range(edit.dest_start, edit.dest_end), strict=False
        ):
            votes[word_at[source]][places[target]] += 1
    owners = {index: count.most_common(1)[0][0] for index, count in votes.items()}

    # A word with no letters, such as a dash or a tick, goes to the nearest cell that the order allows. Columns are
    # known by the words that were placed.
    columns = [[0, *accumulate(cell.colspan for cell in row)] for row in table.rows]
    extents: dict[int, list[float]] = defaultdict(list)
    baselines: dict[int, list[float]] = defaultdict(list)
    for index, (r, c) in owners.items():
        if table.rows[r][c].colspan == 1:
            extents[columns[r][c]] += [words[index][0].start, words[index][-1].end]
        if table.rows[r][c].rowspan == 1:
            baselines[r].append(words[index][0].baseline)
    every = [(r, c) for r, row in enumerate(table.rows) for c in range(len(row))]
    rank = {place: index for index, place in enumerate(every)}

    def distance(word: Sequence[Glyph], place: Place) -> float:
        r, c = place
        across = [x for column in range(columns[r][c], columns[r][c + 1]) for x in extents[column]]
        return hypot(_outside(word[0].start, across, word[0].size), 3 * _outside(word[0].baseline, baselines[r], 1))

    cells: dict[Place, list[Glyph]] = defaultdict(list)
    previous = every[0]
    for index, word in enumerate(words):
        if index not in owners:
            following = next((owners[later] for later in range(index, len(words)) if later in owners), every[-1])
            allowed = every[rank[previous] : rank[following] + 1] or [previous]
            owners[index] = min(allowed, key=lambda place: distance(word, place))
        previous = owners[index]
        cells[previous] += word
    return cells


def _outside(value: float, known: list[float], unknown: float) -> float:
    return max(min(known) - value, value - max(known), 0) if known else unknown


def _merge_rows(typed: list[list[Cell]]) -> Rows:
    """Removes the empty cells that LaTeX wants under a `\\multirow`, or over one with a negative count."""
    grid = {
        (r, column): cell
        for r, row in enumerate(typed)
        for column, cell in zip(accumulate((cell.colspan for cell in row), initial=0), row, strict=False)
    }
    for (r, column), cell in list(grid.items()):
        if cell.rowspan == 1 or (r, column) not in grid:
            continue
        step, covered = (1 if cell.rowspan > 0 else -1), [r]
        while len(covered) < abs(cell.rowspan):
            under = [(covered[-1] + step, c) for c in range(column, column + cell.colspan)]
            spare = [grid[place] for place in under if place in grid]
            if sum(c.colspan for c in spare) != cell.colspan or any(c.text or c.rowspan != 1 for c in spare):
                break
            for place in under:
                grid.pop(place, None)
            covered.append(covered[-1] + step)
        del grid[r, column]
        grid[min(covered), column] = cell._replace(rowspan=len(covered))
    rows: list[list[Cell]] = [[] for _ in typed]
    for (r, _), cell in sorted(grid.items()):
        rows[r].append(cell)
    return rows
