"""DocTags for a model that has seen few trees or none, kept as close as can be to what granite-docling already writes.

    <picture>box<caption>box</caption></picture>
    <otsl>box cells<caption>box</caption></otsl>
    <unordered_list><list_item>box</list_item> ... </unordered_list>

A short run cannot teach it another grammar. It only unsettles the one that the model has.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pagefork.model.doctags import DocTags
from pagefork.model.markup import Fork
from pagefork.model.tree import Tokens
from pagefork.page import CAPTIONS, Region

_HOLDERS = ("otsl", "picture", "chart")  # of a caption
_STAND_IN = "<ched>A<nl><fcel>1<nl>"  # after an empty table, the model writes that table again and again
_NUMBERED = re.compile(r".{0,12}(\d|\b[IVXL]+\b|表)|tab", re.IGNORECASE)  # as a table's caption begins


class BlindDocTags(DocTags):
    """Each branch forks right after `<doctag>`, as if its block were the first on the page, since the trunk's empty
    elements would mislead it. The model still writes sequences, which the scheduler falls back on."""

    writes_sequences = True

    def _place(self, fork: Fork) -> Fork:
        return fork._replace(visible=len(self.trunk_opening), rejoin=self._encode("\n"))

    def _close(self, tag: str) -> Tokens:
        return self._tags(">" + _STAND_IN * (tag == "otsl") + _closing(tag))

    def _inline(self, block: Region) -> Tokens:
        return self._content(block)[:-1] + self._tags(_closing(self._tag(block)))

    def _outline(self, blocks: Sequence[Region]) -> Iterator[Region | int]:
        for tag, run in groupby(_with_captions(blocks), lambda unit: self._tag(unit[0])):
            yield from self._tags("<unordered_list>" * (tag == "list_item"))
            for unit in run:
                yield from unit
                yield from self._tags(f"</{tag}>\n" if tag in _HOLDERS else "\n" * (tag == "caption"))
            yield from self._tags("</unordered_list>\n" * (tag == "list_item"))


class ZeroShotDocTags(BlindDocTags):
    """For granite-docling as it was published, or trained on sequences. Its trunk needs help past tables."""

    def read(self, region: Region, branch: Tokens) -> Region:
        """The trunk is made to find a caption for each table. Where there is none, it takes the next paragraph."""
        region = super().read(region, branch)
        is_prose = region.category == "table_caption" and not _NUMBERED.match(region.content or "")
        return replace(region, category="text") if is_prose else region

    def _close(self, tag: str) -> Tokens:
        if tag == "otsl":  # left to itself, it takes the caption for another table
            return self._tags(f">{_STAND_IN}</otsl>\n<caption><loc_")
        return () if tag in _HOLDERS else self._tags(f"></{tag}>\n")


def _closing(tag: str) -> str:
    """As much as is certain: a caption may follow in a holder, and a holder may end after a caption."""
    return "" if tag in _HOLDERS else f"</{tag}>" + "\n" * (tag != "caption")


def _with_captions(blocks: Sequence[Region]) -> list[tuple[Region, ...]]:
    """Each block alone, or a table or a picture and then its caption, even one that is printed above it."""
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
