"""Decides, font by font, whether the text layer says what is printed. The evidence is what the model read.

A font with a garbled map to Unicode gives words that the model reads nowhere. The model makes mistakes too, so one of
its readings counts against a font only if it is whole, is about as long as the layer's text, and is not the text of
another block.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from pagefork.formats.latex import COMMAND
from pagefork.layout.cleaning import lacks_unicode
from pagefork.page import OCR_FONT, Span, Word

_PLAIN = re.compile("[0-9A-Za-z¼-ÖØ-öø-ÿ]{1,2}")
_SIGN = re.compile("[-=+<>()±×°µα-ωΑ-Ω\u2190-\u22ff]")
_LOOK_ALIKES = str.maketrans("i1|0", "lllo")
_MIN_CONTRADICTED = 10  # Fewer characters than this may all be the model's mistakes.
# Text in a font without a map to Unicode comes out as these, and seldom in any other script.
_LATIN_END = "\u0250"


def folded(text: str) -> str:
    """The text's letters and digits, without case, accents, or the differences that a reader cannot see."""
    plain = unicodedata.normalize("NFKD", COMMAND.sub("", text)).lower()
    return "".join(filter(str.isalnum, plain)).translate(_LOOK_ALIKES)


class Trust:
    def __init__(self, words: Sequence[Word], readings: Sequence[tuple[str, Sequence[Word]]]) -> None:
        """`readings` has the model's text of each block that it read to the end, with the layer's words in its box."""
        in_layer = _trigrams(folded("".join(word.text for word in words if readings)))
        confirmed, contradicted = Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
        # A font of symbols may give `5` for an equals sign, or `m` for a Greek mu. It has no words to be judged by.
        worded = {span.font for word in words for span in word.spans if readings and re.search(r"[^\W_]{3}", span.text)}
        alike, unlike = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for reading, own in readings:
            for span, is_alike in _symbols(own, reading, worded):
                (alike if is_alike else unlike)[span.font, span.text] += 1
            read, layer = folded(reading), "".join(word.text for word in own)
            seen = _trigrams(read)
            is_of_another_block = _share(seen, in_layer) > 0.8 > 0.5 > _share(seen, _trigrams(folded(layer)))
            is_witness = not is_of_another_block and _are_comparable(reading, layer)
            for span in (span for word in own for span in word.spans):
                text = folded(span.text)
                if text and (text in read or _share(_trigrams(text), seen) >= 0.5):
                    confirmed[_key(span)] += len(span.text) * (len(text) > 2)
                elif is_witness and len(span.text) > 2:
                    contradicted[_key(span)] += len(span.text)
        # The model misreads small figures often, so a font's numbers are garbled only if it confirms none of them.
        self._garbled = {
            key
            for key, count in contradicted.items()
            if count >= max(_MIN_CONTRADICTED, 3 * confirmed[key]) and not (key[1] and confirmed[key])
        }
        self._garbled |= {(font, True) for font, _ in self._garbled}
        self._misnamed = {key for key, count in unlike.items() if count > 2 * alike[key]}
        self._trusts_all = all(map(self._is_trusted, words))

    def trusts(self, words: Iterable[Word]) -> bool:
        return self._trusts_all or all(map(self._is_trusted, words))

    def is_misnamed(self, span: Span) -> bool:
        is_garbled = bool(self._garbled) and _key(span) in self._garbled
        return span.is_misnamed or is_garbled or (span.font, span.text) in self._misnamed

    def is_garbled(self, word: Word) -> bool:
        return lacks_unicode(word.text) or any(map(self.is_misnamed, word.spans))

    def is_mostly_garbled(self, words: Sequence[Word]) -> bool:
        return not self._trusts_all and 2 * sum(map(self.is_garbled, words)) > len(words)

    def _is_trusted(self, word: Word) -> bool:
        """An OCR layer is only another program's reading, and may be of an earlier version of the page."""
        return not self.is_garbled(word) and word.spans[0].font != OCR_FONT


def _symbols(words: Sequence[Word], reading: str, worded: Container[str]) -> Iterator[tuple[Span, bool]]:
    """Each plain character in a font without words, with whether the model read it alike, and not as a sign."""
    spans = [span for word in words for span in word.spans for _ in span.text]
    if all(span.font in worded for span in spans):
        return
    read = "".join(reading.split())
    for step in Levenshtein.opcodes("".join(word.text for word in words), read):
        is_sign = step.tag == "replace" and _SIGN.search(read[step.dest_start : step.dest_end])
        for span in spans[step.src_start : step.src_end]:
            if span.font not in worded and _PLAIN.fullmatch(span.text) and (step.tag == "equal" or is_sign):
                yield span, step.tag == "equal"


def _key(span: Span) -> tuple[str, bool]:
    """A font's numbers are judged apart from its words, since a map may be wrong for old-style figures alone."""
    return span.font, bool(re.fullmatch(r"[\d.,]+", span.text))


def _trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text) - 2)}


def _share(these: set[str], those: set[str]) -> float:
    return len(these & those) / len(these) if these else 0


def _are_comparable(reading: str, layer: str) -> bool:
    """Whether the model can have read the print. In a script that it does not know, it makes text up."""
    printed = len(re.sub(r"\s|<[^<>]*>", "", reading))
    is_latin = [2 * sum(char < _LATIN_END for char in text) > len(text) for text in (layer, "".join(reading.split()))]
    if is_latin[0]:
        return 0.65 * len(layer) < printed < 1.5 * len(layer)
    return is_latin[1] and 0.8 * len(layer) < printed < 1.05 * len(layer)
