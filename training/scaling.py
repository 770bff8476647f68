"""Measures strong scaling: the global batch stays the same, so every number of nodes does the same work."""

import json
import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from pagefork.errors import OutputError
from pagefork.training.config import Config
from pagefork.training.run_folder import METRICS, SETTINGS, RunFolder

STEPS, WARMUP_STEPS = 12, 2


def seconds_a_step(config: Config) -> float | None:
    """The time of a step, or None until such a run has ended. Raises if the folder's files are of another run."""
    run = RunFolder(config.output)
    run.check(METRICS, SETTINGS)
    if run.checkpoints():
        raise OutputError(f"{run.folder} holds a training run, and not a sweep's; give another --output")
    if not run.path(SETTINGS).exists():
        return None
    earlier, now = json.loads(run.path(SETTINGS).read_bytes()), config.model_dump(mode="json", exclude={"output"})
    if changed := [f"{name} = {earlier[name]}" for name, value in now.items() if earlier.get(name, value) != value]:
        raise OutputError(f"{run.path(SETTINGS)} is of a sweep with {', '.join(changed)}; give another --output")
    if not run.path(METRICS).exists():
        return None
    lines = run.path(METRICS).read_text().splitlines()
    return median(json.loads(line)["seconds"] for line in lines[WARMUP_STEPS:])


def compare(seconds: Mapping[int, float]) -> list[dict[str, Any]]:
    """`efficiency` is 1 when twice the nodes halve a step's time.

    For other ratios of nodes it is the mean per doubling.
    """
    rows: list[dict[str, Any]] = []
    for nodes, own in sorted(seconds.items()):
        row = {"nodes": nodes, "seconds": own, "speedup": seconds[min(seconds)] / own, "efficiency": None}
        if rows:
            row["efficiency"] = (rows[-1]["seconds"] / own) ** (1 / math.log2(nodes / rows[-1]["nodes"])) / 2
        rows.append(row)
    return rows


def as_table(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = ["nodes  seconds a step  speedup  efficiency of the doubling"]
    for row in rows:
        efficiency = f"{row['efficiency']:.0%}" if row["efficiency"] else ""
        lines.append("{nodes:5}  {seconds:14.2f}  {speedup:7.2f}  ".format(**row) + efficiency)
    return "\n".join(lines)
