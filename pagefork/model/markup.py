"""A markup is how a model spells a page: it turns regions into a token tree, and tokens back into regions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pagefork.formats import otsl, table
from pagefork.model.tree import Branch, Tokens, TokenTree
from pagefork.page import Box, Region


class Fork(NamedTuple):
    """A block whose box is complete, and how its branch begins."""

    region: Region  # with no content yet
    visible: int = 0  # how many of the trunk's tokens the branch sees, after the prompt
    opening: Tokens = ()  # empty for a block that has no branch
    stops: frozenset[int] = frozenset()
    min_tokens: int = 0  # before a stop is allowed
    # A branch that is blind to the layout may write the block before it again. These tokens, if any, let it start
    # over from the end of that block's branch.
    rejoin: Tokens = ()
    closing: int = 0  # the stop that belongs to this block


class Move(NamedTuple):
    """What follows from the trunk's newest token."""

    fork: Fork | None = None
    forced: Tokens = ()  # tokens that must come next, so the model need not be asked


class Markup(ABC):
    instruction: str
    trunk_opening: Tokens = ()
    trunk_stops: frozenset[int]
    forces_tokens = False  # whether `advance` ever does, so that the trunk must be asked for a token at a time
    writes_trees = True
    writes_sequences = False  # whether the model can write content straight after each box

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._ids: dict[str, int] = tokenizer.get_added_vocab()
        # Qwen's `<think>` and `<tool_call>` are added and not special. A page that prints one is encoded as that token.
        self._names = {token: added.content for token, added in tokenizer.added_tokens_decoder.items() if added.special}

    def tree(self, prompt: Tokens, blocks: Sequence[Region]) -> TokenTree:
        """What the model is taught to write. It is made with `advance`, so training and serving cannot disagree."""
        trunk, branches, given = list(self.trunk_opening), [], set[int]()
        for block in self._outline(blocks):
            if isinstance(block, int):
                trunk.append(block)
                continue
            start, layout = len(trunk), self._layout(block)
            while (written := len(trunk) - start) < len(layout):
                trunk.append(layout[written])
                fork, forced = self.advance(trunk)
                given.update(len(prompt) + len(trunk) + offset for offset in range(len(forced)))
                trunk += forced
            if fork and fork.opening:
                branch = TokenTree(fork.opening + self._content(block), len(fork.opening))
                branches.append(Branch(len(prompt) + fork.visible, branch))
        tokens = (*prompt, *trunk, self._trunk_end)
        return TokenTree(tokens, len(prompt) + len(self.trunk_opening), tuple(branches), given=frozenset(given))

    def fork_after(self, trunk: Tokens, block: Region) -> tuple[Fork, Tokens]:
        """As if the model had gone on with this block: its fork, and the trunk that it forks from."""
        trunk += self._layout(block)
        fork, forced = self.advance(trunk)
        assert fork
        return fork, trunk + forced

    def trunk_to_corner(self, blocks: Sequence[Region], box: Box) -> Tokens:
        """The trunk of these blocks and then of a text that begins where `box` does. The model says where it ends."""
        trunk = self.trunk_opening
        if self.writes_sequences:  # such a model keeps its way better with the words
            trunk = self.as_sequence((), blocks).tokens[:-1]
        else:
            for block in blocks:
                _, trunk = self.fork_after(trunk, block)
        return trunk + self._layout(Region(0, "text", box))[: -self._far_corner_tokens]

    def sequence(self, blocks: Sequence[Region]) -> Tokens:
        """For a model that `writes_sequences`: a page up to the end of these blocks' content, for it to go on with."""
        whole = self.as_sequence((), blocks)
        return whole.tokens[: whole.inline[-1].stop]

    def as_sequence(self, prompt: Tokens, blocks: Sequence[Region]) -> TokenTree:
        """What the sequential baseline is taught to write: a tree with no branch."""
        tokens, inline = [*prompt, *self.trunk_opening], []
        for block in self._outline(blocks):
            if isinstance(block, int):
                tokens.append(block)
                continue
            tokens += self._layout(block)
            start = len(tokens)
            tokens += self._inline(block)
            inline.append(range(start, len(tokens)))
        return TokenTree((*tokens, self._trunk_end), len(prompt) + len(self.trunk_opening), inline=tuple(inline))

    def spell(self, tokens: Sequence[int]) -> str:
        """The text, without the markup's own tokens."""
        plain = [token for token in tokens if token not in self._names]
        return self._tokenizer.decode(plain, clean_up_tokenization_spaces=False)

    @abstractmethod
    def allowed(self, trunk: Sequence[int]) -> frozenset[int] | None:
        """The grammar: the tokens that may come next, or None for any."""

    @abstractmethod
    def advance(self, trunk: Sequence[int]) -> Move:
        """`trunk` is all that follows the prompt, up to the token that the model just wrote."""

    @abstractmethod
    def read(self, region: Region, branch: Tokens) -> Region:
        """The block with its content. `branch` is without its opening and its stop token."""

    @abstractmethod
    def _layout(self, block: Region) -> Tokens:
        """A block in the trunk, up to the token that completes its box."""

    @abstractmethod
    def _content(self, block: Region) -> Tokens:
        """A branch after its opening, with its stop token."""

    def _outline(self, blocks: Sequence[Region]) -> Iterable[Region | int]:
        """The blocks in the order that the model writes them, and any tokens that it writes between them."""
        return blocks

    def _inline(self, block: Region) -> Tokens:
        """What follows a block's box in a sequence."""
        raise NotImplementedError

    _trunk_end: int
    _far_corner_tokens: int  # at the end of a layout, from the one for its right edge on

    def _encode(self, text: str) -> Tokens:
        """A page that prints the name of a special token gets ordinary ones."""
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    def _encode_body(self, block: Region) -> Tokens:
        if block.category != "tabular":
            return self._encode(block.content or "")
        slots = otsl.to_otsl(table.from_html(block.content or ""))
        return tuple(token for tag, text in slots for token in (self._ids[tag], *self._encode(text)))

    def _decode_table(self, tokens: Sequence[int]) -> str:
        return table.to_html(otsl.from_otsl(self._slots(tokens)))

    def _slots(self, tokens: Sequence[int]) -> Iterator[otsl.Slot]:
        tags = [index for index, token in enumerate(tokens) if token in self._names]
        for start, end in zip(tags, [*tags[1:], len(tokens)], strict=False):
            yield self._names[tokens[start]], self.spell(tokens[start + 1 : end])


@lru_cache(2048)
def edges_from(edges: Tokens, least: int) -> frozenset[int]:
    """A box ends no earlier than it begins."""
    return frozenset(edges[least:])


def to_grid(box: Box, cells: int) -> list[int]:
    return [min(max(round(edge * cells), 0), cells - 1) for edge in box]


def from_grid(edges: Collection[int], cells: int) -> Box:
    x0, y0, x1, y1 = (min(edge / cells, 1) for edge in edges)
    return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
