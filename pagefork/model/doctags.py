"""DocTags, granite-docling's own markup, as a tree.

    trunk   <doctag> <text><loc_60><loc_44><loc_240><loc_150></text> <formula>... </doctag>
    branch  <text><loc_60><loc_44><loc_240><loc_150>content</text>

A `<loc_N>` is several tokens of which only N says anything, so the trunk forces the rest, and the closing tag: a block
costs five steps and not twenty. A branch's opening ends at its last N, because the `>` after it may share a token with
the content.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pagefork.model.markup import Fork, Markup, Move, edges_from, from_grid, to_grid
from pagefork.model.spacing import spaced
from pagefork.model.tree import Tokens
from pagefork.page import MAX_LEVEL, Region

GRID = 500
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
_GROUPS = ("ordered_list", "unordered_list", "references", "form", "key_value_region")  # of blocks


class DocTags(Markup):
    """PaDoc's form, for a model that was trained on it: a branch sees the layout up to its block."""

    instruction = "Convert this page to docling."
    forces_tokens = True
    _far_corner_tokens = 5

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        self.trunk_opening = (self._ids["<doctag>"],)
        self._trunk_end = self._ids["</doctag>"]
        self.trunk_stops = frozenset({self._trunk_end, tokenizer.eos_token_id})
        self._openers = {self._ids[f"<{tag}>"]: tag for tag in _CATEGORIES}
        self._first_loc, self._next_loc = self._encode("<loc_"), self._encode("><loc_")
        self._edge_tokens = tuple(self._encode(str(edge))[0] for edge in range(GRID + 1))
        self._edges = {token: edge for edge, token in enumerate(self._edge_tokens)}
        tags = [f"</{tag}>" for tag in (*_GROUPS, "picture", "chart", "otsl")] + [f"<{tag}>" for tag in _GROUPS]
        self._between = self.trunk_stops | {*self._openers, *map(self._ids.__getitem__, tags), *self._encode("\n")}
        # A model may close a formula as a text. If that did not end the branch, it would go on with the next block.
        self._ends = self.trunk_stops | {self._ids["<caption>"], *(self._ids[f"</{tag}>"] for tag in _CATEGORIES)}

    def allowed(self, trunk: Sequence[int]) -> frozenset[int] | None:
        since, tag = self._last_tag(trunk)
        if tag and since < _BOX_TOKENS:
            return edges_from(self._edge_tokens, self._edges[trunk[-8]] if since > 8 else 0)
        # After its box, a picture or a form says in plain tokens what kind it is.
        return self._between if trunk[-1] in self._between or since == 0 else None

    def advance(self, trunk: Sequence[int]) -> Move:
        since, tag = self._last_tag(trunk)
        if not tag:
            return Move()  # between blocks: a list's own tags, or a picture's kind
        if since < _BOX_TOKENS:
            return Move(forced=self._next_loc if since else self._first_loc)
        edges = [self._edges.get(token, -1) for token in trunk[-13::4]]
        if min(edges) < 0:
            return Move()  # only a stream that runs free of the grammar has such a box
        region = Region(0, _CATEGORIES[tag], from_grid(edges, GRID), level=_HEADINGS.get(tag))
        if tag == "caption" and {self._ids["</otsl>"], self._ids["<nl>"]} & set(trunk[-since - 3 : -since]):
            region = replace(region, category="table_caption")
        forced = self._close(tag)
        if region.category == "graphic":
            return Move(Fork(region), forced)
        closing = self._ids[f"</{tag}>"]
        fork = Fork(region, len(trunk) + len(forced), tuple(trunk[-1 - since :]), self._ends, 2, closing=closing)
        return Move(self._place(fork), forced)

    def read(self, region: Region, branch: Tokens) -> Region:
        if region.category == "tabular":
            return replace(region, content=self._decode_table(branch))
        content = self.spell(branch).removeprefix(">")
        if region.category == "code":
            return replace(region, content=re.sub(r"^<_[^<>]*_>", "", content))  # without the name of its language
        return replace(region, content=content.strip())

    def _last_tag(self, trunk: Sequence[int]) -> tuple[int, str | None]:
        """How many tokens follow the last tag, and that tag if it opens a box which they are part of."""
        since = next((n for n in range(min(_BOX_TOKENS + 1, len(trunk))) if trunk[-1 - n] in self._names), -1)
        return since, None if since < 0 else self._openers.get(trunk[-1 - since])

    def _close(self, tag: str) -> Tokens:
        """What follows a box in the trunk."""
        return self._tags(f"></{tag}>\n")

    def _place(self, fork: Fork) -> Fork:
        return fork

    def _tags(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _tag(self, block: Region) -> str:
        if block.category == "heading":
            return f"section_header_level_{min(block.level or 1, MAX_LEVEL)}"
        if block.category == "page_number":
            return "page_header" if block.bbox.y0 < 0.5 else "page_footer"
        return _TAGS.get(block.category, "text")

    def _layout(self, block: Region) -> Tokens:
        box = "".join(f"<loc_{edge}>" for edge in to_grid(block.bbox, GRID))
        return (self._ids[f"<{self._tag(block)}>"], *self._encode(box[:-1]))

    def _content(self, block: Region) -> Tokens:
        if block.category == "tabular":
            body = self._encode(">") + self._encode_body(block)
        else:
            content = "<_unknown_>" * (block.category == "code") + (block.content or "")  # its language comes first
            body = self._encode(">" + (spaced(content) if block.category == "formula" else content))
        return (*body, self._ids[f"</{self._tag(block)}>"])
