"""The DocTags grammar, which granite-docling was published with.

    trunk   <doctag> <text><loc_60><loc_44><loc_240><loc_150></text> <formula>... </doctag>
    branch  <text><loc_60><loc_44><loc_240><loc_150>content</text>

A `<loc_N>` is several tokens, of which only N is the model's choice. The trunk forces the others and the closing tag,
so a block costs five steps and not twenty. A branch's opening ends at its last N, because the `>` after it may share a
token with the content.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from pagefork.formats.spelling import spelled_block
from pagefork.model.markups.grammar import Fork, Grammar, Move, Vocabulary, edges_from, from_grid, to_grid
from pagefork.model.markups.respelling import completed, respelled
from pagefork.model.tree import Tokens
from pagefork.page import CAPTIONS, MAX_LEVEL, Region

VOCABULARY = Vocabulary("DocTags", ("<doctag>", "<otsl>", "<text>", "<section_header_level_1>"), can_be_added=False)
IMAGE_PX = 2048  # The longer side of the pages that published DocTags models read.

_GRID = 500  # Coordinates run from 0 to this.
_HEADINGS = {f"section_header_level_{level}": level for level in range(1, MAX_LEVEL + 1)}
_CATEGORIES = {
    "title": "title", "text": "text", "paragraph": "text", "list_item": "item", "formula": "formula", "code": "code",
    "otsl": "tabular", "picture": "graphic", "chart": "graphic", "caption": "figure_caption", "footnote": "footnote",
    "page_header": "header", "page_footer": "footer", "checkbox_selected": "text", "checkbox_unselected": "text",
    **dict.fromkeys(_HEADINGS, "heading"),
}  # fmt: skip
_TAGS = {category: tag for tag, category in reversed(_CATEGORIES.items())}
_TAGS |= {"table_caption": "caption", "reference": "list_item"}
_BOX_TOKENS = 16
_GROUPS = ("ordered_list", "unordered_list", "references", "form", "key_value_region")  # These hold other blocks.
_HOLDERS = ("otsl", "picture", "chart")  # These may hold a caption.
_STAND_IN_CELLS = "<ched>A<nl><fcel>1<nl>"  # After an empty table, the model would write that table again and again.


class Dialect(NamedTuple):
    """How closely the trunk keeps to the DocTags that the published model writes, which nests elements like this:

    <picture>box<caption>box</caption></picture>
    <otsl>box cells<caption>box</caption></otsl>
    <unordered_list><list_item>box</list_item> ... </unordered_list>
    """

    nests: bool
    after_box: Mapping[str, str]  # What the trunk forces after a box, for the tags that it does not simply close.


# Every block is an element of its own. Only a long training run can teach the model that.
FLAT = Dialect(nests=False, after_box={})
# For a short training run, which would only unsettle the nesting that the model knows. A table or a picture stays open
# for its caption, and the model chooses what follows a caption.
NESTED = Dialect(True, {"otsl": f">{_STAND_IN_CELLS}", "picture": ">", "chart": ">", "caption": "></caption>"})
# For a model that has seen no trees. After a picture's box it goes on by itself, with the picture's kind.
UNTRAINED = Dialect(True, {"otsl": f">{_STAND_IN_CELLS}", "picture": "", "chart": ""})


class DocTags(Grammar):
    instruction = "Convert this page to docling."
    forces_tokens = True
    far_corner_tokens = 5

    def __init__(self, tokenizer: Any, dialect: Dialect) -> None:
        super().__init__(tokenizer)
        self._dialect = dialect
        self.trunk_opening = (self._ids["<doctag>"],)
        self.trunk_end = self._ids["</doctag>"]
        self.trunk_stops = frozenset({self.trunk_end, tokenizer.eos_token_id})
        self.separator = self._encode("\n")
        self.caption_opening = self._encode_tags("</otsl>\n<caption><loc_")
        self._openers = {self._ids[f"<{tag}>"]: tag for tag in _CATEGORIES}
        self._first_loc, self._next_loc = self._encode("<loc_"), self._encode("><loc_")
        self._edge_tokens = tuple(self._encode(str(edge))[0] for edge in range(_GRID + 1))
        self._edges = {token: edge for edge, token in enumerate(self._edge_tokens)}
        tags = [f"</{tag}>" for tag in (*_GROUPS, *_HOLDERS)] + [f"<{tag}>" for tag in _GROUPS]
        self._between_blocks = self.trunk_stops | {*self._openers, *(self._ids[tag] for tag in tags), *self.separator}
        # Any closing tag ends a branch. A model may close a formula as a text, and would then write the next block.
        closing_tags = {self._ids[f"</{tag}>"] for tag in _CATEGORIES}
        self._branch_stops = self.trunk_stops | closing_tags | {self._ids["<caption>"]}

    def allowed(self, trunk: Sequence[int]) -> frozenset[int] | None:
        since, tag = self._last_tag(trunk)
        if tag and since < _BOX_TOKENS:
            return edges_from(self._edge_tokens, self._edges[trunk[-8]] if since > 8 else 0)
        if trunk[-1] in self._between_blocks or since == 0:
            return self._between_blocks
        return None  # After its box, a picture or a form says in ordinary tokens what kind it is.

    def advance(self, trunk: Sequence[int]) -> Move:
        since, tag = self._last_tag(trunk)
        if not tag:
            return Move()  # The token is between blocks, such as a list's own tag or a picture's kind.
        if since < _BOX_TOKENS:
            return Move(forced=self._next_loc if since else self._first_loc)
        edges = [self._edges.get(token, -1) for token in trunk[-13::4]]
        if min(edges) < 0:
            return Move()  # The box is malformed. That can happen in a sequence, where nothing is constrained.
        region = Region(0, _CATEGORIES[tag], from_grid(edges, _GRID), level=_HEADINGS.get(tag))
        if tag == "caption" and {self._ids["</otsl>"], self._ids["<nl>"]} & set(trunk[-since - 3 : -since]):
            region = replace(region, category="table_caption")
        forced = self._encode_tags(self._dialect.after_box.get(tag, f"></{tag}>\n"))
        if region.category == "graphic":
            return Move(Fork(region), forced)
        opening, closing = tuple(trunk[-1 - since :]), self._ids[f"</{tag}>"]
        fork = Fork(region, len(trunk) + len(forced), opening, self._branch_stops, min_tokens=2, closing=closing)
        return Move(fork, forced)

    def read(self, region: Region, branch: Tokens) -> Region:
        if region.category == "tabular":
            return replace(region, content=self._decode_table(branch))
        content = self.spell(branch).removeprefix(">")
        if region.category == "code":  # Code begins with the name of its language, as in `<_Python_>`.
            return replace(region, content=re.sub(r"^<_[^<>]*_>", "", content))
        if region.category == "formula":
            return replace(region, content=completed(content.strip()))
        return replace(region, content=content.strip())

    def layout_tokens(self, block: Region) -> Tokens:
        box = "".join(f"<loc_{edge}>" for edge in to_grid(block.bbox, _GRID))
        return (self._ids[f"<{_tag(block)}>"], *self._encode(box[:-1]))

    def branch_tokens(self, block: Region) -> Tokens:
        return (*self._content(block), self._ids[f"</{_tag(block)}>"])

    def inline_tokens(self, block: Region) -> Tokens:
        """A table or a picture stays open for its caption. `outline` closes it."""
        tag = _tag(block)
        if tag in _HOLDERS:
            return self._content(block)
        return self._content(block) + self._encode_tags("</caption>" if tag == "caption" else f"</{tag}>\n")

    def outline(self, blocks: Sequence[Region]) -> Iterable[Region | int]:
        return self._nested(blocks) if self._dialect.nests else blocks

    def _nested(self, blocks: Sequence[Region]) -> Iterator[Region | int]:
        for tag, run in groupby(_with_captions(blocks), lambda unit: _tag(unit[0])):
            if tag == "list_item":
                yield from self._encode_tags("<unordered_list>")
            for unit in run:
                yield from unit
                if tag in _HOLDERS:
                    yield from self._encode_tags(f"</{tag}>\n")
                elif tag == "caption":
                    yield from self._encode_tags("\n")
            if tag == "list_item":
                yield from self._encode_tags("</unordered_list>\n")

    def _content(self, block: Region) -> Tokens:
        """Begins with the `>` that ends the block's box."""
        block = spelled_block(block)
        if block.category == "tabular":
            return self._encode(">") + self._encode_body(block)
        content = block.content or ""
        if block.category == "code":
            content = "<_unknown_>" + content
        elif block.category == "formula":
            content = respelled(content)
        return self._encode(">" + content)

    def _last_tag(self, trunk: Sequence[int]) -> tuple[int, str | None]:
        """How many tokens follow the last special token, and its tag if they are part of the box that it opens."""
        for since in range(min(_BOX_TOKENS + 1, len(trunk))):
            if trunk[-1 - since] in self._names:
                return since, self._openers.get(trunk[-1 - since])
        return -1, None

    def _encode_tags(self, text: str) -> Tokens:
        """Unlike `_encode`, this turns the name of a special token into that token."""
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))


def _tag(block: Region) -> str:
    if block.category == "heading":
        return f"section_header_level_{min(block.level or 1, MAX_LEVEL)}"
    if block.category == "page_number":
        return "page_header" if block.bbox.y0 < 0.5 else "page_footer"
    return _TAGS.get(block.category, "text")


def _with_captions(blocks: Sequence[Region]) -> list[tuple[Region, ...]]:
    """Pairs each table or picture with its caption, which comes second even if it is printed above."""
    units: list[tuple[Region, ...]] = []
    for block in blocks:
        last = units[-1][0] if units and len(units[-1]) == 1 and units[-1][0].parent == block.parent else None
        if last and CAPTIONS.get(last.category) == block.category:
            units[-1] = last, block
        elif last and CAPTIONS.get(block.category) == last.category:
            units[-1] = block, last
        else:
            units.append((block,))
    return units
