"""Logs a run's figures to `metrics.jsonl`, wandb and the console."""

import json
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from itertools import takewhile
from pathlib import Path
from statistics import median
from typing import Any

from pagefork.training.config import Config
from pagefork.training.data.augment import Sample
from pagefork.training.run_folder import METRICS, RunFolder, logged_step
from pagefork.training.task import Figures, Validation

_SHOWN = {
    "loss": "loss {:.4f}",
    "validation_loss": "validation {:.4f}",
    "validation_map_50": "validation mAP {:.3f}",
    "read_score": "reading {:.3f}",
    "tokens_per_s": "{:,.0f} tokens/s",
    "mfu": "MFU {:.0%}",
    "seconds": "{:.1f} s",
    "pages_too_long": "({} pages left out as longer than sequence_tokens)",
    "pages_without_content": "({} pages left out for a block with no content)",
}


@contextmanager
def open_log(
    config: Config, folder: RunFolder, resumed_at: int
) -> Iterator[Callable[[Figures, Mapping[str, Validation]], None]]:
    """Yields a function that logs a step. Each validation's figures and pages get its name as their prefix."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    run = wandb.init(
        project=os.environ.get("WANDB_PROJECT", "pagefork"),
        group=Path(config.output).name,  # Each resumption is a wandb run of its own, in this group.
        dir=config.output,
        mode=config.wandb,
        config=config.model_dump(),
        # wandb's links would replace any of the user's that have the same names.
        settings=wandb.Settings(console="off", silent=True, symlink=False),
    )
    folder.check(METRICS)
    folder.confirm()
    with ExitStack() as stack:
        # As a context manager, wandb's run would print the traceback of every error.
        stack.push(lambda failure, *_: run.finish(exit_code=int(failure is not None)))
        lines = stack.enter_context(folder.path(METRICS).open("a+b"))
        lines.seek(0)
        kept = takewhile(lambda line: 0 < (logged_step(line) or 0) <= resumed_at, lines)
        # The steps after the checkpoint are about to run again, so their lines are dropped.
        lines.truncate(sum(map(len, kept)))
        recent_s: deque[float] = deque(maxlen=20)

        def log(figures: Figures, validations: Mapping[str, Validation]) -> None:
            step, pages = int(figures["step"]), {}
            for kind, (scores, shown, _) in validations.items():
                figures = figures | {f"{kind}_{name}": value for name, value in scores.items()}
                if shown:
                    pages[f"{kind}_pages"] = list(map(_with_boxes, shown))
            folder.confirm()
            lines.write(json.dumps(figures).encode() + b"\n")
            lines.flush()
            run.log(figures | pages, step=step)
            recent_s.append(figures["seconds"])
            left = timedelta(seconds=round(median(recent_s) * (config.steps - step)))
            parts = (form.format(figures[name]) for name, form in _SHOWN.items() if name in figures)
            # Ray Train would show a `print` twice.
            sys.stderr.write(f"step {step}/{config.steps}  {'  '.join(parts)}  {left} left\n")

        yield log


def _with_boxes(sample: Sample) -> Any:
    import wandb

    names = sorted({region.category for region in sample.page.regions})
    boxes = [
        {
            "position": dict(zip(("minX", "minY", "maxX", "maxY"), region.bbox, strict=True)),
            "class_id": names.index(region.category),
            "box_caption": region.category,
        }
        for region in sample.page.regions
    ]
    drawn = {"regions": {"box_data": boxes, "class_labels": dict(enumerate(names))}} if boxes else None
    return wandb.Image(sample.image().convert("RGB"), caption=sample.page.name, boxes=drawn)
