"""Changes a labelled page at random, in ways that real PDFs differ from the labelled ones and that keep its labels."""

from random import Random

from PIL import Image, ImageDraw, ImageOps

from pagefork.page import FURNITURE, Box, Page, Word, bounds
from pagefork.reading.render import Drawing


def varied(drawing: Drawing, truth: Page, chance: Random) -> Drawing:
    """Some changes paint on the drawing's image."""
    shares = {
        _proven_furniture: 0.4,
        _unnamed_weights: 0.15,
        _gaps: 0.12,
        _frame: 0.1,
        _few_blocks: 0.16,
        _picture_of_text: 0.3,
        _dark_paper: 0.03,
    }
    for change, share in shares.items():
        if chance.random() < share and truth.blocks:
            drawing = drawing._replace(words=tuple(change(drawing, truth, chance)))
    return drawing


def _proven_furniture(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """Where other pages prove a line to be furniture, the layout model does not see it."""
    boxes = [block.bbox for block in truth.blocks if block.category in FURNITURE]
    return [word._replace(furniture="header") if any(map(word.is_in, boxes)) else word for word in drawing.words]


def _few_blocks(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A page may have only a block or two, and a line alone is then no heading."""
    blocks = truth.blocks
    starts = [index for index, block in enumerate(blocks) if block.category in ("text", "tabular", "item")]
    if not starts:
        return list(drawing.words)
    first = chance.choices(starts, [1 / (1 + place) for place in range(len(starts))])[0]
    kept, whole = [block.bbox for block in blocks[first : first + chance.choice([1, 1, 2, 3])]], drawing.image.copy()
    drawing.image.paste("white", (0, 0, *whole.size))
    for box in kept:
        drawing.image.paste(whole.crop(place := _in_pixels(box, whole, 3)), place)
    return [word for word in drawing.words if any(map(word.is_in, kept))]


def _frame(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A paragraph may be in a frame."""
    if (block := chance.choice(truth.blocks)).category == "text":
        place = _in_pixels(block.bbox, drawing.image, chance.randint(5, 14))
        ImageDraw.Draw(drawing.image).rectangle(place, outline="black", width=chance.randint(1, 3))
    return list(drawing.words)


def _dark_paper(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    drawing.image.paste(ImageOps.invert(drawing.image))
    return list(drawing.words)


def _unnamed_weights(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A font's name may not say that it is bold."""
    return [word._replace(spans=tuple(span._replace(is_bold=False) for span in word.spans)) for word in drawing.words]


def _picture_of_text(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A block, a run of them, or all but the first may be only a picture."""
    blocks = [block for block in truth.blocks if block.category not in ("formula_number", *FURNITURE)]
    odds = [block.bbox.area**0.5 + 0.3 * (block.category == "formula") + 0.05 for block in blocks]
    first = chance.choices(range(len(blocks)), odds)[0] if blocks else 0
    (hidden,) = chance.choices([blocks[first : first + 1], blocks[first : first + 3], blocks[1:]], [6, 2, 1])
    for block in hidden if chance.random() < 0.35 else ():  # Such a picture may have a ground of its own.
        dark, light = (tuple(chance.randint(*shades) for _ in range(3)) for shades in ((0, 110), (170, 255)))
        crop = drawing.image.crop(place := _in_pixels(block.bbox, drawing.image, chance.randint(2, 8))).convert("L")
        print_colour, ground = chance.sample([dark, light], 2)
        drawing.image.paste(ImageOps.colorize(crop, print_colour, ground), place)
    return [word for word in drawing.words if not any(word.is_in(block.bbox) for block in hidden)]


def _gaps(drawing: Drawing, truth: Page, chance: Random) -> list[Word]:
    """A few words of a line may be redacted, or left blank to fill in."""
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


def _in_pixels(box: Box, image: Image.Image, margin_px: int) -> tuple[int, int, int, int]:
    x0, y0, x1, y1 = map(round, box.scaled(*image.size))
    left, top = max(x0 - margin_px, 0), max(y0 - margin_px, 0)
    return left, top, min(x1 + margin_px, image.width), min(y1 + margin_px, image.height)
