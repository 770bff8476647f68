"""What the network knows of each node and each edge. It gets shapes, type and kinds of character, and never a word.

Lengths are in ems. They pass through `arcsinh`, which keeps small differences apart and large ones in range.
"""

import re
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from pagefork.formats.numbers import BARE_PAGE_NUMBER, FORMULA_NUMBER
from pagefork.formats.paragraphs import UNSPACED
from pagefork.layout.analysis import Analysis
from pagefork.layout.graph import Graph, nearby
from pagefork.layout.phrases import BULLET, MARKER, Line
from pagefork.layout.pictures import MEASURES
from pagefork.reading.fonts import MATH_FONT, MONOSPACED

# A phrase has a feature for whether it begins with each of these,
_STARTS = [re.compile(pattern) for pattern in (
    "[a-z]", r"\d", r"[(\[]", BULLET.pattern, rf"({MARKER.pattern})( |$)", r"\[", "[*†‡§¶]", "[“\"‘«]",
    r"(\d{1,2}|[A-Z])(\.\d{1,2})+\.?( |$)", r"(\d{1,2}|[IVX]+|[A-Z])\.? +[A-Z]", r"(19|20)\d\d\b",
    r"(?i)(fig|abb|chart|diagram|exhibit|graph|image|photo|рис|图|図)\w*\.? ?[\dIVX]",
    r"(?i)(tab|cuadro|табл|表)\w*\.? ?[\dIVX]",
    r"(?i)(sources?|notes?)\b ?[:.]", r"(?i)(chapter|part|section|appendix|unit|article|annex)\b",
    r"(?i)(table of )?contents$|index$|references$|bibliography$|abstract\b",
    rf"{FORMULA_NUMBER.pattern}$", r"[-−–+(<>~$€£¥ ]*\.?\d[\d., ]*[%)*]*$", "[$€£¥]$",
)] + [re.compile(BARE_PAGE_NUMBER.pattern + "$")]  # fmt: skip
# for whether it has each of these,
_SIGNS = [re.compile(pattern) for pattern in (
    r"[.。]\W?$", "[:：]$", "[,;，、]$", "[-‐]$", "[?!]$", r"\d$", r"[)\]]$", r"(\. ?){4}|…{2}|_{4}",
    "[=≈≠≡≤≥∝∈⊂⊆∑∏∫√⇒⇔]",
    r"@|://|www\.", r"[a-z]\. [A-Z]", r"\w: ", "%", r"[{};]|\w\(", "\ufffd",
)]  # fmt: skip
# and for the share of its characters in each of these.
_SHARES = [re.compile(pattern) for pattern in (r"\d+", r"[^\w ]+", r"[^\W\d_]{3,}", UNSPACED)]
_TYPE = 14  # How many features `_type` gives.
_NOWHERE_PT = 1e5  # The distance to a rule that is not there.
_FAR = 60  # In ems. All rules that are further away are alike.


class Features(NamedTuple):
    """NumPy's arrays when a page is parsed, and torch's tensors in training."""

    nodes_NF: Any
    edges_NKE: Any
    neighbours_NK: Any


def features(page: Analysis, graph: Graph) -> Features:
    phrases, boxes_N4, pictures = graph.phrases, graph.boxes_N4, len(graph.pictures)

    def of_phrases(rows: Any, width: int) -> np.ndarray:
        return np.vstack([np.array(rows, np.float32).reshape(-1, width), np.zeros((pictures, width), np.float32)])

    pixels = np.asarray(page.image)
    letters_N, sizes_N, first_words_N = of_phrases([(len(p.text), p.size, p.words[0].bbox.width) for p in phrases], 3).T
    body = _typical(sizes_N, letters_N) or 10
    sizes_N = np.where(sizes_N > 0, sizes_N, body)
    fonts = {font: number for number, font in enumerate(Counter(_font(phrase) for phrase in phrases), 1)}
    fonts_N = of_phrases([fonts[_font(phrase)] for phrase in phrases], 1)[:, 0].astype(int)
    colours_N5 = of_phrases([_colours(pixels[page.rules.window(phrase.bbox)]) for phrase in phrases], 5)
    type_NT = of_phrases(list(map(_type, phrases)), _TYPE)
    ruled_N42, aligned_NA = _rules_around(page, boxes_N4), _alignment(boxes_N4, sizes_N)
    measures_NM = np.array([*[(0,) * MEASURES] * len(phrases), *(picture.measures for picture in graph.pictures)])
    extents_N2 = boxes_N4[:, 2:] - boxes_N4[:, :2]
    middles_N = (boxes_N4[:, 0] + boxes_N4[:, 2]) / 2
    nodes = [
        of_phrases([_text(phrase.text) for phrase in phrases], len(_STARTS) + len(_SIGNS) + len(_SHARES) + 6),
        type_NT,
        colours_N5,
        3 * (colours_N5 - [_typical(each, letters_N) for each in colours_N5.T]),
        measures_NM,
        aligned_NA,
        np.arcsinh((ruled_N42[..., 0] / sizes_N[:, None]).clip(max=_FAR)) / 2,
        ruled_N42[..., 1] / np.repeat(page.size, 2),
        np.arcsinh(ruled_N42[..., 1] / (extents_N2[:, [0, 0, 1, 1]] + 1)) / 2,
        2 * boxes_N4 / np.tile(page.size, 2) - 1,
        2 * extents_N2 / page.size,
        np.arcsinh(extents_N2 / sizes_N[:, None]) / 2,
        np.arcsinh(10 * np.log(sizes_N / body)),
        np.log(sizes_N / sizes_N.max()),
        np.log(sizes_N / min(page.size) * 60),
        np.arcsinh((middles_N - (boxes_N4[:, 0].min() + boxes_N4[:, 2].max()) / 2) / sizes_N) / 2,
        *(_share_alike(keys, letters_N) for keys in (fonts_N, sizes_N.round(), fonts_N + 1j * sizes_N.round())),
        np.arange(len(boxes_N4)) >= len(phrases),
        [*[0] * len(phrases), *(picture.has_print for picture in graph.pictures)],
        np.tile([np.log(page.size[0] / page.size[1]), np.log1p(letters_N.sum()) / 4 - 1], (len(boxes_N4), 1)),
    ]

    def change(values: np.ndarray) -> np.ndarray:
        """From each node to each of its neighbours."""
        return values[graph.neighbours_NK] - values[:, None]

    own_N14, other_NK4 = boxes_N4[:, None], boxes_N4[graph.neighbours_NK]
    gaps_NK2 = np.maximum(other_NK4[..., :2] - own_N14[..., 2:], own_N14[..., :2] - other_NK4[..., 2:])
    ems_NK = np.minimum(sizes_N[:, None], sizes_N[graph.neighbours_NK])
    steps_NK4, has_edge_NK = change(boxes_N4), graph.has_edge_NK
    middles_NK2 = (steps_NK4[..., :2] + steps_NK4[..., 2:]) / 2
    leading = _typical(gaps_NK2[:, 5, 1] / sizes_N, letters_N * has_edge_NK[:, 5])
    # A line that had room for the next line's first word was ended on purpose.
    rooms_N = np.sinh(2 * aligned_NA[:, 0]) * sizes_N
    spare_NK = np.where(
        middles_NK2[..., 1] > 0,
        rooms_N[:, None] - first_words_N[graph.neighbours_NK],
        rooms_N[graph.neighbours_NK] - first_words_N[:, None],
    )
    lengths = np.dstack([gaps_NK2, steps_NK4, middles_NK2, spare_NK, gaps_NK2[..., 1] - leading * ems_NK])
    to_rules_NK4 = ruled_N42[:, None, :, 0] + extents_N2[:, None, [1, 1, 0, 0]] / 2
    is_past_rule_NK4 = middles_NK2[..., [1, 1, 0, 0]] * (-1, 1, -1, 1) > to_rules_NK4
    edges = [
        has_edge_NK,
        np.arcsinh(4 * lengths / ems_NK[..., None]) / 2,
        abs(np.dstack([steps_NK4[..., ::2], middles_NK2, steps_NK4[..., 1]])) < 1,
        is_past_rule_NK4[..., ::2] | is_past_rule_NK4[..., 1::2],
        np.arcsinh(10 * change(np.log(sizes_N))),
        change(fonts_N) != 0,
        abs(change(type_NT[:, :2])),
        3 * abs(change(colours_N5[:, :4])),
        np.arcsinh(change(np.arange(len(boxes_N4)))) / 2,
    ]
    nodes_NF, edges_NKE = np.column_stack(nodes), np.dstack(edges) * has_edge_NK[..., None]
    return Features(nodes_NF.clip(-6, 6).astype(np.float32), edges_NKE.astype(np.float32), graph.neighbours_NK)


def _font(phrase: Line) -> str:
    """Some PDFs split a font into parts, with names such as `Garamond+20`."""
    return phrase.main.font.partition("+")[0]


@lru_cache(4096)
def _text(text: str) -> list[float]:
    words = text.split() or [""]
    return [
        *(bool(pattern.match(text)) for pattern in _STARTS),
        *(bool(pattern.search(text)) for pattern in _SIGNS),
        *(sum(map(len, pattern.findall(text))) / len(text) for pattern in _SHARES),
        text[0].isupper(),
        text[0].islower(),
        sum(map(str.isupper, text)) / len(text),
        sum(word[:1].isupper() for word in words) / len(words),
        np.log(len(text)) / 2 - 1,
        np.log(len(words)) / 2,
    ]


def _type(phrase: Line) -> list[float]:
    spans, letters, size = phrase.spans, Counter[str](), phrase.size
    for span in spans:
        count = len(span.text)
        letters["all"] += count
        for kind in _kinds(span.font, span.is_bold, span.is_italic, bool(span.link), span.bbox.height < 0.87 * size):
            letters[kind] += count
    first, last = spans[0], spans[-1]
    return [
        *(letters[kind] / letters["all"] for kind in ("bold", "italic", "mathematics", "monospaced", "link", "script")),
        *(first.is_bold, first.is_italic, last.is_bold, last.is_italic),
        *(first.bbox.height < 0.87 * size, last.bbox.height < 0.87 * size, first.font != last.font),
        phrase.bbox.width / len(phrase.text) / (size or 1),
    ]


@lru_cache(4096)
def _kinds(font: str, *flags: bool) -> list[str]:
    found = (MATH_FONT.search(font), MONOSPACED.search(font), *flags)
    names = ("mathematics", "monospaced", "bold", "italic", "link", "script")
    return [name for name, is_so in zip(names, found, strict=True) if is_so]


def _colours(patch: np.ndarray) -> list[float]:
    """The darkness and the tint of the ground and of the print, and how much of the box the print covers."""
    if not patch.size:
        return [0] * 5
    ground, mean = cv2.mean(patch[:1])[:3], cv2.mean(patch)[:3]
    darkest, lightest = cv2.minMaxLoc(patch[..., 1])[:2]
    is_on_dark = mean[1] - darkest < lightest - mean[1]
    ground_shade, shade = (darkest, lightest) if is_on_dark else (lightest, darkest)
    ink = [abs(a - b) for a, b in zip(ground, mean, strict=True)]
    return [
        1 - ground_shade / 255,
        (max(ground) - min(ground)) / 255,
        1 - shade / 255,
        (max(ink) - min(ink)) / (max(ink) + 5),
        2 * abs(ground_shade - mean[1]) / (lightest - darkest + 1),
    ]


def _typical(values: np.ndarray, weights: np.ndarray) -> float:
    """The weighted median."""
    order = np.argsort(values)
    return float(values[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2 - 1e-3)]])


def _share_alike(keys_N: np.ndarray, letters_N: np.ndarray) -> np.ndarray:
    """The share of the page's letters that have each node's key."""
    groups_N = np.unique(keys_N, return_inverse=True)[1]
    return np.sqrt(np.bincount(groups_N, letters_N)[groups_N] / (letters_N.sum() + 1))


def _alignment(boxes_N4: np.ndarray, sizes_N: np.ndarray) -> np.ndarray:
    """How each node stands among those near it: the room on each side in its column, and how many are in line."""
    found = np.zeros((len(boxes_N4), 8), np.float32)
    for own, near in nearby(boxes_N4):
        (x0, y0, x1, y1), (left, top, right, bottom) = boxes_N4[own].T[:, :, None], boxes_N4[near].T
        ems = sizes_N[own, None]
        is_close = abs(top - y0) < 8 * ems
        is_in_column = is_close & (left < x1) & (right > x0) | (near == own[:, None])
        rooms = [np.where(is_in_column, room, 0).max(axis=1) / ems[:, 0] for room in (right - x1, x0 - left)]
        same_left, same_right, same_middle = (abs(a) < 1 for a in (left - x0, right - x1, (left + right - x0 - x1) / 2))
        is_in_row = (top < (y0 + y1) / 2) & ((y0 + y1) / 2 < bottom)
        alike = (same_left & is_close, same_right & is_close, same_middle & is_close, same_left, is_in_row, is_close)
        found[own] = np.arcsinh(np.column_stack([*rooms, *(each.sum(axis=1) for each in alike)])) / 2
    return found


def _rules_around(page: Analysis, boxes_N4: np.ndarray) -> np.ndarray:
    """The distance to the nearest rule above, below, left and right of each node, and that rule's length."""
    found = np.zeros((len(boxes_N4), 4, 2), np.float32)
    found[..., 0] = _NOWHERE_PT
    transposed = [1, 0, 3, 2]
    for first, nodes_N4, rules_R4 in (
        (0, boxes_N4, page.rules.horizontal_R4),
        (2, boxes_N4[:, transposed], page.rules.vertical_R4[:, transposed]),
    ):
        starts, tops, ends, bottoms = rules_R4.astype(np.float32).T
        for own, _ in nearby(boxes_N4) if len(rules_R4) else ():
            x0, y0, x1, y1 = nodes_N4[own].T[:, :, None]
            is_in_line, below = (starts < (x0 + x1) / 2) & ((x0 + x1) / 2 < ends), (tops + bottoms - y0 - y1) / 2
            for side, away in enumerate((-below, below), first):
                away = np.where(is_in_line & (away > 0), away - (y1 - y0) / 2, _NOWHERE_PT)
                found[own, side, 0] = away.min(axis=1)
                found[own, side, 1] = (ends - starts)[away.argmin(axis=1)] * (away.min(axis=1) < _NOWHERE_PT)
    return found
