"""Checks a reading of a crop. On a sheet a branch may read the crop beside its own, and read that well."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pagefork.formats import table
from pagefork.formats.katex import letters, renders, spell
from pagefork.formats.latex import INLINE_MATH
from pagefork.page import Region
from pagefork.serving.handover import DecodedBlock, Hint

# These are shares of a crop's letters and digits. On held-out papers a right reading had none that differed, and a
# second reading seldom mended a slip, and cost all the time that sheets saved.
MAX_MISREAD = 0.3  # A crop with more is read again,
_DOUBTED = 0.05  # and a formula with more has a problem.


def misread(block: DecodedBlock, hint: Hint, others: Iterable[DecodedBlock] = ()) -> float:
    """The share of the layer's letters and digits that the reading lacks or adds. An unusable reading has 1.

    The layer has none for a picture of text, which is misread if it says just what another crop does.
    """
    if not _is_usable(block):
        return 1
    read, printed = _letters(block.region), Counter(letters(hint.printed))
    if not hint.printed:
        return float(any(_letters(other.region) == read for other in others if other is not block))
    return max((printed - read).total(), (read - printed).total()) / max(printed.total(), read.total(), 1)


def best_of(readings: Sequence[DecodedBlock], hint: Hint) -> DecodedBlock:
    """The one that is closest to the layer. The merge judges prose and tables, so only a formula is doubted here."""
    best = min(readings, key=lambda block: misread(block, hint))
    return best._replace(is_doubted=hint.region.category == "formula" and misread(best, hint) > _DOUBTED)


def _is_usable(block: DecodedBlock) -> bool:
    return block.is_whole and (block.region.category != "formula" or renders(block.region.content or ""))


def _letters(region: Region) -> Counter[str]:
    content = region.content or ""
    if region.category == "tabular":
        content = " ".join(cell.text for row in table.from_html(content) for cell in row)
    is_formula = region.category == "formula"
    return Counter(letters(spell(content) if is_formula else INLINE_MATH.sub(lambda math: spell(math[1]), content)))
