"""Proposes a stream's next tokens from a draft of its text, so that an engine can check them all in one step.

This is prompt lookup decoding: the stream's last tokens are found in the draft, and what follows them there is
proposed. An engine keeps only the tokens that greedy decoding would have written, so a draft never changes a result.
"""

from collections.abc import Sequence

from pagefork.model.tree import Tokens
from pagefork.serving.engines.interface import Request

# How many tokens are proposed after a match of each length. A wrong proposal wastes arithmetic, and a short match is
# more often wrong.
_PROPOSED = {3: 15, 2: 3}


def propose(request: Request, written: Sequence[int]) -> Tokens:
    """There is no proposal while the stream is constrained, since vLLM checks a proposal without constraints."""
    if not request.draft or request.allowed or len(written) < request.min_tokens:
        return ()
    draft, room = request.draft, request.max_tokens - len(written) - 1
    for length, count in _PROPOSED.items():
        tail = tuple(written[-length:])
        if ends := [end for end in range(length, len(draft)) if draft[end - length : end] == tail]:
            end = min(ends, key=lambda end: abs(end - len(written)))
            return draft[end : end + min(count, room)]
    return ()


def accepted(proposal: Tokens, choices: Sequence[int]) -> Sequence[int]:
    """`choices` has the model's token in the place of each proposed one, and then one more.

    They hold up to the first that differs from the proposal, which is the model's correction.
    """
    agreed = next((index for index, token in enumerate(proposal) if token != choices[index]), len(proposal))
    return choices[: agreed + 1]
