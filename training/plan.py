"""What a run will do and need, worked out before it starts: with no device, no cluster and no weights."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from pagefork.training.config import Config
from pagefork.training.data.corpus import count
from pagefork.training.data.survey import Survey


@dataclass(frozen=True)
class Needs:
    """The part of a plan that depends on the model. A detector's plan has none of it."""

    tokens: int | None = None  # In one pass over the pages.
    run_tokens: int | None = None
    peak_gb: float | None = None  # Of each worker's device.
    recomputed_layers: int | None = None
    disk_gb: float | None = None
    hours: float | None = None
    lines: list[str] = field(default_factory=list)  # The same in words, with how each was worked out.


class RunPlan:
    def __init__(self, config: Config, survey: Survey[Any]) -> None:
        self._datasets, self._warmup_steps = survey.datasets, config.warmup_steps
        self.pages, pages_a_step = sum(own.pages for own in survey.datasets), survey.pages_a_batch * config.global_batch
        self.steps = config.steps
        if config.epochs:  # Rounding comes first, so that an error in the last bit does not add a step.
            self.steps = min(self.steps, max(math.ceil(round(config.epochs * self.pages / pages_a_step, 6)), 1))
        self.run_pages = self.steps * pages_a_step
        self.needs = Needs()

    def as_dict(self) -> dict[str, Any]:
        figures = {name: value for name, value in asdict(self.needs).items() if name != "lines"}
        return {"pages": self.pages, "epochs": self.run_pages / self.pages, "steps": self.steps, **figures}

    def as_text(self) -> str:
        lines, weights = [], sum(own.source.weight for own in self._datasets)
        for own in self._datasets:
            passes = self.run_pages * own.source.weight / weights / own.pages
            about = "about " if own.scale > 1 and own.left_out else ""
            left_out = "".join(f", {about}{round(n * own.scale):,} {kind}" for kind, n in sorted(own.left_out.items()))
            lines.append(
                f"{own.source.location}: {about}{own.pages:,} pages train, {count(own.source.validation):,} validate"
                f"{left_out}; {passes:,.2f} passes"
            )
        lines.append(f"Steps: {self.steps:,}, of {self.run_pages / self.steps:,.1f} pages each")
        if self._warmup_steps >= self.steps:
            lines[-1] += f". The run ends within its {self._warmup_steps} warmup_steps; lower those, or global_batch"
        return "\n".join(lines + self.needs.lines)
