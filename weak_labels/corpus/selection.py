"""Which papers a job takes: by arXiv's metadata, by a list to leave out, and by a sample."""

import hashlib
import heapq
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import fsspec
from tqdm import tqdm

from pagefork.dataset.arxiv import same_paper_key
from pagefork.dataset.licences import check_licences, short_name
from pagefork.errors import PageforkError
from pagefork.storage.disk_dict import DiskDict
from pagefork.weak_labels.corpus.exclusions import Exclusions
from pagefork.weak_labels.corpus.inputs import PaperInput


@dataclass(frozen=True)
class Filters:
    metadata: str | None = None
    licences: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None
    exclude: str | None = None
    limit: int | None = None


class _Record(NamedTuple):
    licence: str | None  # A URL. arXiv's oldest papers have none.
    subjects: str
    submitted: str


class Selection:
    def __init__(self, filters: Filters) -> None:
        self._filters = filters
        self._has_conditions = bool(filters.licences or filters.subjects or filters.since or filters.until)
        if self._has_conditions and not filters.metadata:
            raise PageforkError("a licence, a subject or a date can be chosen only with --metadata")
        check_licences(filters.licences)
        if filters.limit is not None and filters.limit < 1:
            raise PageforkError("--limit must be at least 1")
        self.left_out: Counter[str] = Counter()
        self._records = DiskDict()
        if filters.metadata:
            self._records.update(_read_metadata(filters.metadata))
        self.exclusions = Exclusions(line for _, line in (_lines(filters.exclude) if filters.exclude else ()))

    def settings(self) -> dict[str, Any]:
        """The settings that decide a dataset's papers. A newer copy of the metadata counts as the same setting."""
        filters = self._filters
        return {
            "metadata": bool(filters.metadata),
            "licence": sorted(set(filters.licences)),
            "subject": sorted({subject.lower() for subject in filters.subjects}),
            "since": filters.since and str(filters.since),
            "until": filters.until and str(filters.until),
            "exclude": self.exclusions.summary() if filters.exclude else None,
            "limit": filters.limit,
        }

    def choose(self, batches: Iterable[list[PaperInput]]) -> Iterable[list[PaperInput]]:
        """Yields the chosen papers in batches.

        A sample depends only on the papers' names, so a rerun draws the same one.
        """
        wanted = (list(filter(self._wants, batch)) for batch in batches)
        if self._filters.limit is None:
            return wanted
        sources = (paper for batch in wanted for paper in batch if not paper.refusal)
        return [
            heapq.nsmallest(
                self._filters.limit, sources, key=lambda paper: hashlib.sha256(paper.name.encode()).digest()
            )
        ]

    def licence(self, paper: PaperInput) -> str | None:
        record = self._records.get(same_paper_key(paper.name))
        return _Record(*record).licence if record else None

    def _wants(self, paper: PaperInput) -> bool:
        if reason := self._objection(same_paper_key(paper.name)):
            self.left_out[reason] += 1
        return not reason

    def _objection(self, key: str) -> str | None:
        filters = self._filters
        if self.exclusions.excludes(key):
            return "excluded"
        if not self._has_conditions:
            return None
        if key not in self._records:
            return "not in the metadata"
        record = _Record(*self._records[key])
        if filters.licences and short_name(record.licence) not in filters.licences:
            return "of another licence"
        subjects = {
            name for subject in record.subjects.lower().split() for name in (subject, subject.partition(".")[0])
        }
        if filters.subjects and subjects.isdisjoint(map(str.lower, filters.subjects)):
            return "of another subject"
        if (filters.since or filters.until) and not str(filters.since or date.min) <= record.submitted <= str(
            filters.until or date.max
        ):
            return "of another date"
        return None


def _lines(location: str) -> Iterator[tuple[int, str]]:
    try:
        with fsspec.open(location, "rt", compression="infer", encoding="utf-8-sig", expand=False) as lines:
            yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    except UnicodeDecodeError as error:
        raise PageforkError(f"{location} is not UTF-8 text") from error
    except (OSError, EOFError) as error:
        raise PageforkError(f"{location} cannot be read: {error}") from error


def _read_metadata(location: str) -> Iterator[tuple[str, _Record]]:
    """Reads arXiv's metadata snapshot, which has a JSON object on each line."""
    for number, line in tqdm(_lines(location), "Reading the metadata", unit=" papers", delay=2):
        try:
            row = json.loads(line)
            first = (
                parsedate_to_datetime(row["versions"][0]["created"]).date()
                if row.get("versions")
                else row.get("update_date")
            )
            yield (
                same_paper_key(row["id"]),
                _Record(row.get("license"), str(row.get("categories") or ""), str(first or "")),
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PageforkError(
                f"line {number} of {location} is not a record of arXiv's metadata: {error!r}"
            ) from error
