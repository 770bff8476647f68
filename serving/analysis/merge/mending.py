"""Fills the holes in a block's words, where a font has no Unicode or the wrong one, from the model's reading."""

import re
from collections.abc import Sequence
from itertools import groupby, islice

from pylatexenc.latex2text import LatexNodes2Text
from rapidfuzz.distance import Levenshtein

from pagefork.formats.latex import INLINE_MATH
from pagefork.layout.cleaning import UNKNOWN, lacks_unicode
from pagefork.layout.phrases import Line
from pagefork.page import Span, Word
from pagefork.serving.analysis.merge.trust import Trust

_AS_TEXT = LatexNodes2Text()


def mended(parts: Sequence[Line], reading: str, trust: Trust) -> dict[Line, Line]:
    """Aligns the characters of both sides. A hole takes what the model has between the same neighbours."""
    ours = "".join(_with_holes(span, trust) for part in parts for span in part.spans)
    plain = INLINE_MATH.sub(lambda math: re.sub("[_^]", "", _AS_TEXT.latex_to_text(math[1])), reading).replace(
        r"\$", "$"
    )
    places = [index for index, char in enumerate(plain) if not char.isspace()]
    filled = list(ours)
    steps = Levenshtein.opcodes(ours, "".join(plain.split()))
    for is_same, group in groupby(steps, lambda step: step.tag == "equal"):
        run = list(group)
        own, theirs = range(run[0].src_start, run[-1].src_end), places[run[0].dest_start : run[-1].dest_end]
        # Where the model has far more, it is not reading the same print.
        if not is_same and UNKNOWN in ours[own.start : own.stop] and 0 < len(theirs) <= 3 * len(own) + 2:
            filled[own.start : own.stop] = _spread(plain[theirs[0] : theirs[-1] + 1], ours[own.start : own.stop])
    characters = iter(filled)

    def rewritten(word: Word) -> Word:
        spans = (span._replace(text="".join(islice(characters, len(span.text)))) for span in word.spans)
        kept = tuple(span for span in spans if span.text)
        return word._replace(text="".join(span.text for span in kept), spans=kept)

    return {part: Line(tuple(word for word in map(rewritten, part.words) if word.text)) for part in parts}


def _with_holes(span: Span, trust: Trust) -> str:
    if trust.is_misnamed(span):
        return UNKNOWN * len(span.text)
    return "".join(UNKNOWN if lacks_unicode(char, is_in_word=len(span.text) > 1) else char for char in span.text)


def _spread(text: str, replaced: str) -> list[str]:
    """What stands in the place of each replaced character."""
    letters = "".join(text.split())
    if len(letters) == len(replaced):
        return [new if old == UNKNOWN else old for old, new in zip(replaced, letters, strict=True)]
    return [text, *[""] * (len(replaced) - 1)]
