"""Builds the data that the viewer's script shows. The data of one page is called a sheet."""

import io
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from PIL import Image

from pagefork.api.document import Document
from pagefork.formats import table
from pagefork.hierarchy.outline import page_children
from pagefork.page import PARTS, Page, Region
from pagefork.reading.strips import read_side_px
from pagefork.viewer.content import rendered
from pagefork.viewer.preview import preview
from pagefork.viewer.problems import located

_IMAGE_PX = 1400  # The longer side of a page, or of each strip of a long one.
_WEBP_LIMIT_PX = 16_383
_PLAIN_FIELDS = ("id", "category", "order", "parent", "level", "rows", "columns", "score", "words_from")


def sheet(
    sides: dict[str, Page], image: Image.Image | None, paper: str = "", note: str = "", *, with_markdown: bool = False
) -> dict[str, Any]:
    """The data of one page. `sides` has its labels, its parse, or both, each under its title."""
    page = next(iter(sides.values()))
    width, height = image.size if image else next(((p.width, p.height) for p in sides.values() if p.width), (3, 4))
    return {
        "name": page.name,
        "paper": paper or re.sub(r"_\d+$", "", page.name),
        "index": page.page_index,
        "note": note,
        "aspect": width / height,
        "image": image and data_url(image),
        "sides": [side(title, own) | (_markdown(own) if with_markdown else {}) for title, own in sides.items()],
    }


def side(title: str, page: Page) -> dict[str, Any]:
    children = page_children(page)
    regions = []
    for parent, siblings in children.items():
        texts = _cell_texts(page, parent) if any(region.category in PARTS for region in siblings) else {}
        for region in siblings:
            place = (region.rows[0], region.columns[0]) if region.rows and region.columns else None
            # A cell that agrees with its table is shown from there, which keeps a large table from being stored twice.
            is_in_table = place in texts and texts[place] == (region.content or "")
            regions.append(_fields(region) if is_in_table else shown(region, children.get(region.id, ())))
    return {"title": title, "regions": regions, "problems": [located(problem, page) for problem in page.problems]}


def shown(region: Region, children: Sequence[Region] = ()) -> dict[str, Any]:
    nodes = rendered(region, children)
    return _fields(region) | ({"nodes": nodes} if nodes else {})


def data_url(image: Image.Image) -> str:
    small = image.convert("L" if image.mode in ("1", "L") else "RGB")
    side_px = min(round(_IMAGE_PX * max(image.size) / read_side_px(*image.size)), _WEBP_LIMIT_PX)
    small.thumbnail((side_px, side_px))
    small.save(file := io.BytesIO(), "WEBP", quality=55, method=0)
    return f"data:image/webp;base64,{b64encode(file.getvalue()).decode()}"


def _markdown(page: Page) -> dict[str, Any]:
    """Each page has its own, since a sample need not hold a page's neighbours."""
    return {"markdown": preview(Document((page,)).to_markdown())}


def _fields(region: Region) -> dict[str, Any]:
    fields = {name: getattr(region, name) for name in _PLAIN_FIELDS}
    fields["bbox"] = [round(edge, 5) for edge in region.bbox]
    fields["continues"] = region.continues or None
    fields["source"] = region.source and asdict(region.source)
    fields["timing"] = region.timing and asdict(region.timing)
    return {name: value for name, value in fields.items() if value is not None}


def _cell_texts(page: Page, table_id: int | None) -> dict[tuple[int, int] | None, str]:
    html = next((region.content for region in page.regions if region.id == table_id), None)
    return {place: cell.text for place, cell in table.to_places(table.from_html(html or "")).items()}
