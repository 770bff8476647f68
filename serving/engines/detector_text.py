"""Turns the words of a PDF's text layer into the plain content of a block that the detector found."""

import re
import unicodedata
from collections.abc import Sequence
from functools import reduce

from pagefork.formats import table
from pagefork.formats.paragraphs import join
from pagefork.page import Box, Region, Word
from pagefork.reading.ink import Ink


def usable_text(box: Box, words: Sequence[Word], ink: Ink) -> str | None:
    """The text layer's lines in a box. None if they lack Unicode, or cover little of the box's ink."""
    inside = [word for word in words if word.is_in(box)]
    text = "".join(word.text + ("\n" if word.ends_line else " ") for word in inside).strip()
    unknown = sum(
        char == "\ufffd" or unicodedata.category(char) in ("Co", "Cn", "Cc") for char in "".join(text.split())
    )
    if (
        not text
        or unknown > 0.05 * len(text)
        or sum(ink.count_corners(word.bbox) for word in inside) < 0.6 * ink.count_corners(box)
    ):
        return None
    return text


def as_content(region: Region, layer: str) -> str:
    layer = re.sub("[\ufb00-\ufb06]", lambda ligature: unicodedata.normalize("NFKC", ligature[0]), layer)
    match region.category:
        case "code":
            return layer
        case "tabular":
            return table.to_html([table.Cell(line.replace("$", r"\$"))] for line in layer.splitlines())
        case "formula":
            plain = re.sub(r"[{}$%#&_]", r"\\\g<0>", " ".join(re.sub(r"[\\^~]", " ", layer).split()))
            return rf"\text{{{plain}}}"
    lines = [" ".join(line.split()) for line in layer.splitlines() if line.strip()]
    return reduce(join, lines).replace("$", r"\$") if lines else ""
