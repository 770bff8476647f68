"""Draws running heads, running feet and page numbers, as the CSS of the page's margin boxes."""

from collections.abc import Callable

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.look import Look
from pagefork.weak_labels.printing.markup import css_string

_NUMBERS = {
    "counter(page)": 14, '"Page " counter(page)': 2, '"Page " counter(page) " of 240"': 2, '"– " counter(page) " –"': 1,
    "counter(page, lower-roman)": 1, 'counter(page) " | Page"': 0.5, '"3-" counter(page)': 0.5,
    '"[" counter(page) "]"': 0.3,
}  # fmt: skip
_PLACES = ("left", "center", "right")


def furniture(chance: Chance, look: Look, phrase: Callable[[], str]) -> str:
    number = chance.weighted(_NUMBERS)
    boxes: dict[tuple[str, int], str] = {}
    for edge, share in (("top", 0.12 if look.is_slides else 0.55), ("bottom", 0.4)):
        for place in chance.sample(range(3), chance.pick(1, 1, 2)) * chance.maybe(share):
            lines = (css_string(phrase()) for _ in range(1 + chance.maybe(0.12)))
            boxes[edge, place] = ' "\\a" '.join(lines)
    if chance.maybe(0.88):
        spot = chance.pick(("bottom", 1), ("bottom", 2), ("bottom", 2), ("top", 2), ("bottom", 0))
        joint = css_string(chance.pick("  |  ", "   ", " • ", "       "))
        boxes[spot] = f"{boxes[spot]} {joint} {number}" if spot in boxes else number
    size = min(look.size, 11) * chance.uniform(0.7, 1.05)
    shared = f"""font: {chance.pick("", "", "", "italic", "bold")} {size}pt/1.2 '{chance.pick(*look.faces[:2]).family}';
  color: {chance.pick(look.ink, look.ink, look.accent, "#777")}; white-space: pre;
  {chance.sometimes(0.2, "text-transform: uppercase;")}"""
    edges = {
        "top": _edge(chance, look, "bottom", look.margins[0]),
        "bottom": _edge(chance, look, "top", look.margins[2]),
    }

    def rules(places: tuple[str, ...]) -> str:
        return " ".join(
            f"@{edge}-{name} {{ content: {boxes.get((edge, place), css_string(''))}; {shared} {edges[edge]} }}"
            for edge in edges
            for place, name in enumerate(places)
            if (edge, place) in boxes or (name != "center" and any(own == edge for own, _ in boxes))
        )

    return f"""@page :first {{ counter-increment: page {chance.count(1, 230)} }}
@page :right {{ {rules(_PLACES)} }} @page :left {{ {rules(_PLACES[:: chance.pick(1, -1)])} }}"""


def _edge(chance: Chance, look: Look, inner: str, margin_pt: int) -> str:
    gap = chance.uniform(0.15, 1) * max(min(margin_pt - 32, 34), 4)
    rule = f"border-{inner}: {chance.skewed(0.5, 2)}pt solid {chance.pick(look.accent, '#999')}; padding-{inner}: 3pt"
    band = f"background: {look.accent}; color: #fff; height: 26pt; padding-inline: 6pt; margin-block: auto"
    if margin_pt > 36 and chance.maybe(0.07):
        return band
    return f"vertical-align: {inner}; margin-{inner}: {gap}pt; {chance.sometimes(0.3, rule)}"
