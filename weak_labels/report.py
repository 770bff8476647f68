"""The report of a labelling job: its yield, its failures by reason, and its unverified pages by problem."""

from collections import Counter
from dataclasses import dataclass, field

from pagefork.errors import kind_of
from pagefork.weak_labels.tasks import PaperSummary

_KINDS_SHOWN = 12
_KINDS_KEPT = 1000  # A million papers have more kinds of TeX error than anyone would read.


@dataclass
class LabelReport:
    seconds: float = 0
    labelled: int = 0
    skipped: int = 0
    pages: int = 0
    verified: int = 0
    can_train: int = 0
    failed: Counter[str] = field(default_factory=Counter)
    unfinished: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    problems: Counter[str] = field(default_factory=Counter)
    parts_left_out: Counter[str] = field(default_factory=Counter)

    def add(self, summary: PaperSummary) -> None:
        self.labelled += 1
        self.pages += summary.pages
        self.verified += summary.verified
        self.can_train += summary.can_train
        self.dropped.update(summary.outcome.dropped)
        self.problems += summary.problems
        self.parts_left_out += summary.left_out

    def fail(self, reason: str) -> None:
        kind = kind_of(reason)
        self.failed[kind if kind in self.failed or len(self.failed) < _KINDS_KEPT else "other reasons"] += 1

    def __str__(self) -> str:
        tried = self.labelled + self.failed.total()
        lines = [
            f"Papers: {self.labelled:,} labelled, {self.failed.total():,} failed, "
            f"{self.skipped:,} already in the dataset." + (f" Yield: {self.labelled / tried:.1%}." if tried else ""),
            f"New pages: {self.pages:,}, of which {self.verified:,} are verified"
            + (f" ({self.verified / self.pages:.1%}) and {self.can_train:,} can train." if self.pages else "."),
            f"Labelling took {self.seconds:.1f} s.",
        ]
        parts = {
            "Papers left out": self.left_out,
            "Pages dropped, by reason": self.dropped,
            "Parts of documents left out": self.parts_left_out,
            "Failures, by reason": self.failed,
            "Unverified pages, by problem": self.problems,
            "Papers left for a rerun, through no fault of theirs": self.unfinished,
        }
        for title, counts in parts.items():
            shown = counts.most_common(_KINDS_SHOWN)
            rest = counts.total() - sum(count for _, count in shown)
            if rest:
                shown.append(("others", rest))
            if shown:
                lines += [f"{title}:", *(f"{count:9,}  {kind}" for kind, count in shown)]
        return "\n".join(lines)
