"""Which pages a run takes, and which papers validate. A paper is on the same side in all of the run's datasets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from pagefork.dataset.reader import Entry
from pagefork.dataset.split import share_that_holds_out_one
from pagefork.training.config import VerifiedOnly


def is_taken(entry: Entry, verified_only: VerifiedOnly) -> bool:
    return entry.can_train if verified_only == "auto" else entry.verified or not verified_only


@dataclass(frozen=True)
class HeldOut:
    """Papers are known by their lots, which are their hashes as numbers from 0 to 1."""

    share: float  # Every lot below this is held out,
    lots: tuple[float, ...] = ()  # and so are these, for the datasets that have none below it.
    validates_unverified: bool = False  # This is true only of a resumed run that began so.

    def __contains__(self, lot: float) -> bool:
        return lot < self.share or lot in self.lots


def one_of_each(
    share: float, datasets: Iterable[Iterable[float]], can_spare: Callable[[HeldOut], bool], *, is_mix: bool
) -> HeldOut:
    """Holds out the share, and the lowest lot that can be spared of each dataset that would have none.

    `datasets` has the lots of their verified pages. A handful of papers that train alone spare none, as in `eval`. In
    a mix they do, since the figures would otherwise say nothing of the pages that were added to teach something.
    """
    held = HeldOut(share)
    for lots in map(sorted, map(set, datasets)) if share else ():
        if not any(lot in held for lot in lots) and (is_mix or share_that_holds_out_one(lots, share) != share):
            larger = (replace(held, lots=(*held.lots, lot)) for lot in lots)
            held = next(filter(can_spare, larger), held)
    return held
