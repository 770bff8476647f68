"""The decoding steps that a page would take in each markup, if the model wrote exactly its labels."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from pagefork.model.backbone import load_model, load_processor
from pagefork.model.compact import Compact, add_tokens
from pagefork.model.doctags import DocTags
from pagefork.model.granite import BlindDocTags
from pagefork.model.markup import Markup
from pagefork.page import Page


def steps_by_markup(model: Path, pages: Sequence[Page]) -> dict[str, float]:
    tokenizer = load_processor(model).tokenizer
    doctags, native = DocTags(tokenizer), BlindDocTags(tokenizer)  # only the first forks where its box ends
    add_tokens(load_model(model), tokenizer)
    return {
        "sequence": fmean(len(native.sequence(page.blocks)) for page in pages),
        "doctags_unforced": fmean(_steps(doctags, page, forces=False) for page in pages),
        "doctags": fmean(_steps(doctags, page) for page in pages),
        "compact": fmean(_steps(Compact(tokenizer), page) for page in pages),
    }


def _steps(markup: Markup, page: Page, *, forces: bool = True) -> int:
    tree = markup.tree((), page.blocks)
    asked = tree.predicted if forces else range(tree.forced, len(tree.tokens))
    return max([len(asked), *(bisect_left(asked, fork) + len(own.predicted) for fork, own in tree.branches)])
