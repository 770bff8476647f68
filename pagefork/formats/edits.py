"""What the formats of annotation tools share: a page as it comes back, and our record of the page that went out."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from pagefork.errors import PageforkError, require_version
from pagefork.formats.docparser import CATEGORIES as _DOCPARSER
from pagefork.page import BLOCKS, CONTAINERS, PARTS, Page, Region

FORMAT_VERSION = 1
CATEGORIES = (*BLOCKS, *CONTAINERS, *PARTS)
# The names that DocLayNet and PubLayNet use. `_LEAVES` is for sets in which, say, a `table` has no `tabular` inside.
_FOREIGN = {
    "caption": "figure_caption", "list_item": "item", "page_header": "header", "page_footer": "footer",
    "picture": "graphic", "image": "graphic", "section_header": "heading", "paragraph": "text",
}  # fmt: skip
_LEAVES = {"table": "tabular", "figure": "graphic", "list": "item", "equation": "formula"}
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")
_ONLY_IN_RESULTS = ("timing", "words_from", "alt_text")


class Edit(NamedTuple):
    """A page as an annotation tool saved it."""

    page: Page  # A region that pagefork exported has its id from then. `doubtful_blocks` are those marked as such.
    numbers: Mapping[int, float]  # The place in reading order of each block that has been given one, by its id.
    image: str  # The stem of its image's file.
    is_uploaded: bool = False  # Whether that is the name that Label Studio gave an uploaded file.
    is_checked: bool = False  # Whether a person is known to have worked on it, even if no region has changed.
    # These three are known only of a page that pagefork exported.
    original: Page | None = None
    document: str | None = None
    hidden: tuple[Region, ...] = ()  # The original's regions that the tool did not show.


def to_record(page: Page, document: str, regions: Iterable[Region]) -> dict[str, Any]:
    """The page with only these regions, as JSON that a tool carries along."""
    return {
        "format_version": FORMAT_VERSION,
        "document": document,
        **{name: getattr(page, name) for name in ("name", "page_index", "width", "height", "problems", "can_train")},
        "doubtful_blocks": page.doubtful_blocks,
        "regions": list(map(fields_of, regions)),
    }


def from_record(record: Mapping[str, Any]) -> Page:
    require_version("pagefork's record of the page", record["format_version"], FORMAT_VERSION)
    return Page.from_dict(record)


def fields_of(region: Region) -> dict[str, Any]:
    """Those that are set, and that a dataset keeps."""
    fields = asdict(region).items()
    return {k: v for k, v in fields if v is not None and v is not False and v != () and k not in _ONLY_IN_RESULTS}


def our_categories(names: Iterable[str]) -> dict[str, str]:
    """Our category for each of a file's names that we know."""
    known = _FOREIGN | _DOCPARSER | {name: name for name in CATEGORIES}
    ours = {name: known.get(re.sub(r"[\s-]+", "_", name.strip().lower())) for name in names}
    leaves = {container: leaf for container, leaf in _LEAVES.items() if leaf not in ours.values()}
    return {name: leaves.get(own, own) for name, own in ours.items() if own}


def category_of(name: str, ours: Mapping[str, str]) -> str:
    if name not in ours:
        raise PageforkError(f"the category {name!r} is unknown; rename it to one of {', '.join(CATEGORIES)}")
    return ours[name]


def number_of(typed: Any, field: str) -> float | None:
    """A field that a person fills with a number, or leaves empty."""
    if typed is None or not (text := str(typed).strip()):
        return None
    if not re.fullmatch(r"-?\d*[.,]?\d+", text) or not math.isfinite(number := float(text.replace(",", "."))):
        raise PageforkError(f"a block's {field} is {text[:40]!r}, which is not a number")
    return number


def stem_of(path: str, *, is_uploaded: bool = False) -> str:
    """Label Studio puts eight random digits before the name of a file that is uploaded to it."""
    stem = PurePosixPath((unquote(path) if is_uploaded else path).replace("\\", "/")).stem
    return _UPLOAD_PREFIX.sub("", stem) if is_uploaded else stem
