"""The short names of arXiv's licences."""

import re
from collections.abc import Iterable

from pagefork.errors import PageforkError

LICENCES = ("arxiv", "cc0", "cc-by", "cc-by-sa", "cc-by-nc-sa", "cc-by-nc-nd", "public-domain")


def check_licences(names: Iterable[str]) -> None:
    if unknown := sorted(set(names) - set(LICENCES)):
        raise PageforkError(f"{unknown[0]!r} is not one of arXiv's licences: {', '.join(LICENCES)}")


def short_name(url: str | None) -> str:
    """arXiv's oldest papers have no URL, and are under its own licence."""
    if found := re.search(r"creativecommons\.org/licenses/(by[a-z-]*)", url or ""):
        return f"cc-{found[1]}"
    if "publicdomain" in (url or ""):
        return "cc0" if "publicdomain/zero" in (url or "") else "public-domain"
    return "arxiv"
