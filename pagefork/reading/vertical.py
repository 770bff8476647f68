"""Joins Chinese and Japanese characters that are set one below another into the columns that they are read in."""

import re
from collections.abc import Iterator, Sequence

from pagefork.formats.paragraphs import UNSPACED
from pagefork.page import Word, bounds

_UPRIGHT = re.compile(rf"{UNSPACED}|[\ufe10-\ufe4f―…‥]|[0-9A-Z]{{1,2}}")  # A number of two digits takes one place.
_MIN_COLUMN = 3
_TURNS = 3  # On the page turned this way, columns from the right are lines from the top.


def with_columns(words: Sequence[Word], aspect: float) -> list[Word]:
    """A column becomes one word. `aspect` is the page's width over its height."""
    runs = list(_runs(words, aspect))
    is_column = [len(run) >= _MIN_COLUMN or _is_tall(run[0], aspect) for run in runs]
    if not any(is_column):
        return list(words)
    joined = []
    for index, run in enumerate(runs):
        # A paragraph's last column may have only a character or two.
        follows = index and is_column[index - 1] and _UPRIGHT.fullmatch(run[0].text)
        is_rest = follows and 0 < runs[index - 1][0].bbox.x0 - run[0].bbox.x0 < 3 * run[0].bbox.width
        if (is_column[index] or is_rest) and re.search(UNSPACED, text := "".join(word.text for word in run)):
            spans = [span for word in run for span in word.spans]
            span = spans[0]._replace(text=text, bbox=bounds(each.bbox for each in spans))
            joined.append(run[0]._replace(text=text, bbox=span.bbox, spans=(span,), turns=_TURNS, is_vertical=True))
        else:
            joined += run
    return joined


def _runs(words: Sequence[Word], aspect: float) -> Iterator[list[Word]]:
    run: list[Word] = []
    for word in words:
        if run and not _is_below(word, run[-1], aspect):
            yield run
            run = []
        run.append(word)
    if run:
        yield run


def _is_below(word: Word, above: Word, aspect: float) -> bool:
    """Whether it is the next character down. Lines of one character each would be further apart."""
    if not (len(word.text) < 3 and all(_UPRIGHT.fullmatch(each.text) and not each.turns for each in (word, above))):
        return False
    own, other = word.spans[0].bbox, above.spans[0].bbox
    is_in_line = abs(own.x0 + own.x1 - other.x0 - other.x1) * aspect < 1.4 * own.height
    is_set_off = not (word.text[0].isalnum() and above.text[0].isalnum())  # Punctuation lies in a corner of its place.
    return is_in_line and 0 < own.y0 - other.y0 < (1.7 if is_set_off else 1.16) * own.height


def _is_tall(word: Word, aspect: float) -> bool:
    """Whether the PDF itself sets the word downwards."""
    is_unspaced = len(word.text) > 1 and not word.turns and re.match(UNSPACED, word.text)
    return bool(is_unspaced) and word.bbox.height > 1.5 * aspect * word.bbox.width
