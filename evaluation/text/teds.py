"""TEDS: one minus the edit distance between two tables' trees, divided by the nodes of the larger tree.

A table's tree has only a root, rows and cells, so Zhang and Shasha's recurrence is computed a whole row of its matrix
at a time. A test checks it against APTED, the general algorithm, which takes seconds for a table.
"""

import numpy as np

from pagefork.evaluation.text.matching import distances
from pagefork.formats.table import Rows


def teds(truth: Rows, predicted: Rows, *, with_text: bool = True, counts_root: bool = False) -> float:
    """DP-Bench counts the table itself among the nodes, and OmniDocBench does not."""
    if not (truth and predicted):
        return float(not truth and not predicted)
    ours, theirs = ([cell for row in rows for cell in row] for rows in (truth, predicted))
    spans = [np.array([(cell.rowspan, cell.colspan) for cell in cells]).reshape(-1, 2) for cells in (ours, theirs)]
    rename = (spans[0][:, None] != spans[1][None]).any(axis=2).astype(float)
    if with_text:
        rename = np.maximum(rename, distances([cell.text for cell in ours], [cell.text for cell in theirs]))
    widths = [np.array([len(row) for row in rows]) for rows in (truth, predicted)]
    nodes = max(len(ours) + len(truth), len(theirs) + len(predicted)) + counts_root
    return 1 - _tree_distance(rename, *widths) / nodes


def _tree_distance(rename: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    """`ours` and `theirs` give the number of cells in each row. Nodes are in postorder, so a row follows its cells."""
    row_at = (theirs + 1).cumsum() - 1
    size = np.ones(row_at[-1] + 1, int)
    size[row_at] = theirs + 1
    is_cell = np.ones(len(size), bool)
    is_cell[row_at] = False
    before = np.arange(len(size)) + 1 - size  # How many nodes lie before each node's subtree.

    line = np.arange(len(size) + 1.0)  # The distance from our nodes so far to each prefix of theirs.
    for cells in np.split(rename, ours.cumsum()[:-1]):
        # Mapping one of our cells to a row of theirs also inserts that row's cells.
        above, mapped = line, size.astype(float)
        for costs in cells:
            mapped[is_cell] = costs
            line = next_line(line, line[before] + mapped)
        mapped[is_cell], mapped[row_at] = 1 + len(cells), _row_distances(cells, theirs)
        line = next_line(line, above[before] + mapped)
    return float(line[-1])


def _row_distances(cells: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The edit distance from one of our rows to each of theirs, as sequences of cells."""
    is_cell = np.arange(theirs.max()) < theirs[:, None]
    line, costs = np.tile(np.arange(theirs.max() + 1.0), (len(theirs), 1)), np.ones(is_cell.shape)
    for rename in cells:
        costs[is_cell] = rename
        line = next_line(line, line[:, :-1] + costs)
    return line[np.arange(len(theirs)), theirs]


def next_line(line: np.ndarray, by_mapping: np.ndarray) -> np.ndarray:
    """Extends the matrix by one of our nodes. It is deleted or mapped, and then any number of theirs are inserted."""
    best, steps = line + 1, np.arange(line.shape[-1])
    best[..., 1:] = np.minimum(best[..., 1:], by_mapping)
    return np.minimum.accumulate(best - steps, axis=-1) + steps
