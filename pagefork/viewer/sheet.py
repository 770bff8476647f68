"""Builds the viewer's HTML, and the data that its script shows. The data of one page is called a sheet."""

import hashlib
import io
import json
import re
from base64 import b64encode
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from PIL import Image

from pagefork.errors import kind_of
from pagefork.hierarchy.outline import page_children
from pagefork.page import PARTS, Page, Region
from pagefork.reading.strips import sheet_px
from pagefork.viewer.content import rendered

_IMAGE_PX = 1400  # The longer side of a page, or of each strip of a long one.
_WEBP_LIMIT_PX = 16_383
_HTML = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; connect-src 'self'; style-src '{style_hash}'; script-src '{script_hash}'">
<link rel="icon" href="data:,">
<title>pagefork</title>
<style>{style}</style>
<body>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
"""


def is_viewer(start: bytes) -> bool:
    """Whether a file that starts so is one that `to_html` made."""
    return start.startswith(b'<!doctype html>\n<html lang="en">\n') and b"<title>pagefork</title>\n<style>" in start


def to_html(data: dict[str, Any]) -> str:
    """`data` has a `title` and `sheets`, and may have a `summary`, or `upload` to take files."""
    parts = {
        name: files(__package__).joinpath(f"viewer.{end}").read_text("utf-8")
        for name, end in (("style", "css"), ("script", "js"))
    }
    hashes = {
        f"{name}_hash": f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
        for name, text in parts.items()
    }
    return _HTML.format(data=json.dumps(data).replace("<", "\\u003c"), **parts, **hashes)


def sheet(sides: dict[str, Page], image: Image.Image | None, paper: str = "", note: str = "") -> dict[str, Any]:
    """The data of one page. `sides` has its labels, its parse, or both, each under its title."""
    page = list(sides.values())[-1]
    width, height = image.size if image else next(((p.width, p.height) for p in sides.values() if p.width), (3, 4))
    problems = [problem for side in sides.values() for problem in side.problems]
    return {
        "name": page.name,
        "paper": paper or re.sub(r"_\d+$", "", page.name),
        "index": page.page_index,
        "note": note,
        "aspect": width / height,
        "image": image and _data_url(image),
        "problems": problems,
        "kinds": sorted(set(map(kind_of, problems))),
        "sides": [{"title": title, "regions": _in_tree_order(side)} for title, side in sides.items()],
    }


def shown(region: Region) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(region).items() if value is not None and name != "content"}
    return fields | ({"is_part": True} if region.category in PARTS else {"nodes": rendered(region)})


def _in_tree_order(page: Page) -> list[dict[str, Any]]:
    return [shown(region) for own in page_children(page).values() for region in own]


def _data_url(image: Image.Image) -> str:
    small = image.convert("RGB")
    side_px = min(round(_IMAGE_PX * max(image.size) / sheet_px(*image.size)), _WEBP_LIMIT_PX)
    small.thumbnail((side_px, side_px))
    small.save(file := io.BytesIO(), "WEBP", quality=55, method=0)
    return f"data:image/webp;base64,{b64encode(file.getvalue()).decode()}"
