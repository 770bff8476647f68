"""Fits the network's weights to examples, and scores them."""

import random
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from pagefork.layout.features import Features
from pagefork.layout.network import CATEGORIES, FLAGS, LINKS, Weights, forward
from pagefork.training.layout.examples import UNKNOWN, Example
from pagefork.training.layout.muon import Muon

_WIDTH, _HIDDEN, _MESSAGE, _LAYERS = 112, 160, 28, 6
_NODES_A_STEP = 1500
_MIN_STEPS = 16  # Those of an epoch. With a few pages, steps are smaller, or there would be too few to learn from.
# At each step these shares of features and of edges are hidden, and noise is added, or the network would memorise.
_DROPOUT, _EDGE_DROPOUT, _NOISE = 0.12, 0.05, 0.12
_SMOOTHING = 0.02  # Targets are this much short of certain, so that a score still says something of a strange page.


def new_weights(features: Features) -> Weights:
    (_, places, edge_features), chance = features.edges_NKE.shape, np.random.default_rng(0)
    heard = places * _MESSAGE
    biased = {"nodes": (features.nodes_NF.shape[1], _HIDDEN), "nodes out": (_HIDDEN, _WIDTH)}
    biased |= {"categories": (_WIDTH, len(CATEGORIES)), "flags": (_WIDTH, len(FLAGS)), "links": (_MESSAGE, len(LINKS))}
    plain = {"edges": (edge_features, _MESSAGE), "places": (places, _MESSAGE)}
    for layer in (*range(_LAYERS), "last"):
        biased[f"{layer} own"] = _WIDTH, heard
        plain |= {f"{layer} other": (_WIDTH, _MESSAGE), f"{layer} edges": (_MESSAGE, _MESSAGE)}
    for layer in range(_LAYERS):
        biased |= {f"{layer} heard": (heard, _HIDDEN), f"{layer} out": (_HIDDEN, _WIDTH)}
        plain[f"{layer} self"] = _WIDTH, _HIDDEN
    weights = {name: chance.normal(0, (3 * shape[0]) ** -0.5, shape) for name, shape in (biased | plain).items()}
    return weights | {f"{name} bias": np.zeros(shape[1]) for name, shape in biased.items()}


class Fit:
    def __init__(self, weights: Weights) -> None:
        self._tensors = {name: torch.tensor(own, dtype=torch.float32).requires_grad_() for name, own in weights.items()}
        # Muon takes the inner matrices, and AdamW the inputs, the heads and the biases.
        inner = {name: own for name, own in self._tensors.items() if " " in name and own.ndim == 2}
        others = [own for name, own in self._tensors.items() if name not in inner]
        self._muon, self._adam = Muon(inner.values()), torch.optim.AdamW(others, betas=(0.9, 0.98), fused=True)

    @property
    def weights(self) -> Weights:
        return {name: tensor.detach().numpy() for name, tensor in self._tensors.items()}

    def epoch(self, examples: Sequence[Example], number: int, epochs: int, peak_rate: float) -> float:
        """One pass, whose mean loss it returns. Over all epochs the rate rises quickly, and then falls to nothing."""
        torch.manual_seed(number)
        groups, total = list(_groups(random.Random(number).sample(examples, len(examples)))), 0.0
        for step, group in enumerate(groups):
            progress = (number + (step + 0.5) / len(groups)) / epochs
            rate = self._adam.param_groups[0]["lr"] = peak_rate * min(30 * progress, 1, 1.5 * (1 - progress))
            loss = self._loss(_joined(group))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._tensors.values(), 1)
            self._muon.step(rate)
            self._adam.step()
            self._adam.zero_grad()
            total += loss.item()
        return total / len(groups)

    def _loss(self, batch: Example) -> Tensor:
        nodes_NF, edges_NKE, neighbours_NK = map(torch.from_numpy, batch.features)
        categories_N, flags_NF, links_NKL, weights_N = map(torch.from_numpy, batch[1:])
        nodes_NF = (nodes_NF + _NOISE * torch.randn_like(nodes_NF)) * (torch.rand_like(nodes_NF) > _DROPOUT)
        is_kept_NK1 = torch.rand(*neighbours_NK.shape, 1) > _EDGE_DROPOUT
        heard_NK = torch.where(is_kept_NK1[..., 0], neighbours_NK, torch.arange(len(nodes_NF))[:, None])
        edges_NKE = edges_NKE * (torch.rand_like(edges_NKE[:, :1]) > _DROPOUT / 2) * is_kept_NK1
        links_NKL = torch.where(is_kept_NK1, links_NKL, UNKNOWN)
        logits = forward(self._tensors, Features(nodes_NF, edges_NKE, heard_NK), _take)

        def binary(own: Tensor, targets: Tensor) -> Tensor:
            return binary_cross_entropy_with_logits(own, targets.float(), targets != UNKNOWN, reduction="none")

        categories = cross_entropy(
            logits.categories_NC, categories_N, ignore_index=UNKNOWN, reduction="none", label_smoothing=_SMOOTHING
        )
        links = binary(logits.links_NKL, links_NKL).sum((1, 2)) / 2
        return (weights_N * (categories + binary(logits.flags_NF, flags_NF).sum(1) + links)).sum() / weights_N.sum()


def scores(weights: Weights, examples: Sequence[Example]) -> dict[str, float]:
    """F1 by node for each category that occurs and each flag, and by edge for each kind of link."""
    names, counts = (*CATEGORIES, *FLAGS, *(f"same {link}" for link in LINKS)), []
    for batch in map(_joined, _groups(examples)):
        logits, known = forward(weights, batch.features), batch.categories_N[:, None]
        classes = np.arange(len(CATEGORIES))
        pairs = [
            (logits.categories_NC.argmax(1)[:, None] == classes, np.where(known < 0, UNKNOWN, known == classes)),
            (logits.flags_NF > 0, batch.flags_NF),
            (logits.links_NKL.reshape(-1, len(LINKS)) > 0, batch.links_NKL.reshape(-1, len(LINKS))),
        ]
        tallies = [[own.sum(0) for own in (said & (true > 0), said & (true >= 0), true > 0)] for said, true in pairs]
        counts.append(np.hstack(tallies))
    totals = zip(names, *np.sum(counts, axis=0).tolist(), strict=True)
    return {name: round(2 * right / (said + true), 3) for name, right, said, true in totals if true}


def _take(rows: Tensor, indexes: Tensor) -> Tensor:
    """As `rows[indexes]`, with a backward pass that is several times as fast."""
    return rows.index_select(0, indexes.ravel()).view(*indexes.shape, -1)


def _groups(examples: Sequence[Example]) -> Iterator[list[Example]]:
    size = min(_NODES_A_STEP, sum(len(example.weights_N) for example in examples) // _MIN_STEPS)
    group, count = [], 0
    for example in examples:
        group.append(example)
        if (count := count + len(example.weights_N)) >= size:
            yield group
            group, count = [], 0
    if group:
        yield group


def _joined(examples: Sequence[Example]) -> Example:
    """One graph, with no edge from one page to another."""
    starts = np.cumsum([0, *(len(example.weights_N) for example in examples[:-1])])
    nodes, edges, neighbours = zip(*(example.features for example in examples), strict=True)
    features = Features(
        np.concatenate(nodes, dtype=np.float32),
        np.concatenate(edges, dtype=np.float32),
        np.concatenate([own + start for own, start in zip(neighbours, starts, strict=True)]),
    )
    return Example(features, *map(np.concatenate, zip(*(example[1:] for example in examples), strict=True)))
