"""Repairs for the mistakes that models make. A model's family lists the repairs that it needs, by these names."""

from pagefork.serving.decoding.repairs.forced_captions import ForcedCaptions
from pagefork.serving.decoding.repairs.framed_prose import FramedProse
from pagefork.serving.decoding.repairs.gaps import GapAfterWords, GapAtCorner
from pagefork.serving.decoding.repairs.ink_paragraphs import InkParagraphs
from pagefork.serving.decoding.repairs.rejoin import Rejoin
from pagefork.serving.decoding.repairs.repair import Repair

REPAIRS: dict[str, type[Repair]] = {
    "forced-captions": ForcedCaptions,
    "framed-prose": FramedProse,
    "gap-after-words": GapAfterWords,
    "gap-at-corner": GapAtCorner,
    "ink-paragraphs": InkParagraphs,
    "rejoin": Rejoin,
}
