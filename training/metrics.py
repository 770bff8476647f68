"""Where a run's figures go: `metrics.jsonl`, wandb and the console."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pagefork.training.config import Config

Log = Callable[[dict[str, float]], None]


@contextmanager
def open_log(config: Config, resumed_at: int) -> Iterator[Log]:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    file = Path(config.output, "metrics.jsonl")
    # Steps after the checkpoint are about to run again.
    kept = file.read_text().splitlines(keepends=True)[:resumed_at] if file.exists() else []
    file.write_text("".join(kept))
    settings = wandb.Settings(console="off", silent=True)
    project = os.environ.get("WANDB_PROJECT", "pagefork")
    run = wandb.init(
        project=project, dir=config.output, mode=config.wandb, config=config.model_dump(), settings=settings
    )
    with run, file.open("a", buffering=1) as lines:

        def log(figures: dict[str, float]) -> None:
            lines.write(json.dumps(figures) + "\n")
            run.log(figures, step=int(figures["step"]))
            line = "step {step}/{steps}  loss {loss:.4f}  {seconds:.1f} s".format(steps=config.steps, **figures)
            too_long = figures["pages_too_long"]
            line += f"  (pages left out as longer than sequence_tokens: {too_long})" * bool(too_long)
            sys.stderr.write(line + "\n")  # Ray Train would show a `print` twice

        yield log
