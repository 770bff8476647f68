"""What a parse says as it goes, and how that is written over HTTP: a line of JSON an event."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from pagefork.page import Page, Region


class RegionDone(NamedTuple):
    """A first sight of a block, as its branch ends. The page's own event has the last word."""

    page_index: int
    region: Region


class Usage(NamedTuple):
    """The tokens that the model read and wrote for a page, with its second tries."""

    prompt_tokens: int = 0
    completion_tokens: int = 0


class PageDone(NamedTuple):
    """Pages come in order."""

    page: Page
    figures: Mapping[int, bytes] = {}  # a PNG for each graphic's id, if they were asked for
    failed: bool = False  # the reader or the engine gave out, so another try may go better
    usage: Usage = Usage()


Event = RegionDone | PageDone


def to_line(event: Event) -> str:
    if isinstance(event, RegionDone):
        data = {"type": "region", "page_index": event.page_index, "region": asdict(event.region)}
    else:
        figures = {number: b64encode(png).decode() for number, png in event.figures.items()}
        data = {"type": "page", "page": event.page.to_dict(), "figures": figures, "failed": event.failed}
        data["usage"] = event.usage._asdict()
    return json.dumps(data) + "\n"


def from_dict(data: Mapping[str, Any]) -> Event:
    if data["type"] == "region":
        return RegionDone(data["page_index"], Region.from_dict(data["region"]))
    figures = {int(number): b64decode(png) for number, png in data["figures"].items()}
    return PageDone(Page.from_dict(data["page"]), figures, data["failed"], Usage(**data.get("usage", {})))
