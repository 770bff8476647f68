"""The compact grammar: five added tokens for each block in the trunk, and one to open a branch.

trunk     <|text|> <|120|> <|88|> <|480|> <|301|> <|formula|> ... <|im_end|>
branch    <|branch|> [<|level_2|>] [<|continues|>] content <|im_end|>
sequence  <|text|> <|120|> <|88|> <|480|> <|301|> content <|branch|> <|formula|> ... <|im_end|>
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pagefork.formats import otsl
from pagefork.formats.spelling import spelled_block
from pagefork.model.markups.grammar import Fork, Grammar, Move, Vocabulary, edges_from, from_grid, to_grid
from pagefork.model.tree import Tokens
from pagefork.page import BLOCKS, MAX_LEVEL, Region

_GRID = 1000  # Coordinates run from 0 to one less than this.
_BRANCH, _CONTINUES = "<|branch|>", "<|continues|>"
_CATEGORIES = {category: f"<|{category}|>" for category in BLOCKS}
_LEVELS = {level: f"<|level_{level}|>" for level in range(1, MAX_LEVEL + 1)}
_EDGES = {edge: f"<|{edge}|>" for edge in range(_GRID)}
_TOKENS = (_BRANCH, _CONTINUES, *otsl.TAGS, *_CATEGORIES.values(), *_LEVELS.values(), *_EDGES.values())

VOCABULARY = Vocabulary("compact", _TOKENS, can_be_added=True)


class Compact(Grammar):
    instruction = "Parse this page."
    far_corner_tokens = 2

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        self.trunk_end = tokenizer.eos_token_id
        self.trunk_stops = frozenset({self.trunk_end})
        self._categories = {self._ids[name]: category for category, name in _CATEGORIES.items()}
        self._levels = {self._ids[name]: level for level, name in _LEVELS.items()}
        self._edges = {self._ids[name]: edge for edge, name in _EDGES.items()}
        self._edge_tokens = tuple(self._edges)
        self._between_blocks = self.trunk_stops | set(self._categories)

    def allowed(self, trunk: Sequence[int]) -> frozenset[int]:
        place = len(trunk) % 5
        if place == 0:
            return self._between_blocks
        least = self._edges[trunk[-2]] if place > 2 else 0
        return edges_from(self._edge_tokens, least)

    def advance(self, trunk: Sequence[int]) -> Move:
        ends_a_box = len(trunk) >= 5 and trunk[-5] in self._categories and self._edges.keys() >= set(trunk[-4:])
        if not ends_a_box:
            return Move()
        region = Region(0, self._categories[trunk[-5]], from_grid([self._edges[token] for token in trunk[-4:]], _GRID))
        opening = () if region.category == "graphic" else (self._ids[_BRANCH],)
        return Move(Fork(region, len(trunk), opening, self.trunk_stops, closing=self._ids[_BRANCH]))

    def read(self, region: Region, branch: Tokens) -> Region:
        level = self._levels.get(branch[0]) if branch else None
        content = self._decode_table(branch) if region.category == "tabular" else self.spell(branch)
        return replace(region, content=content, level=level, continues=self._ids[_CONTINUES] in branch[:2])

    def layout_tokens(self, block: Region) -> Tokens:
        names = (_CATEGORIES[block.category], *(_EDGES[edge] for edge in to_grid(block.bbox, _GRID)))
        return tuple(self._ids[name] for name in names)

    def branch_tokens(self, block: Region) -> Tokens:
        return (*self._content(block), self.trunk_end)

    def inline_tokens(self, block: Region) -> Tokens:
        if block.category == "graphic":
            return ()
        return (*self._content(block), self._ids[_BRANCH])

    def _content(self, block: Region) -> Tokens:
        flags = []
        if block.level:
            flags.append(self._ids[_LEVELS[min(block.level, MAX_LEVEL)]])
        if block.continues:
            flags.append(self._ids[_CONTINUES])
        return (*flags, *self._encode_body(spelled_block(block)))
