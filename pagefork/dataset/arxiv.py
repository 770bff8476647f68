"""Parses arXiv's ids, in the forms that people type and that its files use."""

import re
from typing import NamedTuple

_ID = re.compile(
    r"(?:arxiv[:_-]\s*|(?:https?://)?(?:[\w.]+\.)?arxiv\.org/[\w-]+/)?"
    r"(?:(?P<new>\d{4}\.\d{4,5})|(?P<archive>[a-z]+(?:-[a-z]+)?)(?:\.[a-z]{2})?[/_]?(?P<old>\d{7}))"
    r"(?P<version>v\d+)?(?:\.pdf)?/?",
    re.ASCII,
)


class ArxivId(NamedTuple):
    paper: str  # Such as `1707.08043` or `hep-th/9901001`.
    version: str  # Such as `v2`, or empty for the latest.

    @property
    def stem(self) -> str:
        """The id as it appears in file names in arXiv's bulk shards."""
        return self.paper.replace("/", "") + self.version


def parse_id(text: str) -> ArxivId | None:
    found = _ID.fullmatch(text.strip().lower())
    return ArxivId(found["new"] or f"{found['archive']}/{found['old']}", found["version"] or "") if found else None


def same_paper_key(name: str) -> str:
    """A key that is the same for all versions of a paper. A name that is not an arXiv id is its own key."""
    return found.paper if (found := parse_id(name)) else name.strip().casefold()
