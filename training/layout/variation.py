"""Changes a labelled page at random, in ways that real PDFs differ from the labelled ones and that keep its labels."""

from random import Random

from PIL import ImageDraw

from pagefork.page import FURNITURE, Page, Word, bounds
from pagefork.reading.render import Drawing


def varied(drawing: Drawing, truth: Page, chance: Random) -> Drawing:
    for share, change in (
        (0.4, _proven_furniture),
        (0.15, _unnamed_weights),
        (0.3, _picture_of_text),
        (0.12, _gaps),
        (0.08, _few_blocks),
    ):
        if chance.random() < share:
            drawing = drawing._replace(words=tuple(change(drawing, truth, chance)))
    return drawing


def _proven_furniture(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """Where other pages prove a line to be furniture, the layout model does not see it."""
    boxes = [block.bbox for block in truth.blocks if block.category in FURNITURE]
    return [word._replace(furniture="header") if any(map(word.is_in, boxes)) else word for word in drawing.words]


def _few_blocks(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A page may end early. This paints on the drawing's image."""
    body = [block for block in truth.blocks if block.category not in FURNITURE]
    kept = [block.bbox for block in body[: chance.randint(1, 4)]]
    bottom = max((box.y1 for box in kept), default=1) + 0.004
    if any(block.bbox.y0 < bottom < block.bbox.y1 for block in body):
        return list(drawing.words)
    ImageDraw.Draw(drawing.image).rectangle((0, min(bottom, 1) * drawing.image.height, *drawing.image.size), "white")
    return [word for word in drawing.words if word.bbox.y0 + word.bbox.y1 < 2 * bottom]


def _unnamed_weights(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A font's name may not say that it is bold."""
    return [word._replace(spans=tuple(span._replace(is_bold=False) for span in word.spans)) for word in drawing.words]


def _picture_of_text(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A block, a run of them, or all but the first may be only a picture."""
    blocks = [block for block in truth.blocks if block.category not in ("formula_number", *FURNITURE)]
    odds = [block.bbox.area**0.5 + 0.3 * (block.category == "formula") + 0.05 for block in blocks]
    first = chance.choices(range(len(blocks)), odds)[0] if blocks else 0
    (hidden,) = chance.choices([blocks[first : first + 1], blocks[first : first + 3], blocks[1:]], [6, 2, 1])
    return [word for word in drawing.words if not any(word.is_in(block.bbox) for block in hidden)]


def _gaps(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A few words of a line may be redacted, or left blank to fill in. This paints on the drawing's image."""
    words, pen, fill = list(drawing.words), ImageDraw.Draw(drawing.image), chance.choice(["black", "white", None])
    prose = [block.bbox for block in truth.blocks if block.category in ("text", "item")]
    for _ in range(chance.randint(1, 6) if words else 0):
        start = chance.randrange(1, len(words) + 1)
        run = words[start - 1 : start + chance.randint(1, 4)]
        if run[1:] and not any(word.ends_line for word in run) and any(map(run[0].is_in, prose)):
            x0, y0, x1, y1 = bounds(span.bbox for word in run[1:] for span in word.spans).scaled(*drawing.image.size)
            pen.rectangle((x0, y0, x1, y1 + 1), fill or "white")
            if not fill:
                pen.line((x0, y1 - 2, x1, y1 - 2), "black")
            del words[start : start + len(run) - 1]
    return words
