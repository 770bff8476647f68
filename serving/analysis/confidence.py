"""A block's `score`: the product of how sure its box is, how sure its content is, and any problem that it has.

It ranks blocks for a person to check, and is not a calibrated probability. Where a block rests on many choices, the
least sure one counts, since one is enough to make it wrong. On our own labels that found more wrong blocks than a mean.
"""

from math import exp

from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.problems import Kind

_PROVEN = 0.99  # Furniture has a proof from the page and its neighbours.
_GUESSED = 0.5  # No model chose the category of a box that came from the ink, or from a repair.
_CATEGORY = -5  # In every markup the model chooses a box's category, and then its four edges.
# These are about the shares of such blocks that are right, in our own labels.
_DOUBTED, _LACKING = 0.7, 0.25
_LACKS = (Kind.INCOMPLETE, Kind.UNNAMED, Kind.UNREAD_FORMULA, Kind.UNREAD_PICTURE, Kind.NO_CONTENT, Kind.TOO_SHORT)


def confidence(block: Block, *, with_content: bool) -> float:
    score = _of_box(block) * (1 if block.score is None else block.score)
    return round(score * _of_content(block) if with_content else score, 4)


def _of_box(block: Block) -> float:
    if block.cohesion is not None:
        return block.cohesion
    if not block.decoded:
        return _PROVEN if block.parts and block.words[0].furniture else _GUESSED
    if (detectors := block.decoded.region.score) is not None:
        return detectors
    logprobs = block.decoded.box_logprobs
    return exp(logprobs[_CATEGORY]) if len(logprobs) >= -_CATEGORY else _GUESSED


def _of_content(block: Block) -> float:
    """The text layer's words are sure, unless the block has a problem."""
    logprobs = block.decoded.logprobs if block.decoded and block.words_from in ("model", "both") else ()
    least = exp(min(logprobs, default=0))
    return least * (_LACKING if block.problem.kind in _LACKS else _DOUBTED) if block.problem else least
