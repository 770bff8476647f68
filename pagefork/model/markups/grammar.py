"""A grammar is how a model spells a page: the tokens for a block's box, and those for its content.

It says nothing of what a branch may see. `forking.py` does, and `markup.py` puts the two together.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from pagefork.formats import otsl, table
from pagefork.model.tree import Tokens
from pagefork.page import Box, Region


class Vocabulary(NamedTuple):
    """The special tokens that a grammar needs in the model's tokenizer."""

    name: str
    tokens: tuple[str, ...]
    can_be_added: bool  # Whether training adds them to a model that lacks them.

    def is_in(self, folder: Path) -> bool:
        """Whether the tokenizer in this model's folder has them all."""
        if not (folder / "tokenizer.json").is_file():
            return False
        added = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
        return set(self.tokens) <= {token["content"] for token in added}


class Fork(NamedTuple):
    """A block whose box is complete, and how its branch begins and ends."""

    region: Region  # It has no content yet.
    visible: int = 0  # How many of the trunk's tokens the branch sees, after the prompt.
    opening: Tokens = ()  # The branch's first tokens, which are forced. A block with none, a graphic, has no branch.
    stops: frozenset[int] = frozenset()  # Any of these tokens ends the branch.
    min_tokens: int = 0  # The branch may not stop before it has written this many.
    closing: int = 0  # The token that ends this block's content when the page is written as one sequence.


class Move(NamedTuple):
    """What follows from the trunk's newest token."""

    fork: Fork | None = None  # Set if the token completes a box.
    forced: Tokens = ()  # Tokens that must come next, so that the model need not be asked for them.


class Grammar(ABC):
    instruction: str  # The text of the prompt.
    trunk_opening: Tokens = ()  # Forced at the start of every page.
    trunk_end: int  # The token that the model is taught to end a page with.
    trunk_stops: frozenset[int]  # Any of these tokens ends a page.
    forces_tokens = False  # Whether `advance` ever forces any. If so, the trunk is decoded one token to a request.
    far_corner_tokens: int  # How many of `layout_tokens`, at the end, give the box's bottom right corner.
    separator: Tokens = ()  # What stands between two blocks of a sequence.
    caption_opening: Tokens = ()  # What, forced after a table in the trunk, makes the model write a caption's box.

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._ids: dict[str, int] = tokenizer.get_added_vocab()
        # Only special tokens are markup. Some added tokens, such as Qwen's `<think>`, are text that a page may print.
        self._names = {token: added.content for token, added in tokenizer.added_tokens_decoder.items() if added.special}

    @abstractmethod
    def allowed(self, trunk: Sequence[int]) -> frozenset[int] | None:
        """The tokens that may come next in the trunk, or None if any may."""

    @abstractmethod
    def advance(self, trunk: Sequence[int]) -> Move:
        """`trunk` is all that follows the prompt, up to the token that the model has just written."""

    @abstractmethod
    def read(self, region: Region, branch: Tokens) -> Region:
        """The block with its content. `branch` has neither its opening nor its stop token."""

    @abstractmethod
    def layout_tokens(self, block: Region) -> Tokens:
        """A block in the trunk, up to the token that completes its box."""

    @abstractmethod
    def branch_tokens(self, block: Region) -> Tokens:
        """A block's branch after its opening, with its stop token."""

    @abstractmethod
    def inline_tokens(self, block: Region) -> Tokens:
        """What follows a block's box when the page is written as one sequence."""

    def outline(self, blocks: Sequence[Region]) -> Iterable[Region | int]:
        """The blocks in the order in which the model writes them, and any tokens that it writes between them."""
        return blocks

    def spell(self, tokens: Sequence[int]) -> str:
        """The text of the tokens, without any special ones."""
        plain = [token for token in tokens if token not in self._names]
        return self._tokenizer.decode(plain, clean_up_tokenization_spaces=False)

    def cells_in_last_row(self, tokens: Sequence[int]) -> int:
        """How many cells a table's branch has opened since its last row ended."""
        row = takewhile(lambda token: self._names.get(token) != otsl.NEWLINE, reversed(tokens))
        return sum(token in self._names for token in row)

    def _encode(self, text: str) -> Tokens:
        """Encodes a page's text. If it prints the name of a special token, that becomes ordinary tokens."""
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    def _encode_body(self, block: Region) -> Tokens:
        if block.category != "tabular":
            return self._encode(block.content or "")
        slots = otsl.to_otsl(table.from_html(block.content or ""), has_headers=otsl.COLUMN_HEADER in self._ids)
        return tuple(token for tag, text in slots for token in (self._ids[tag], *self._encode(text)))

    def _decode_table(self, tokens: Sequence[int]) -> str:
        return table.to_html(otsl.from_otsl(self._slots(tokens)))

    def _slots(self, tokens: Sequence[int]) -> Iterator[otsl.Slot]:
        tags = [index for index, token in enumerate(tokens) if token in self._names]
        for start, end in zip(tags, [*tags[1:], len(tokens)], strict=False):
            yield self._names[tokens[start]], self.spell(tokens[start + 1 : end])


@lru_cache(2048)
def edges_from(edges: Tokens, least: int) -> frozenset[int]:
    """The tokens of the coordinates from `least` on, since a box may not end before it begins."""
    return frozenset(edges[least:])


def to_grid(box: Box, cells: int) -> list[int]:
    return [min(max(round(edge * cells), 0), cells - 1) for edge in box]


def from_grid(edges: Collection[int], cells: int) -> Box:
    x0, y0, x1, y1 = (min(edge / cells, 1) for edge in edges)
    return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
