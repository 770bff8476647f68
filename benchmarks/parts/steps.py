"""The decoding steps that a page would take in each markup, if the model wrote exactly its labels."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from transformers import AutoTokenizer

from pagefork.model.markups import MARKUPS
from pagefork.model.markups.markup import Markup
from pagefork.page import Page


def steps_by_markup(model: Path, pages: Sequence[Page]) -> dict[str, float]:
    tokenizer = AutoTokenizer.from_pretrained(model)
    doctags, nested = (MARKUPS[name].build(tokenizer) for name in ("doctags", "doctags-blind"))
    tokenizer.add_tokens(list(MARKUPS["compact"].vocabulary.tokens), special_tokens=True)
    compact = MARKUPS["compact"].build(tokenizer)
    return {
        "sequence": fmean(len(nested.sequence_prefix(page.blocks)) for page in pages),
        "doctags_unforced": fmean(_steps(doctags, page, forces=False) for page in pages),
        "doctags": fmean(_steps(doctags, page) for page in pages),
        "compact": fmean(_steps(compact, page) for page in pages),
    }


def _steps(markup: Markup, page: Page, *, forces: bool = True) -> int:
    tree = markup.tree((), page.blocks)
    asked = tree.predicted if forces else range(tree.forced, len(tree.tokens))
    return max([len(asked), *(bisect_left(asked, fork) + len(own.predicted) for fork, own in tree.branches)])
