"""Everything that needs a GPU, within nine minutes: the kernels' parity, the training step, and the serving replay.

The model has Qwen3-VL-2B's shape and random weights, so nothing is downloaded. Its step needs a GPU of 48 GB.
It needs torch and transformers, and Pillow for the replay. A part that fails or runs out of time costs only its own
figures, and the script then exits with 1. Without a GPU everything is tiny, which shows only that the script runs.
"""

import argparse
import gc
import json
import signal
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

# This lets it run on a machine where pagefork is not installed.
sys.path.append(str(Path(__file__).resolve().parents[1]))

import torch
import transformers
from parts.parity import parity
from parts.shapes import Shape, qwen_sizes, saved_shapes, saved_sheets
from parts.stepper import BUDGET, ON_GPU, Stepper, example, one_worker, packs

from pagefork.model.attention import DEFAULT_BACKEND
from pagefork.training.branches.packing import pack

_FAST = ("split", "varlen", "flex") if ON_GPU else ("split", "varlen")  # On a CPU, flex has no gradients.
_TOKENS = BUDGET if ON_GPU else 256
_REPLAYED, _AT_ONCE = (160, [48, 96]) if ON_GPU else (4, [2])
# The share of the time limit by which each part must end. What is left is for the imports, and for stopping.
_ENDS = {"parity": 0.15, "training": 0.5, "replay": 0.95}

Row = dict[str, Any]
Rows = dict[str, Row]


class Attempts:
    """Runs pieces of work within their part's time, and keeps the reasons of those that fail."""

    def __init__(self, limit_s: float) -> None:
        self._limit_s, self.failures, self.began = limit_s, dict[str, str](), time.monotonic()

    def run(self, part: str, name: str, work: Callable[[], Row]) -> Rows:
        """The work's row under its name, or no row if it failed."""
        gc.collect()
        torch.cuda.empty_cache()  # The engine sizes its cache by the memory that training has left.
        left_s = self.began + _ENDS[part] * self._limit_s - time.monotonic()
        signal.signal(signal.SIGALRM, _give_up)
        try:
            try:
                # The alarm repeats, since an event loop may swallow an exception.
                signal.setitimer(signal.ITIMER_REAL, max(left_s, 0.001), 5)
                return {name: work()}
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except Exception as error:
            self.failures[f"{part}, {name}"] = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            return {}


def _give_up(*_: object) -> None:
    raise TimeoutError("it ran out of time; raise --minutes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=9, help="the time limit (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if not 0 < args.minutes <= 24 * 60:
        parser.error("--minutes must be above 0, and at most a day")
    attempts, shapes = Attempts(60 * args.minutes), _sized(saved_shapes())
    parities, steps, replayed = _parities(attempts, shapes), _steps(attempts, shapes), _replay(attempts, shapes)
    result = {
        "device": torch.cuda.get_device_name() if ON_GPU else "a CPU",
        "torch": torch.__version__,
        "transformers": transformers.__version__,
        "full_size": ON_GPU,
        "tokens": _TOKENS,
        "parity_passed": len(parities) == len(_FAST) and all(row["passed"] for row in parities.values()),
        "training_speedup": _speedup(steps, DEFAULT_BACKEND, "dense_by_page"),
        "compiled_over_eager": _speedup(steps, DEFAULT_BACKEND, "eager"),
        "split_over_varlen": _speedup(steps, "split", "varlen"),
        **{name: steps.get(DEFAULT_BACKEND, {}).get(name) for name in ("tokens_per_s", "mfu", "peak_memory_gb")},
        "replay_speedup": replayed.get("speedup"),
        "pages_per_s": replayed.get("pages_per_s"),
        "seconds": time.monotonic() - attempts.began,
        "failures": attempts.failures,
        "parity": parities,
        "training": steps,
        "replay": replayed,
    }
    print(json.dumps(result) if args.json else _as_markdown(result))
    sys.exit(1 if attempts.failures or not result["parity_passed"] else 0)


def _sized(shapes: list[Shape]) -> list[Shape]:
    """Real pages' shapes. On a CPU, each is a strip with a few short blocks."""
    if ON_GPU:
        return shapes
    return [Shape(1, 50, [min(length, 8) for length in each.branches[:4]], None, each.is_given) for each in shapes]


def _parities(attempts: Attempts, shapes: Sequence[Shape]) -> Rows:
    """The pack is half full, since the dense mask's memory in fp32 grows with the square of its length."""
    rows, segments = Rows(), pack(next(packs(list(map(example, shapes)), _TOKENS // 2))).segments
    for name in _FAST:
        rows |= attempts.run("parity", name, partial(parity, name, segments, qwen_sizes(ON_GPU)[0], _TOKENS))
    return rows


def _steps(attempts: Attempts, shapes: Sequence[Shape]) -> Rows:
    """Each step has the tower in it. The headline's backends go first, in case time or memory runs out.

    On a GPU all are compiled but `eager`, which is the default backend with every layer recomputed.
    """
    rows, examples = Rows(), list(map(example, shapes))

    @cache
    def stepper(*, compiled: bool) -> Stepper:
        return Stepper(*qwen_sizes(ON_GPU), compiled=compiled, tower=True)

    def timed(name: str) -> Row:
        backend = DEFAULT_BACKEND if name == "eager" else name
        return stepper(compiled=ON_GPU and name != "eager").time(backend, examples, _TOKENS)

    with one_worker():
        for name in dict.fromkeys((DEFAULT_BACKEND, "dense_by_page", *_FAST, "dense", "eager")):
            if name == "eager":  # Two models do not fit.
                stepper.cache_clear()
            rows |= attempts.run("training", name, partial(timed, name))
            if name not in rows:  # A step that was cut off leaves FSDP in the middle of a pass.
                stepper.cache_clear()
    return rows


def _replay(attempts: Attempts, shapes: Sequence[Shape]) -> Row:
    def replayed() -> Row:
        from parts.replay import replay_shapes  # Only this part needs Pillow.

        torch.compiler.reset()  # Training has used up some of the variants that torch keeps of each layer.
        sheets = {kind: _sized(own)[:_REPLAYED] for kind, own in saved_sheets().items()}
        return replay_shapes("local", shapes[:_REPLAYED], _AT_ONCE, sheets)

    return attempts.run("replay", "local", replayed).get("local", {})


def _speedup(steps: Rows, name: str, baseline: str) -> float | None:
    return steps[baseline]["seconds"] / steps[name]["seconds"] if {name, baseline} <= steps.keys() else None


def _as_markdown(result: dict[str, Any]) -> str:
    size = "Qwen3-VL-2B's shape" if ON_GPU else "a tiny shape, whose figures say nothing of a GPU's"
    lines = ["\nOn {device}, with torch {torch} and transformers {transformers}, in {seconds:.0f} s".format(**result)]
    lines[0] += f", at {size}."
    lines += _table("Relative error against `dense` in fp32", result["parity"])
    steps = {
        name: row | {"against dense_by_page": _speedup(result["training"], name, "dense_by_page")}
        for name, row in result["training"].items()
    }
    lines += _table(f"A step of {_TOKENS:,} tokens", steps)
    for level in result["replay"].get("levels", ()):
        title = f"Replay of {_REPLAYED} pages, {level['admitted']} at once"
        lines += _table(title, {name: own for name, own in level.items() if isinstance(own, dict)})
        lines += ["", f"Branches give {level['speedup']:.2f} times the pages a second."]
    return "\n".join([*lines, *(f"\nFAILED: {name}: {reason}" for name, reason in result["failures"].items())])


def _table(title: str, rows: Rows) -> list[str]:
    columns = list(next(iter(rows.values()), ()))
    cells = [[title, *columns], ["---"] * (len(columns) + 1)]
    cells += [[f"`{name}`", *map(_cell, row.values())] for name, row in rows.items()]
    return ["", *(f"| {' | '.join(row)} |" for row in cells)] if rows else []


def _cell(value: float | bool | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    return "" if value is None else f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


if __name__ == "__main__":
    main()
