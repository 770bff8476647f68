"""Checks a reading of a crop. On a sheet a branch may read the crop beside its own, and read that well."""

from collections import Counter
from collections.abc import Iterable

from pagefork.formats import table
from pagefork.formats.katex import letters, renders, spell
from pagefork.formats.latex import INLINE_MATH
from pagefork.page import Region
from pagefork.serving.handover import DecodedBlock, Hint

# The share of a crop's letters and digits that may differ. On held-out papers, a right reading seldom has any.
MAX_MISREAD = 0.05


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


def better_of(from_sheet: DecodedBlock, from_page: DecodedBlock, hint: Hint) -> DecodedBlock:
    """The reading that is closer to the layer. If both say the same, it is the layer that is wrong."""
    best = min(from_page, from_sheet, key=lambda block: misread(block, hint))
    is_confirmed = _is_usable(best) and _letters(from_sheet.region) == _letters(from_page.region)
    if best.fault or is_confirmed or misread(best, hint) <= MAX_MISREAD or hint.region.category != "formula":
        return best  # The merge judges the words of prose and of tables.
    return best._replace(fault="disagreed with the text layer" if _is_usable(best) else "did not render")


def _is_usable(block: DecodedBlock) -> bool:
    return block.is_whole and (block.region.category != "formula" or renders(block.region.content or ""))


def _letters(region: Region) -> Counter[str]:
    content = region.content or ""
    if region.category == "tabular":
        content = " ".join(cell.text for row in table.from_html(content) for cell in row)
    is_formula = region.category == "formula"
    return Counter(letters(spell(content) if is_formula else INLINE_MATH.sub(lambda math: spell(math[1]), content)))
