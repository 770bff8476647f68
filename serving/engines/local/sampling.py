"""Chooses a step's tokens greedily, within each stream's constraints. On a GPU it only queues the work.

Tensors are named by shape: B rows whose token is wanted, D hidden size, V vocabulary.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pagefork.model.transfer import upload
from pagefork.serving.engines.local.batching import Step
from pagefork.serving.engines.local.stream import Stream


class Sampler:
    def __init__(self, model: Any) -> None:
        """It must be made before the model is tuned for a CPU, which repacks the head's weight."""
        self._model, self._head_VD = model, model.lm_head.weight

    def __call__(self, step: Step, hidden_SD: Tensor) -> Tensor:
        """The tokens and their log-probabilities, as two rows of one tensor, so that the host waits only once."""
        hidden_BD = hidden_SD.index_select(0, _on(hidden_SD, step.wanted))
        constrained = _constrained(step.streams)
        allowed = {row: _allowed(stream) for row, stream in constrained.items() if stream.request.allowed}
        if hidden_BD.is_cpu and len(allowed) == len(hidden_BD):
            # Only the allowed tokens' logits are computed. On a CPU, the whole vocabulary takes a fifth of a step.
            logits = [(own, self._head_VD[own] @ hidden_BD[row]) for row, own in allowed.items()]
            tokens = [float(own[each.argmax()]) for own, each in logits]
            return torch.tensor([tokens, [float(each.log_softmax(0).max()) for _, each in logits]])
        logits_BV = self._model.lm_head.forward(hidden_BD)
        if banned := {
            row: _sorted(own.banned) for row, own in constrained.items() if own.banned and row not in allowed
        }:
            logits_BV.view(-1).index_fill_(0, _flat(logits_BV, banned), -torch.inf)
        if allowed:
            kept = logits_BV.take(index := _flat(logits_BV, allowed))
            logits_BV.index_fill_(0, _on(logits_BV, np.array(list(allowed))), -torch.inf)
            logits_BV.view(-1).index_copy_(0, index, kept)
        # On a CPU, numpy's argmax is many times as fast as torch's.
        tokens_B = torch.from_numpy(logits_BV.numpy().argmax(-1)) if logits_BV.is_cpu else logits_BV.argmax(-1)
        logprobs_B = logits_BV.log_softmax(-1).gather(1, tokens_B[:, None])[:, 0]
        return torch.stack([tokens_B.float(), logprobs_B.float()])  # fp32 holds every integer up to 16 million.


def _constrained(streams: Sequence[Stream]) -> dict[int, Stream]:
    """The streams that have constraints, by their row. Such a stream has no draft, so it has one row at most."""
    if not [stream for stream in streams if stream.is_constrained]:
        return {}
    ends = list(accumulate([stream.wanted for stream in streams]))
    return {ends[turn] - 1: own for turn, own in enumerate(streams) if own.is_constrained and own.wanted == 1}


def _allowed(stream: Stream) -> np.ndarray:
    allowed, banned = stream.request.allowed, stream.banned
    assert allowed
    return _sorted(allowed - banned or allowed if banned else allowed)


@lru_cache(2048)
def _sorted(tokens: frozenset[int]) -> np.ndarray:
    return np.array(sorted(tokens))


def _flat(logits_BV: Tensor, tokens: dict[int, np.ndarray]) -> Tensor:
    """The places of each row's tokens among all the logits."""
    width = logits_BV.shape[1]
    return _on(logits_BV, np.concatenate([row * width + own for row, own in tokens.items()]))


def _on(like: Tensor, numbers: np.ndarray) -> Tensor:
    return upload(torch.from_numpy(numbers), like.device)
