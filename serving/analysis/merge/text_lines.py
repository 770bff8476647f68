"""Puts a block's phrases into lines, with each fraction, script and large bracket on the line that it was typed in."""

from collections.abc import Sequence

from pagefork.layout.phrases import Line, as_lines, rows_of
from pagefork.reading.big_signs import is_big_sign

_SMALLER = 0.87


def text_lines(parts: Sequence[Line]) -> list[Line]:
    """`parts` are in the PDF's order. A piece with no baseline of the text's goes with a phrase next to it there."""
    size = max(parts, key=lambda part: len(part.text)).size if parts else 0
    is_anchor = [
        any(s.bbox.height > _SMALLER * size and not is_big_sign(s) and s.text != "√" for s in part.spans)
        for part in parts
    ]
    if all(is_anchor) or not any(is_anchor):
        return as_lines(parts)
    rows = rows_of(part for part, is_so in zip(parts, is_anchor, strict=True) if is_so)
    row_of, place_of = {part: row for row in rows for part in row}, {part: place for place, part in enumerate(parts)}
    earlier, others, waiting = list[Line](), list[Line](), list[Line]()
    for part in (*parts, None):
        if part and part not in row_of:
            waiting.append(part)
            continue
        neighbours = [*earlier, *([part] if part else [])]
        for piece in waiting:
            nearest = min(neighbours, key=lambda each: abs(each.baseline - piece.baseline - 0.1 * size))
            is_near = abs(nearest.baseline - piece.baseline) < 0.95 * size
            (row_of[nearest] if is_near else others).append(piece)
            row_of[nearest].sort(key=place_of.__getitem__)
        earlier, waiting = [part] if part else [], []
    lines = [Line(tuple(word for part in row for word in part.words)) for row in rows]
    return sorted([*lines, *as_lines(others)], key=lambda line: line.baseline)
