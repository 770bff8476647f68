"""The front page, which is the viewer with a place to drop a file, and the stream that fills it in."""

import asyncio
import io
import json

from PIL import Image

from pagefork.events import Event, PageDone, RegionDone
from pagefork.serving.reader import RenderedPage
from pagefork.viewer.sheet import sheet, shown, to_html


def front_page(model: str, *, needs_key: bool) -> str:
    return to_html({"title": f"pagefork: {model}", "sheets": [], "upload": True, "needs_key": needs_key})


class Lines:
    """Turns events into the lines that the front page reads. A page's image is sent before its first region."""

    def __init__(self) -> None:
        self._unsent: dict[int, RenderedPage] = {}

    def add(self, drawn: RenderedPage) -> None:
        self._unsent[drawn.page.page_index] = drawn

    async def spell(self, event: Event) -> str:
        return await asyncio.to_thread(self._spell, event)

    def _spell(self, event: Event) -> str:
        index, lines = event.page_index if isinstance(event, RegionDone) else event.page.page_index, []
        if drawn := self._unsent.pop(index, None):
            lines.append({"type": "sheet", **sheet({"Parsed": drawn.page}, Image.open(io.BytesIO(drawn.png)))})
        if isinstance(event, PageDone):
            lines.append({"type": "sheet", **sheet({"Parsed": event.page}, None)})
        else:
            lines.append({"type": "region", "index": index, "region": shown(event.region)})
        return "".join(json.dumps(line) + "\n" for line in lines)
