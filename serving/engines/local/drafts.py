"""Proposes a stream's next tokens from a draft of its text, so that the engine can check them all in one step.

This is prompt lookup decoding: the stream's last tokens are found in the draft, and what follows them there is
proposed. The engine keeps only the tokens that greedy decoding would have written, so a draft never changes a result.
"""

from collections.abc import Sequence
from functools import lru_cache

from pagefork.model.tree import Tokens
from pagefork.serving.engines.interface import Request

# How many tokens are proposed after a match of each length. A wrong proposal wastes arithmetic, and a short match is
# more often wrong.
_PROPOSED = {3: 15, 2: 3}


def propose(request: Request, written: Sequence[int]) -> Tokens:
    """There is no proposal while the stream is constrained, since a proposal is checked without constraints."""
    if not request.draft or request.allowed or len(written) < request.min_tokens:
        return ()
    draft, room = request.draft, request.max_tokens - len(written) - 1
    for length, count in _PROPOSED.items():
        if len(written) >= length and (ends := _ends(draft).get(tuple(written[-length:]))):
            end = min(ends, key=lambda end: abs(end - len(written)))
            return draft[end : end + min(count, max(room, 0))]
    return ()


@lru_cache(1024)
def _ends(draft: Tokens) -> dict[Tokens, list[int]]:
    """For each short run of the draft's tokens, the places that follow it."""
    ends: dict[Tokens, list[int]] = {}
    for length in _PROPOSED:
        for end in range(length, len(draft)):
            ends.setdefault(draft[end - length : end], []).append(end)
    return ends


def accepted(proposal: Sequence[int], choices: Sequence[int]) -> Sequence[int]:
    """`choices` has the model's token in the place of each proposed one, and then one more.

    They hold up to the first that differs from the proposal, which is the model's correction.
    """
    agreed = next((index for index, token in enumerate(proposal) if token != choices[index]), len(proposal))
    return choices[: agreed + 1]
