"""Makes a whole page of what an annotation tool saved. Whatever the person left alone is as it was exported."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from pagefork.formats import table
from pagefork.formats.edits import Edit
from pagefork.hierarchy.nesting import children_of
from pagefork.hierarchy.placing import place_of
from pagefork.hierarchy.tree import Hierarchy
from pagefork.page import BLOCKS, CONTAINERS, MAX_LEVEL, PARTS, WHOLE_PAGE, Box, Mark, Page, Region, bounds

IN_DOUBT = "the content of some blocks is in doubt"
_SAME_EDGE = 1e-4  # Tools round a box, and nobody moves one by less than this share of the page.
_NOTATIONS = ("tabular", "formula")  # Their content is HTML and LaTeX, and every other block's is text.


def corrected(edit: Edit) -> Page:
    """A page keeps the problems that it was exported with until somebody has checked or changed it."""
    if edit.page is edit.original:  # It is a task that nobody has annotated.
        return edit.page
    original = edit.original or replace(edit.page, regions=())
    before = {region.id: region for region in original.regions}
    regions = [*(_merged(region, before.get(region.id)) for region in edit.page.regions), *edit.hidden]
    hidden_numbers = {region.id: region.order + 1 for region in edit.hidden if region.order is not None}
    blocks = _ordered([r for r in regions if r.category in BLOCKS], {**edit.numbers, **hidden_numbers}, before)
    others = [region for region in regions if region.category not in BLOCKS]
    page = replace(original, regions=(*blocks, *others))
    doubtful = {*edit.page.doubtful_blocks, *(b.id for b in blocks if _is_stale(b, before.get(b.id)))}
    # Content that was in doubt and now is not has been confirmed, though it may be the same.
    is_confirmed = any(before[i].content for i in set(original.doubtful_blocks) - doubtful if i in before)
    is_same = _shown(page) == _shown(original)
    if edit.original:
        page = _with_tree(page, original, edit.hidden)
    if is_same and not (edit.is_checked or is_confirmed):
        return replace(page, doubtful_blocks=tuple(sorted({*original.doubtful_blocks, *doubtful})))
    problems = (IN_DOUBT,) if any(block.content and block.id in doubtful for block in blocks) else ()
    if any(block.content for block in blocks):  # Labels with no text at all are only boxes, and lack nothing.
        doubtful |= {block.id for block in blocks if block.content is None and block.category != "graphic"}
    return replace(page, problems=problems, has_sound_layout=bool(problems), doubtful_blocks=tuple(sorted(doubtful)))


def _shown(page: Page) -> dict[int, tuple[object, ...]]:
    return {r.id: (r.category, r.bbox, r.content, r.order, r.level, r.continues) for r in page.regions}


def _merged(drawn: Region, before: Region | None) -> Region:
    content, old = _plain(drawn.content), before or Region(drawn.id, drawn.category, drawn.bbox)
    if content == _plain(old.content):
        content = old.content
    elif drawn.category == "tabular" and any(rows := table.from_html(content or "")):
        content = table.to_html([cell._replace(text=cell.text.strip()) for cell in row] for row in rows)
    if drawn.category == "graphic":
        content = None
    level = drawn.level and min(max(drawn.level, 1), MAX_LEVEL)
    if drawn.category == "heading" != old.category:
        level = level or 1
    return replace(
        old,
        category=drawn.category,
        bbox=old.bbox if _is_same(drawn.bbox & WHOLE_PAGE, old.bbox & WHOLE_PAGE) else drawn.bbox,
        order=None,
        content=content,
        level=level if drawn.category == "heading" or (drawn.category, level) == (old.category, old.level) else None,
        continues=drawn.continues,
        marks=tuple(_moved(old.marks, old.content or "", content or "")),
        score=old.score if before else drawn.score,
    )


def _plain(text: str | None) -> str | None:
    return (text or "").replace("\r\n", "\n").strip() or None


def _is_same(one: Box, other: Box) -> bool:
    return all(abs(a - b) < _SAME_EDGE for a, b in zip(one, other, strict=True))


def _moved(marks: Sequence[Mark], old: str, new: str) -> Iterator[Mark]:
    """Each mark, from the first to the last of its characters that the new text still has."""
    if old == new or not marks:
        yield from marks
        return
    runs = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    places = {start + offset: to + offset for start, to, size in runs for offset in range(size)}
    for mark in marks:
        kept = [places[index] for index in range(mark.start, mark.end) if index in places]
        if 2 * len(kept) > mark.end - mark.start:
            yield replace(mark, start=kept[0], end=kept[-1] + 1)


def _is_stale(block: Region, before: Region | None) -> bool:
    """Whether the block's content is not in the notation of its category, as when text has become a table."""
    if not block.content:
        return False
    if before and before.content == block.content:
        return before.category != block.category and any(r.category in _NOTATIONS for r in (before, block))
    return block.category == "tabular" and not any(table.from_html(block.content))


def _ordered(blocks: Sequence[Region], numbers: Mapping[int, float], before: Mapping[int, Region]) -> list[Region]:
    """Blocks go by their numbers, and one with no number by its place on the page. With no numbers, they stay."""

    def rank(block: Region) -> tuple[float, int]:
        number, order = numbers[block.id], before[block.id].order if block.id in before else None
        # A block that is given another's number takes that place, and the other moves toward the place that it left.
        return number, -1 if order is None else (number > order + 1) - (number < order + 1)

    ordered = sorted((block for block in blocks if block.id in numbers), key=rank) if numbers else list(blocks)
    for block in (block for block in blocks if numbers and block.id not in numbers):
        ordered.insert(place_of(block.bbox, [(each.category, each.bbox) for each in ordered]), block)
    return [replace(block, order=order) for order, block in enumerate(ordered)]


def _with_tree(page: Page, original: Page, hidden: Sequence[Region]) -> Page:
    """Brings the containers and the parts of tables that the tool did not show into line with the blocks."""
    hidden_ids, before = {region.id for region in hidden}, {region.id: region for region in original.regions}
    children = children_of(region for region in page.regions if region.category in PARTS and region.id in hidden_ids)
    parts = [part for block in page.blocks for part in _parts(block, before.get(block.id), children[block.id])]
    rest = [region for region in page.regions if region.category not in PARTS or region.id not in hidden_ids]
    page, ids = replace(page, regions=(*rest, *parts)), {None, *(region.id for region in rest)}
    outlines = [[(block.id, block.category, block.level) for block in each.blocks] for each in (page, original)]
    if outlines[0] != outlines[1] or any(region.parent not in ids for region in rest):
        if all(region.parent is None for region in original.regions):
            return page
        given = (region for region in page.regions if region.category not in CONTAINERS or region.id not in hidden_ids)
        return Hierarchy().add(replace(page, regions=tuple(given)))
    if all(block.bbox == before[block.id].bbox for block in page.blocks):
        return page
    inside = children_of(page.regions)

    def refitted(region: Region) -> Region:
        if region.category not in CONTAINERS or region.id not in hidden_ids or not inside[region.id]:
            return region
        return replace(region, bbox=bounds(refitted(child).bbox for child in inside[region.id]))

    return replace(page, regions=tuple(map(refitted, page.regions)))


def _parts(block: Region, before: Region | None, parts: Sequence[Region]) -> Iterator[Region]:
    """A table's parts, with its cells' new text. It has none if its grid has changed, or its box has left them."""
    if not parts or not before or block.category != "tabular":
        return
    old, new = (table.to_places(table.from_html(each.content or "")) for each in (before, block))
    grids = [{place: (cell.rowspan, cell.colspan) for place, cell in cells.items()} for cells in (old, new)]
    is_outside = block.bbox != before.bbox and any(part.bbox.cover(block.bbox) < 0.5 for part in parts)
    for part in parts if grids[0] == grids[1] and not is_outside else ():
        place = (part.rows[0], part.columns[0]) if part.rows and part.columns else (-1, -1)
        is_retyped = part.category == "table_cell" and place in new and new[place].text != old[place].text
        yield replace(part, content=new[place].text, marks=()) if is_retyped else part
