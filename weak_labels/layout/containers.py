"""Finds the containers that hold each block, from the steps that enclose it and from the headings before it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pagefork.page import FURNITURE, MAX_LEVEL, Region
from pagefork.weak_labels.compiling.marks import Marks, Step
from pagefork.weak_labels.layout.blocks import Block
from pagefork.weak_labels.layout.owners import first

_CAPTIONS = {"figure_caption": "figure", "table_caption": "table"}
_HOLDERS = ("float", "box", "tabular", "cell", "code")
_OUTSIDE_SECTIONS = {"title", "author", "affiliation", "date", "keywords", *FURNITURE}


class _Container(NamedTuple):
    category: str
    step: Step
    part: int = 0  # A float with several captions has a part for each, and a display with several numbers too.


class Outline:
    """Follows one document through its pages, because sections, lists and bibliographies run over them."""

    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        depths = [step.detail for steps in marks.children.values() for step in steps if step.kind == "heading"]
        # Parts and chapters each push the sections a level down, in a document that has them.
        self._above = sorted({-1, 0} & set(map(int, depths)))
        self._sections: list[tuple[int, _Container]] = []
        self._begun: set[_Container] = set()
        self._false_lists: set[Step] = set()
        self._previous = ""

    def level(self, block: Block) -> int | None:
        if block.category != "heading":
            return None
        if block.owner.kind != "heading":
            return 1
        depth = int(block.owner.detail)
        return min(sum(other <= depth for other in self._above) + max(depth, 0), MAX_LEVEL)

    def nest(self, blocks: Sequence[Block], regions: list[Region]) -> list[Region]:
        """Returns the regions with their parents set, and then the containers.

        `regions` begins with one for each block.
        """
        floats = _floats(blocks)
        nested, ids = list(regions), dict[_Container, int]()
        for index, block in enumerate(blocks):
            parent, region = None, regions[index]
            for container in (*self._sections_of(block), *self._inner(block, floats)):
                if container not in ids:
                    ids[container] = len(nested)
                    nested.append(
                        Region(
                            len(nested),
                            container.category,
                            region.bbox,
                            parent=parent,
                            source=region.source,
                            continues=container in self._begun,
                        )
                    )
                parent = ids[container]
                nested[parent] = replace(nested[parent], bbox=nested[parent].bbox | region.bbox)
            nested[index] = replace(region, parent=parent)
        self._begun |= ids.keys()
        return nested

    def _sections_of(self, block: Block) -> list[_Container]:
        """The sections that hold the block. Floats, footnotes and front matter are in none."""
        if block.category in _OUTSIDE_SECTIONS or first(block.mark, "float", "footnote", "margin", "abstract"):
            return []
        if level := self.level(block):
            self._sections = [(above, section) for above, section in self._sections if above < level]
            self._sections.append((level, _Container("section", block.owner)))
        elif block.category == "reference" and self._previous != "heading":
            bibliography = first(block.mark, "bibliography")
            if (
                bibliography
                and self._previous != "reference"
                and _Container("bibliography", bibliography) not in self._begun
            ):
                self._sections = []  # The bibliography has no heading, and is not part of the last section.
        self._previous = block.category
        return [section for _, section in self._sections]

    def _inner(self, block: Block, floats: dict[tuple[Block, Step], _Container]) -> Iterator[_Container]:
        bibliography, abstract = first(block.mark, "bibliography"), first(block.mark, "abstract")
        if block.category in _OUTSIDE_SECTIONS:
            return
        for step in block.mark:
            if (block, step) in floats:
                yield floats[block, step]
            elif step.kind == "tabular" and _Container("table", step) in self._begun:
                yield _Container("table", step)  # It is a long table, whose caption was on an earlier page.
            elif step == abstract:
                # There is one abstract, even if the class sets it in several pieces.
                yield _Container("abstract", Step("abstract", "", 0))
            elif step == bibliography and block.category != "heading":
                yield _Container(step.kind, step)
            elif step.kind == "contents" and block.category == "item":
                yield _Container("list", step)
            elif step.kind == "formula":
                yield _Container("equation", step, block.line)
            elif (
                step.kind == "list"
                and not (bibliography or first(block.mark, "notes"))
                and self._has_items(step, block)
            ):
                yield _Container("list", step)

    def _has_items(self, list_: Step, block: Block) -> bool:
        """Whether it is a real list. LaTeX also uses lists to indent quotations, abstracts and listings."""
        items = sum(child.kind == "item" for child in self._marks.children[list_.serial])
        is_real = block.category == "item" or block.owner.kind != "item"
        if not is_real and items == 1 and block.mark[-2] == list_:
            self._false_lists.add(list_)
        return is_real and items > 0 and list_ not in self._false_lists


def _floats(blocks: Sequence[Block]) -> dict[tuple[Block, Step], _Container]:
    """The figure or table that each block is in, keyed by the block and the step that encloses it.

    A caption belongs to the smallest box or float that also holds something for it to describe.
    """
    _pair_lone_captions(blocks)
    held: dict[Step, list[Block]] = defaultdict(list)
    owners = {block.owner for block in blocks}
    for block in blocks:
        for step in block.mark:
            if step.kind in _HOLDERS and (step.kind != "tabular" or step in owners):
                held[step].append(block)
    captions: dict[Step, list[Block]] = defaultdict(list)
    for block in blocks:
        holders = (s for s in reversed(block.mark) if any(other.category not in _CAPTIONS for other in held.get(s, ())))
        if block.category in _CAPTIONS:
            holder = next(holders, None) or first(block.mark, "float") or block.owner
            captions[holder].append(block)
            held.setdefault(holder, [block])

    found = {}
    for step, inside in held.items():
        own = captions.get(step, [])
        has_strays = any(captions.keys().isdisjoint(block.mark) and block.category != "text" for block in inside)
        if not own and not (step.kind == "float" and has_strays):
            continue
        main = [block for block in own if block.glyphs[0].char != "("] or own[-1:]
        category = "table" if "table" in step.detail else "figure"
        opens, part = bool(main) and inside[0] is main[0], 0
        for block in inside:  # If there are several captions, either each one opens its part or each one closes it.
            if opens and block in main[1:]:
                part += 1
            found[block, step] = _Container(_CAPTIONS[main[part].category] if main else category, step, part)
            if not opens and block in main[:-1]:
                part += 1
    return found


def _pair_lone_captions(blocks: Sequence[Block]) -> None:
    """Puts a caption that is in no float, such as a listing's, in one with the block just before or after it."""
    shared = {
        step for block in blocks if block.category not in _CAPTIONS for step in block.mark if step.kind in _HOLDERS
    }
    for index, caption in enumerate(blocks):
        if caption.category in _CAPTIONS and shared.isdisjoint(caption.mark) and not first(caption.mark, "float"):
            wanted = ("tabular",) if caption.category == "table_caption" else ("graphic", "code")
            for other in (*blocks[max(index - 1, 0) : index], *blocks[index + 1 : index + 2]):
                if other.category in wanted and not first(other.mark, "float"):
                    box = Step("float", "", caption.owner.serial)
                    caption.mark, other.mark = (box, *caption.mark), (box, *other.mark)
                    break
