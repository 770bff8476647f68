"""Formats scores as a table to read, or as JSON."""

import math
from collections.abc import Container, Mapping
from typing import Any

from pagefork.evaluation.scores import MIN_PAGES, Difference, Scores

_WORST = 3


def worst_pages(scores: Scores) -> dict[str, list[tuple[str, float]]]:
    """For each score, its worst pages among those that are not perfect."""
    worst = {}
    for key in dict.fromkeys(key for page in scores.by_page for key in page):
        values = [(name, page[key]) for name, page in zip(scores.names, scores.by_page, strict=True) if key in page]
        loss = (lambda item: item[1]) if key.endswith("_edit") else (lambda item: 1 - item[1])
        worst[key] = sorted((item for item in values if loss(item) > 1e-9), key=loss, reverse=True)[:_WORST]
    return worst


def as_json(scores: Scores, differences: Mapping[str, Difference], unjudged: Container[str] = ()) -> dict[str, Any]:
    """The scores as nested objects, so `text.f1` is `f1` inside `text`. A score that no page has is null."""

    def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
        tree: dict[str, Any] = {}
        for key, value in flat.items():
            group, _, name = key.rpartition(".")
            (tree.setdefault(group, {}) if group else tree)[name] = value
        return tree

    result = nested({key: None if math.isnan(value) else value for key, value in scores.figures().items()})
    result["by_page"] = {name: nested(page) for name, page in zip(scores.names, scores.by_page, strict=True)}
    if differences:
        result["baseline"] = nested(
            {key: own._asdict() | {"verdict": _verdict(key, own, unjudged)} for key, own in differences.items()}
        )
    return result


def as_table(scores: Scores, differences: Mapping[str, Difference], unjudged: Container[str] = ()) -> str:
    figures = scores.figures()
    groups = list(dict.fromkeys(key.rpartition(".")[0] for key in figures))
    lines = [f"{'':26}{'score':>9}"]
    if differences:
        lines[0] += f"{'baseline':>10}{'change':>9}  95% interval"
    for key in sorted(figures, key=lambda key: groups.index(key.rpartition(".")[0])):
        line = f"{key:26}" + (f"{'-':>9}" if math.isnan(figures[key]) else f"{figures[key]:9.3f}")
        if change := differences.get(key):
            line += f"{change.baseline:10.3f}{change.difference:+9.3f}  "
            interval = f"{change.low:+.3f} to {change.high:+.3f}  {_verdict(key, change, unjudged) or ''}"
            line += "no verdict" if key in unjudged else interval.rstrip()
        lines.append(line)
    if any(key in unjudged for key in differences):
        lines += ["", f"A verdict needs at least {MIN_PAGES} pages that have the score."]
    for key, pages in worst_pages(scores).items():
        if pages and not key.endswith(("precision", "recall")):
            lines += ["", f"Worst in {key}:", *(f"{value:9.3f}  {name}" for name, value in pages)]
    return "\n".join(lines)


def _verdict(key: str, change: Difference, unjudged: Container[str]) -> str | None:
    if key in unjudged or (change.low <= 1e-12 and change.high >= -1e-12):
        return None
    return "better" if (change.difference < 0) == key.endswith("_edit") else "worse"
