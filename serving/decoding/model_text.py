"""Tidies the text that a model read, so that it is as it would have been typed."""

import re
from dataclasses import replace

from pagefork.formats import table
from pagefork.formats.direction import without_presentation_forms
from pagefork.formats.inline_math import with_whole_formulas
from pagefork.formats.paragraphs import UNSPACED
from pagefork.page import Region

# Mathematics, or else a dollar sign that is left over. A sign before a number opens mathematics only if there is no
# space before the closing sign and no number after it. Otherwise they are two prices.
_DOLLARS = re.compile(r"\\\$|\$(?! ?\d)(?:[^$\\]|\\.)+\$|\$(?:[^$\\]|\\.)*[^\s$\\]\$(?! ?\d)|(\$)")
# A space after a shorter run of Chinese was typed, as between a heading's number and its words.
_LINE_END = re.compile(rf"(?<=\S{{9}}{UNSPACED}) (?={UNSPACED})")


def tidied(region: Region) -> Region:
    if region.content is None:
        return region
    region = replace(region, words_from="model")
    match region.category:
        case "code" | "formula":
            return region
        case "tabular":
            rows = table.from_html(region.content or "")
            return replace(
                region, content=table.to_html([cell._replace(text=_prose(cell.text)) for cell in row] for row in rows)
            )
    return replace(region, content=_prose(region.content or ""))


def _prose(text: str) -> str:
    text = _DOLLARS.sub(lambda found: r"\$" if found[1] else found[0], text)
    return with_whole_formulas(_LINE_END.sub("", without_presentation_forms(text)))
