"""Completes the model's layout from the text layer: adds the blocks that it missed, and drops those it gave twice."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagefork.formats.paragraphs import PROSE
from pagefork.page import FURNITURE, Box, Region
from pagefork.serving.categories import FORMULA_NUMBER
from pagefork.serving.placing import place_of
from pagefork.serving.text_layer import paragraphs
from pagefork.serving.text_layer.content import ContentWriter
from pagefork.serving.text_layer.drafts import Draft
from pagefork.serving.text_layer.lines import Line, bounds, gap_across
from pagefork.serving.text_layer.roles import Roles
from pagefork.serving.text_layer.tables import Grid

_SPLIT = {*PROSE, "heading", "title", "footnote"}  # The blocks that may turn out to be several.
_PAGE = re.compile(r"\d{1,4}|[ivxlc]{1,7}")


def completed(drafts: list[Draft], loose: list[Line], writer: ContentWriter, size: tuple[float, float]) -> list[Draft]:
    """The page's blocks in reading order."""
    loose = [part for part in loose if 2 * sum(map(writer.trust.is_garbled, part.words)) <= len(part.words)]
    # The layer's own lines make better blocks than the ink's.
    guessed = [
        draft
        for draft in drafts
        if draft.decoded and draft.decoded.is_from_ink and draft.category == "text" and writer.is_sound(draft)
    ]
    loose += [part for draft in guessed for part in draft.parts]
    drafts = [draft for draft in drafts if draft not in guessed]
    drafts = [draft for draft in drafts if draft.parts or draft.category == "graphic" or writer.lacks_words(draft.bbox)]
    _add_ruled_tables(drafts, loose, writer)
    for draft in list(drafts):
        if draft.category == "graphic" and _is_prose(draft, writer):
            drafts.remove(draft)
            loose += draft.parts
    for new in paragraphs.from_loose(loose):
        _place(new, drafts, writer)
    drafts = [piece for draft in _rejoined(drafts, writer) for piece in _pieces(draft, writer)]
    roles = Roles(drafts, size[1])
    for draft, category in [(draft, roles.category(draft)) for draft in drafts if writer.is_sound(draft)]:
        draft.category = category
    return sorted(drafts, key=lambda draft: _rank(draft, size[1]))


def _rank(draft: Draft, height: float) -> int:
    """Headers come first, and a page's footnotes and then its footers last, so that they break up no column."""
    if draft.category in FURNITURE:
        return 0 if draft.bbox.y0 < height / 2 else 3
    return 2 if draft.category == "footnote" and draft.bbox.y0 > 0.55 * height else 1


def _add_ruled_tables(drafts: list[Draft], loose: list[Line], writer: ContentWriter) -> None:
    """Makes each lattice of rules that is full of words one table, whatever the model took its parts for."""
    for box in writer.rules.lattices():
        touched = [
            draft
            for draft in drafts
            if draft.bbox.cover(box) > 0.6 or (draft.category in ("tabular", "graphic") and box.cover(draft.bbox) > 0.6)
        ]
        parts = [
            part
            for parts in (loose, *(draft.parts for draft in touched))
            for part in parts
            if part.bbox.cover(box) > 0.5
        ]
        words = [word for part in parts for word in part.words]
        if len(parts) < 4 or not all(map(writer.trust.is_trusted, words)) or writer.lacks_words(box):
            continue
        grid = Grid(words, writer.rules)
        cells = [cell for row in grid.cells(lambda lines: "x") for cell in row]
        tables = [draft for draft in touched if draft.category == "tabular"]
        is_full = (
            sum(bool(cell.text) for cell in cells) > 0.6 * len(cells)
            and len(cells) > 0.6 * grid.shape[0] * grid.shape[1]
        )
        if not grid.is_ruled or not (tables or is_full) or any(table.bbox.cover(box) < 0.6 for table in tables):
            continue
        whole = Draft("tabular", box, parts, tables[0].decoded if tables else None)
        loose[:] = [part for part in loose if part not in parts]
        for draft in touched:
            loose += [part for part in draft.parts if part not in parts]
        if touched:
            drafts[drafts.index((tables or touched)[0])] = whole
            drafts[:] = [draft for draft in drafts if draft not in touched]
        else:
            drafts.insert(_place_of(whole.bbox, drafts, writer), whole)


def _is_prose(graphic: Draft, writer: ContentWriter) -> bool:
    """Whether the model took text for a picture, as it may in a frame or on a tinted panel."""
    in_sentences = sum(len(part.words) for part in graphic.parts if len(part.words) > 3)
    return in_sentences > max(0.6 * len(graphic.words), 7) and not writer.lacks_words(graphic.bbox)


def _place(new: Draft, drafts: list[Draft], writer: ContentWriter) -> None:
    """Adds missed lines to the block that they belong to, or else as a block of their own."""
    first, last = new.lines[0], new.lines[-1]
    if FORMULA_NUMBER.fullmatch(new.text):
        level = [
            draft
            for draft in drafts
            if draft.category == "formula" and draft.bbox.y0 < new.bbox.y1 and new.bbox.y0 < draft.bbox.y1 + first.size
        ]
        if formula := min(
            level,
            key=lambda draft: (
                draft.bbox.y1 < first.baseline - 2,
                draft.bbox.x0 > new.bbox.x0,
                gap_across(draft.bbox, new.bbox),
            ),
            default=None,
        ):
            drafts.insert(drafts.index(formula) + 1, replace(new, category="formula_number"))
            return
    for draft in drafts:
        if draft.category in ("tabular", "graphic", "formula") or not draft.parts or not draft.decoded:
            continue
        lines = draft.lines
        is_beside = (
            len(new.parts) == 1
            and len(first.words) == 1
            and abs(first.baseline - lines[0].baseline) < 0.6 * first.size
            and 0 < lines[0].bbox.x0 - first.bbox.x1 < 3 * first.size
        )
        if (is_beside or _runs_on(lines[-1], first) or _runs_on(last, lines[0])) and writer.is_sound(draft):
            draft.parts += new.parts
            draft.bbox |= new.bbox
            return
    drafts.insert(_place_of(new.bbox, drafts, writer), new)


def _rejoined(drafts: Sequence[Draft], writer: ContentWriter) -> list[Draft]:
    """Joins the lines of a paragraph or a heading that the model gave a box each."""
    joined: list[Draft] = []
    for draft in drafts:
        last = joined[-1] if joined else None
        if last and all(each.category in ("text", "heading") and writer.is_sound(each) for each in (last, draft)):
            above, line = last.lines[-1], draft.lines[0]
            is_one_heading = "heading" in (last.category, draft.category) and above.main.font == line.main.font
            is_close = paragraphs.is_under(line, above) and line.baseline - above.baseline < 1.6 * line.size
            if is_close and (
                _runs_on(above, line)
                or (is_one_heading and len(last.parts) == len(draft.parts) == 1 and not line.text[0].isdigit())
            ):
                joined[-1] = replace(last, bbox=last.bbox | draft.bbox, parts=last.parts + draft.parts, is_piece=True)
                continue
        joined.append(draft)
    return joined


def _runs_on(above: Line, line: Line) -> bool:
    return paragraphs.is_under(line, above) and line.text[0].islower() and not line.has_marker


def _place_of(box: Box, drafts: Sequence[Draft], writer: ContentWriter) -> int:
    return place_of(
        writer.in_fractions(box), [Region(0, draft.category, writer.in_fractions(draft.bbox)) for draft in drafts]
    )


def _pieces(draft: Draft, writer: ContentWriter) -> list[Draft]:
    if draft.category == "formula":
        return _without_numbers(draft)
    if draft.decoded and not writer.is_sound(draft):
        return [draft]
    if draft.category == "tabular" and _is_contents(draft):
        return [replace(draft, category="text", bbox=line.bbox, parts=[line], is_piece=True) for line in draft.lines]
    return paragraphs.split(draft) if draft.category in _SPLIT else [draft]


def _without_numbers(formula: Draft) -> list[Draft]:
    """The formula, and then each equation's number that its box took in."""
    numbers = [part for part in formula.parts if FORMULA_NUMBER.fullmatch(part.text)]
    rest = [part for part in formula.parts if part not in numbers]
    if not rest:
        return [formula]
    box = bounds(part.bbox for part in rest)
    numbers = [part for part in numbers if gap_across(part.bbox, box) > 0]
    if not numbers:
        return [formula]
    own = replace(
        formula,
        parts=[part for part in formula.parts if part not in numbers],
        bbox=formula.bbox._replace(x0=box.x0, x1=box.x1),
    )
    return [own, *(Draft("formula_number", part.bbox, [part]) for part in numbers)]


def _is_contents(table: Draft) -> bool:
    """Whether a table is a table of contents, whose lines end in rising page numbers. That is a list to its readers."""
    lines = table.lines
    ends = [line.words[-1].text.lstrip(".") for line in lines]
    pages = [int(end) for end in ends if end.isdecimal() and len(end) < 5]
    has_pages = sum(bool(_PAGE.fullmatch(end)) for end in ends) > 0.6 * len(lines) and _PAGE.fullmatch(
        "".join(ends[:2][-1:])
    )
    has_titles = 2 * sum(
        any(map(str.isalpha, "".join(word.text for word in line.words[-2:-1])))
        or ".." in line.text
        or ". ." in line.text
        for line in lines
    ) > len(lines)
    return bool(
        has_pages
        and has_titles
        and len(pages) > 3
        and pages == sorted(pages)
        and pages[-1] - pages[0] < 1500
        and pages[0] < 1500
    )
