"""Turns a labelled page of a PDF into the network's features and targets."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pagefork.formats.table import from_html, to_places
from pagefork.layout.analysis import Analysis
from pagefork.layout.features import Features, features
from pagefork.layout.graph import Graph
from pagefork.layout.network import CATEGORIES
from pagefork.layout.phrases import rows_of
from pagefork.layout.pictures import Picture, find_pictures
from pagefork.page import Box, Page, Region
from pagefork.reading.render import Drawing
from pagefork.training.layout.variation import varied

UNKNOWN = -1  # A target that the labels do not give.
_BY_ROWS = 0.2  # The share of pages whose phrases are listed row by row, as some programs write them.
_PICTURE_WEIGHT = 2  # Pictures are few, and one of text that is taken for a graphic loses all its words.


class Example(NamedTuple):
    features: Features
    categories_N: np.ndarray
    flags_NF: np.ndarray
    links_NKL: np.ndarray
    weights_N: np.ndarray  # A table has many nodes and a heading one, so those of a large block count for less.


def example_of(truth: Page, drawing: Drawing, chance: random.Random | None = None) -> Example | None:
    """With `chance`, the page is varied first. None for a page with no horizontal words."""
    blocks, (image, _, words) = truth.blocks, varied(drawing, truth, chance) if chance else drawing
    page = Analysis.of(replace(truth, regions=()), image, words)
    if page.is_scan or not page.phrases or not blocks:
        return None
    phrases = page.phrases
    if chance and chance.random() < _BY_ROWS:
        phrases = [phrase for row in rows_of(phrases) for phrase in row]
    graph = Graph.of(phrases, find_pictures(page))
    boxes_N4, count = graph.boxes_N4 / np.tile(page.size, 2), len(phrases)
    block_N = _owners(boxes_N4, blocks)
    categories_N = np.array([*(CATEGORIES.index(block.category) for block in blocks), UNKNOWN])[block_N]
    unworded = [
        index for index, block in enumerate(blocks) if block.category == "graphic" or index not in block_N[:count]
    ]
    for index, picture in enumerate(graph.pictures, count):
        block_N[index] = owner = _block_shown(picture, page.in_fractions(picture.bbox), blocks, unworded)
        categories_N[index] = CATEGORIES.index("decoration" if owner == UNKNOWN else blocks[owner].category)

    cells = [region for region in truth.regions if region.rows and region.columns and region.content]
    doubtful = [block.bbox for block in blocks if block.id in truth.doubtful_blocks and block.category == "tabular"]
    cells = [cell for cell in cells if not any(cell.bbox.cover(table) > 0.5 for table in doubtful)]
    cell_N = _owners(boxes_N4, cells)
    cell_N[count:] = UNKNOWN
    spans_N22 = np.array([*((cell.rows, cell.columns) for cell in cells), ((0, 0), (0, 0))])[cell_N]
    headers = _header_cells(blocks)
    is_header_N = np.array([*((cell.parent, *_start(cell)) in headers for cell in cells), False])[cell_N]
    flags_NF = np.column_stack([spans_N22[..., 0] != spans_N22[..., 1], is_header_N])

    others_NK = graph.neighbours_NK
    same_block_NK = (block_N[others_NK] == block_N[:, None]) & (block_N[:, None] >= 0)
    own, theirs = spans_N22[:, None], spans_N22[others_NK]
    in_line_NK2 = (own[..., 0] <= theirs[..., 1]) & (theirs[..., 0] <= own[..., 1])
    links_NKL = np.dstack([same_block_NK, cell_N[others_NK] == cell_N[:, None], in_line_NK2]).astype(np.int8)
    links_NKL[~(same_block_NK & (cell_N[others_NK] >= 0) & (cell_N[:, None] >= 0)), 1:] = UNKNOWN
    links_NKL[~graph.has_edge_NK | (categories_N[others_NK] < 0) | (categories_N[:, None] < 0)] = UNKNOWN
    weights_N = np.where(block_N >= 0, np.bincount(block_N + 1)[block_N + 1], 1) ** -0.5
    weights_N[count:] = _PICTURE_WEIGHT
    found = features(page, graph)
    return Example(
        found._replace(nodes_NF=found.nodes_NF.astype(np.float16), edges_NKE=found.edges_NKE.astype(np.float16)),
        categories_N,
        np.where(cell_N[:, None] >= 0, flags_NF, UNKNOWN).astype(np.int8),
        links_NKL,
        weights_N.astype(np.float32),
    )


def _block_shown(picture: Picture, box: Box, blocks: Sequence[Region], unworded: Sequence[int]) -> int:
    """The index of the graphic that a picture is part of, or of the largest block that it is a picture of."""

    def is_shown(block: Region) -> bool:
        if block.category == "graphic":  # A frame around a small graphic and much text is still only a frame.
            return box.cover(block.bbox) > 1 / 3 or (block.bbox.cover(box) > 0.5 and picture.has_print)
        return picture.has_print and max(box.cover(block.bbox), block.bbox.cover(box)) > 0.5

    shown = [index for index in unworded if is_shown(blocks[index])]
    return max(shown, key=lambda index: (box & blocks[index].bbox).area, default=UNKNOWN)


def _owners(boxes_N4: np.ndarray, regions: Sequence[Region]) -> np.ndarray:
    """The index of the region that holds most of each box. An em box is higher than its ink, so a third is enough."""
    regions_R4 = np.array([Box(0, 0, 0, 0), *(region.bbox for region in regions)])
    near, far = (
        np.maximum(boxes_N4[:, None, :2], regions_R4[:, :2]),
        np.minimum(boxes_N4[:, None, 2:], regions_R4[:, 2:]),
    )
    shared_NR, areas_R = (far - near).clip(0).prod(axis=2), (regions_R4[:, 2:] - regions_R4[:, :2]).prod(axis=1)
    covers_NR = shared_NR / (boxes_N4[:, 2:] - boxes_N4[:, :2]).prod(axis=1, keepdims=True).clip(1e-9)
    is_only_ink = (shared_NR > 0.9 * areas_R) & (np.count_nonzero(shared_NR, axis=1, keepdims=True) == 1)
    is_small = (boxes_N4[:, 3:] - boxes_N4[:, 1:2]) < 0.03  # Such as a dash, which is all that its cell holds.
    merit_NR = np.where((covers_NR > 1 / 3) | (is_only_ink & is_small), covers_NR.round(1) + 1 - areas_R / 100, 0)
    return merit_NR.argmax(axis=1) - 1


def _start(cell: Region) -> tuple[int, int]:
    return (cell.rows or (0,))[0], (cell.columns or (0,))[0]


def _header_cells(blocks: Sequence[Region]) -> set[tuple[int, int, int]]:
    """The table's id, the row and the column of each."""
    tables = {block.id: to_places(from_html(block.content or "")) for block in blocks if block.category == "tabular"}
    return {(table, *place) for table, cells in tables.items() for place, cell in cells.items() if cell.is_header}
