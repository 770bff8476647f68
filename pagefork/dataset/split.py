"""The validation split, which training, export, parsing and scoring share. A hash of a paper's id decides its side.

So all versions and all variants of one source are on the same side, in every dataset and run.
"""

import hashlib
import math
import re
from collections.abc import Iterable
from functools import lru_cache

from pagefork.dataset.arxiv import same_paper_key
from pagefork.dataset.variants import source_of, style_of

SPLITS = ("train", "validation")
VALIDATION_SHARE = 0.02
_MIN_PAPERS_TO_SPARE_ONE = 10
_NAMESAKE = re.compile(r"~[0-9a-f]+$")  # The ending that tells apart two inputs of one name.


def is_held_out(paper_id: str, share: float) -> bool:
    return lot_of(paper_id) < share


@lru_cache(4096)
def lot_of(paper_id: str) -> float:
    """The hash of the paper's source, as a number from 0 to 1."""
    name = _NAMESAKE.sub("", paper_id)
    if style_of(name):
        name = _NAMESAKE.sub("", source_of(name))
    return int.from_bytes(hashlib.sha256(same_paper_key(name).encode()).digest()[:6]) / 2**48


def share_that_holds_out_one(lots: Iterable[float], share: float) -> float:
    """`share`, or just enough more to hold out the paper with the lowest lot.

    With a few dozen papers, a small share often holds out none. With only a handful, none can be spared.
    """
    lowest, some = 1.0, set[float]()
    for lot in lots if share else ():
        if lot < share:
            return share
        lowest = min(lowest, lot)
        if len(some) < _MIN_PAPERS_TO_SPARE_ONE:
            some.add(lot)
    return math.nextafter(lowest, 1) if len(some) == _MIN_PAPERS_TO_SPARE_ONE else share
