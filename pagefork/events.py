"""The events that a parse streams, and their form over HTTP, which is one line of JSON for each."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from pagefork.page import Page, Region

OnRegion = Callable[[Region], None]  # It gets each block as its branch ends.


class RegionDone(NamedTuple):
    """A block whose branch has just ended. It is provisional: the page's own event has its final form and score."""

    page_index: int
    region: Region


class Usage(NamedTuple):
    """The tokens that the model read and wrote for a page, with its second tries."""

    prompt_tokens: int = 0
    completion_tokens: int = 0


class RepairCount(NamedTuple):
    """How often one of the scheduler's repairs acted on a page, and how often that gave what it looked for."""

    name: str
    tried: int
    helped: int


class PageDone(NamedTuple):
    """A finished page. The pages of a file come in order."""

    page: Page
    figures: Mapping[int, bytes] = {}  # A PNG for each graphic's id, if figures were asked for.
    failed: bool = False  # The reader or the engine failed, so another try may go better.
    usage: Usage = Usage()
    repairs: tuple[RepairCount, ...] = ()  # Those that acted. A long page has a count for each of its strips.
    turns: int = 0  # The quarter turns, clockwise, that set the page upright. Its boxes are on the page as displayed.


Event = RegionDone | PageDone


def to_line(event: Event) -> str:
    if isinstance(event, RegionDone):
        data = {"type": "region", "page_index": event.page_index, "region": asdict(event.region)}
    else:
        figures = {number: b64encode(png).decode() for number, png in event.figures.items()}
        data = {"type": "page", "page": event.page.to_dict(), "figures": figures, "failed": event.failed}
        data |= {"usage": event.usage._asdict(), "turns": event.turns}
        data["repairs"] = [repair._asdict() for repair in event.repairs]
    return json.dumps(data) + "\n"


def from_dict(data: Mapping[str, Any]) -> Event:
    if data["type"] == "region":
        return RegionDone(data["page_index"], Region.from_dict(data["region"]))
    figures = {int(number): b64decode(png) for number, png in data["figures"].items()}
    repairs = tuple(RepairCount(**repair) for repair in data.get("repairs", ()))
    usage = Usage(**data.get("usage", {}))
    return PageDone(Page.from_dict(data["page"]), figures, data["failed"], usage, repairs, data.get("turns", 0))
