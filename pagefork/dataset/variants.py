"""The ids of variants. A variant is one source set in one style, and its id is `SOURCE@STYLE.NUMBER`."""

import re

_VARIANT = re.compile(r"@([\w-]+)\.\d+$")


def variant_id(source: str, style: str, number: int) -> str:
    return f"{source}@{style}.{number}"


def source_of(paper_id: str) -> str:
    """The id of the source that was set, which is the id itself for a paper as its authors set it."""
    return _VARIANT.sub("", paper_id)


def style_of(paper_id: str) -> str | None:
    found = _VARIANT.search(paper_id)
    return found[1] if found else None
