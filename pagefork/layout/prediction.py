"""What the layout model says of a page: its blocks, each with a category and a confidence."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from pagefork.layout.analysis import Analysis
from pagefork.layout.features import features
from pagefork.layout.graph import Graph
from pagefork.layout.grouping import Edges, clusters
from pagefork.layout.network import CATEGORIES, FLAGS, LINKS, Logits, Weights, forward
from pagefork.layout.phrases import Line
from pagefork.layout.pictures import Picture, find_pictures
from pagefork.page import CAPTIONS, Box, Word, bounds
from pagefork.reading.masks import runs

_GRAPHIC, _DECORATION = CATEGORIES.index("graphic"), CATEGORIES.index("decoration")
_HOLDERS = ("tabular", "formula", "graphic")
_SPECIAL = ("affiliation", "date", "keywords", "code", "reference")
SURE = 0.7  # The model is in doubt of a block with a lower score.
_DISPLAYS_APART = 1.4  # In ems.
_MAX_LOGIT = 6  # No edge is trusted more than this, so that a few can outvote one.
SENTENCE = re.compile(r"\b([^\W\d]++\W++){6}[^\W\d]")
_NUMBERED = re.compile(r"\w+\.? ?[\dIVX]")  # Such a caption may be of a figure on the next page.

_Nodes = tuple[int, ...]


class Group(NamedTuple):
    category: str
    bbox: Box
    phrases: list[Line]
    pictures: list[Picture]
    score: float  # The mean probability of the category, over the group's nodes.
    cohesion: float  # The probability of the least sure choice that joins two of its nodes, or parts one from the rest.


class Prediction:
    def __init__(self, page: Analysis, weights: Weights) -> None:
        """The network runs when it is first asked something."""
        self.page, self._weights = page, weights

    @cached_property
    def groups(self) -> list[Group]:
        """Every phrase is in one of them. Pictures that are only decoration are in none."""
        if not len(self._graph.boxes_N4):
            return []
        # Print that is taken for decoration is lost, so the model must be sure of that.
        least_N = [0.5] * len(self._graph.phrases) + [SURE if each.has_print else 0.5 for each in self._graph.pictures]
        kept = np.flatnonzero(np.exp(self._log_odds_NC[:, _DECORATION]) < least_N)
        found = (tuple(kept[own]) for own in clusters(len(kept), self._edges(kept, "block")))
        groups = {own: self._group(own) for own in found}
        for holder in sorted((own for own in groups if groups[own].category in _HOLDERS), key=len, reverse=True):
            held = [own for own in groups if holder in groups and own != holder and _holds(groups[holder], groups[own])]
            if held:
                joined, category = tuple(sorted(chain(holder, *held))), groups[holder].category
                groups = {own: group for own, group in groups.items() if own not in (holder, *held)}
                groups[joined] = self._group(joined, category)
        splits = {"formula": self._displays, "graphic": self._with_sentences_apart}
        has_float = any(group.category in CAPTIONS for group in groups.values())
        return [
            self._group(own, "text") if _is_unfounded(group, has_float) else group
            for nodes, whole in groups.items()
            for own, group in splits.get(whole.category, lambda *same: [same])(nodes, whole)
        ]

    def _displays(self, nodes: _Nodes, group: Group) -> list[tuple[_Nodes, Group]]:
        """Cuts a formula wherever more blank paper lies across it than the rows of one display have between them."""
        ink, em = self.page.ink, max((phrase.size for phrase in group.phrases), default=np.inf)
        rows, columns = ink.window(self.page.in_fractions(group.bbox))
        blanks_B2 = (
            (rows.start + runs(ink.mask[rows, columns].sum(axis=1) == 0)) * self.page.page.height / len(ink.mask)
        )
        cuts = blanks_B2[np.ptp(blanks_B2, axis=1) > _DISPLAYS_APART * em].mean(axis=1)
        places = np.searchsorted(cuts, self._graph.boxes_N4[list(nodes), 1::2].mean(axis=1))
        pieces = (tuple(np.array(nodes)[places == place]) for place in np.unique(places))
        return [(own, self._group(own, "formula")) for own in pieces]

    def _with_sentences_apart(self, nodes: _Nodes, group: Group) -> list[tuple[_Nodes, Group]]:
        """A graphic's words are not part of the text, so its sentences are taken out. It may then be only a frame."""
        phrases = self._graph.phrases
        long = np.array([node for node in nodes if node < len(phrases) and SENTENCE.search(phrases[node].text)])
        if not len(long):
            return [(nodes, group)]
        if not any(picture.has_print for picture in group.pictures) and 2 * len(long) >= len(group.phrases):
            return [(own := tuple(node for node in nodes if node < len(phrases)), self._group(own, "text"))]
        texts = [tuple(long[own]) for own in clusters(len(long), self._edges(long, "block"))]
        rest = tuple(node for node in nodes if node not in long)
        return [(own, self._group(own, "graphic" if own is rest else "text")) for own in (rest, *texts) if own]

    def edges(self, phrases: Sequence[Line], link: str) -> Edges:
        """Those among these phrases, by their indexes in that list."""
        return self._edges(np.array(self._nodes(phrases)), link)

    def flag_logits(self, phrases: Sequence[Line], flag: str) -> np.ndarray:
        return self._logits.flags_NF[self._nodes(phrases), FLAGS.index(flag)]

    def _nodes(self, phrases: Sequence[Line]) -> list[int]:
        """A phrase is known by its words, since it may have come back from another process."""
        return [self._index[phrase.words] for phrase in phrases]

    @cached_property
    def _index(self) -> dict[tuple[Word, ...], int]:
        return {phrase.words: index for index, phrase in enumerate(self._graph.phrases)}

    @cached_property
    def _graph(self) -> Graph:
        return Graph.of(self.page.phrases, find_pictures(self.page))

    @cached_property
    def _logits(self) -> Logits:
        return forward(self._weights, features(self.page, self._graph))

    @cached_property
    def _log_odds_NC(self) -> np.ndarray:
        """A phrase is never decoration, and a picture with no print in it can be nothing that has text."""
        logits_NC, count = self._logits.categories_NC.copy(), len(self._graph.phrases)
        logits_NC[:count, _DECORATION] = -np.inf
        for index, picture in enumerate(self._graph.pictures, count):
            if not picture.has_print:
                logits_NC[index, np.delete(np.arange(len(CATEGORIES)), [_GRAPHIC, _DECORATION])] = -np.inf
        return (logits_NC - np.logaddexp.reduce(logits_NC, axis=1, keepdims=True)).clip(-2 * _MAX_LOGIT)

    def _edges(self, nodes: np.ndarray, link: str) -> Edges:
        places_N = np.full(len(self._graph.boxes_N4), -1)
        places_N[nodes] = np.arange(len(nodes))
        ends_NK = places_N[self._graph.neighbours_NK[nodes]]
        starts, slots = np.nonzero((ends_NK >= 0) & (ends_NK != np.arange(len(nodes))[:, None]))
        logits = self._logits.links_NKL[nodes[starts], slots, LINKS.index(link)]
        return Edges(starts, ends_NK[starts, slots], logits.clip(-_MAX_LOGIT, _MAX_LOGIT))

    def _group(self, nodes: Sequence[int], category: str | None = None) -> Group:
        graph, count, own_NC = self._graph, len(self._graph.phrases), self._log_odds_NC[list(nodes)]
        category = category or CATEGORIES[own_NC[:, :_DECORATION].sum(axis=0).argmax()]
        phrases = [graph.phrases[node] for node in nodes if node < count]
        pictures = [graph.pictures[node - count] for node in nodes if node >= count]
        box = bounds([*(phrase.bbox for phrase in phrases), *(picture.bbox for picture in pictures)])
        score = float(np.exp(own_NC[:, CATEGORIES.index(category)]).mean())
        return Group(category, box, phrases, pictures, score, self._cohesion(np.array(nodes)))

    def _cohesion(self, nodes_G: np.ndarray) -> float:
        ends_GK, logits_GK = (
            self._graph.neighbours_NK[nodes_G],
            self._logits.links_NKL[nodes_G, :, LINKS.index("block")],
        )
        odds_GK = np.where(np.isin(ends_GK, nodes_G), logits_GK, -logits_GK).clip(-_MAX_LOGIT)
        return float(1 / (1 + np.exp(-odds_GK[ends_GK != nodes_G[:, None]].min(initial=_MAX_LOGIT))))


def _is_unfounded(group: Group, has_float: bool) -> bool:
    """Words alone are no graphic, a caption needs a table or a graphic, and a special kind of text must be sure."""
    if group.category == "graphic":
        return not group.pictures
    if group.category in CAPTIONS.values():
        return not has_float and bool(group.phrases) and not _NUMBERED.match(group.phrases[0].text)
    return group.category in _SPECIAL and group.score < SURE


def _holds(holder: Group, group: Group) -> bool:
    """Whether the group lies within a table or a formula, or is the part of a graphic that lies within the rest."""
    may_hold = group.category == "graphic" if holder.category == "graphic" else group.category != "formula_number"
    return may_hold and group.bbox.cover(holder.bbox) > 0.8
