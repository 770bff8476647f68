"""The compact markup: five tokens a block in the trunk, and one token to open a branch.

trunk   <|text|> <|120|> <|88|> <|480|> <|301|> <|formula|> ... <|im_end|>
branch  <|branch|> [<|level_2|>] [<|continues|>] content <|im_end|>
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from pagefork.formats import otsl
from pagefork.model.markup import Fork, Markup, Move, edges_from, from_grid, to_grid
from pagefork.model.tree import Tokens
from pagefork.page import BLOCKS, MAX_LEVEL, Region

GRID = 1000
_BRANCH, _CONTINUES = "<|branch|>", "<|continues|>"
_CATEGORIES = {category: f"<|{category}|>" for category in BLOCKS}
_LEVELS = {level: f"<|level_{level}|>" for level in range(1, MAX_LEVEL + 1)}
_EDGES = {edge: f"<|{edge}|>" for edge in range(GRID)}
_TOKENS = (_BRANCH, _CONTINUES, *otsl.TAGS, *_CATEGORIES.values(), *_LEVELS.values(), *_EDGES.values())


class Compact(Markup):
    instruction = "Parse this page."
    _far_corner_tokens = 2

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        self._trunk_end = tokenizer.eos_token_id
        self.trunk_stops = frozenset({self._trunk_end})
        self._categories = {self._ids[name]: category for category, name in _CATEGORIES.items()}
        self._levels = {self._ids[name]: level for level, name in _LEVELS.items()}
        self._edges = {self._ids[name]: edge for edge, name in _EDGES.items()}
        self._edge_tokens, self._starts = tuple(self._edges), self.trunk_stops | set(self._categories)

    def allowed(self, trunk: Sequence[int]) -> frozenset[int]:
        place = len(trunk) % 5
        return edges_from(self._edge_tokens, self._edges[trunk[-2]] if place > 2 else 0) if place else self._starts

    def advance(self, trunk: Sequence[int]) -> Move:
        return Move() if len(trunk) % 5 else Move(self._fork(trunk))

    def _fork(self, trunk: Sequence[int]) -> Fork:
        region = Region(0, self._categories[trunk[-5]], from_grid([self._edges[token] for token in trunk[-4:]], GRID))
        opening = () if region.category == "graphic" else (self._ids[_BRANCH],)
        return Fork(region, len(trunk), opening, self.trunk_stops)

    def read(self, region: Region, branch: Tokens) -> Region:
        level = next((self._levels[token] for token in branch[:1] if token in self._levels), None)
        content = self._decode_table(branch) if region.category == "tabular" else self.spell(branch)
        return replace(region, content=content, level=level, continues=self._ids[_CONTINUES] in branch[:2])

    def _layout(self, block: Region) -> Tokens:
        names = (_CATEGORIES[block.category], *(_EDGES[edge] for edge in to_grid(block.bbox, GRID)))
        return tuple(self._ids[name] for name in names)

    def _content(self, block: Region) -> Tokens:
        names = ([_LEVELS[min(block.level, MAX_LEVEL)]] if block.level else []) + [_CONTINUES] * block.continues
        return (*(self._ids[name] for name in names), *self._encode_body(block), self._trunk_end)


class SequentialCompact(Compact):
    """The baseline: each block's content follows its box, and `<|branch|>` ends it."""

    writes_trees, writes_sequences = False, True

    def advance(self, trunk: Sequence[int]) -> Move:
        if len(trunk) < 5 or trunk[-5] not in self._categories or not self._edges.keys() >= set(trunk[-4:]):
            return Move()
        closing = self._ids[_BRANCH]
        return Move(self._fork(trunk)._replace(stops=self.trunk_stops | {closing}, closing=closing))

    def _inline(self, block: Region) -> Tokens:
        return () if block.category == "graphic" else (*self._content(block)[:-1], self._ids[_BRANCH])


@torch.no_grad()
def add_tokens(model: Any, tokenizer: Any) -> None:
    """Gives a model the markup's tokens, each starting near what the model already knows by that name.

    A coordinate is its digits, weighed by place, since Qwen writes boxes as digits from 0 to 1000.
    """
    known = tokenizer.get_added_vocab()
    new = [name for name in _TOKENS if name not in known]
    spellings = {name: name.strip("<|>").replace("_", " ") for name in new}
    pieces = {
        name: [tokenizer.encode(part, add_special_tokens=False)[0] for part in text.zfill(3)]
        if text.isdigit()
        else tokenizer.encode(text, add_special_tokens=False)
        for name, text in spellings.items()
    }
    tokenizer.add_tokens(new, special_tokens=True)
    if len(tokenizer) > model.get_input_embeddings().num_embeddings:  # resizing to fit would drop the spare rows
        model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=128, mean_resizing=False)
    for weight in {model.get_input_embeddings().weight, model.get_output_embeddings().weight}:
        for name, tokens in pieces.items():
            shares = torch.tensor([4.0, 2.0, 1.0]) if spellings[name].isdigit() else torch.ones(len(tokens))
            # The noise lets the output tell a new token from the one that it is made of.
            noise = 0.5 * weight[tokens].std() * torch.randn_like(weight[0])
            weight[tokenizer.convert_tokens_to_ids(name)] = shares / shares.sum() @ weight[tokens] + noise
