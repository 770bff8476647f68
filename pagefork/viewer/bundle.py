"""Puts the viewer's data, style and scripts into one page of HTML.

A page that opens from a file cannot import modules. So the scripts are joined into one, in the order listed here, and
share their names.
"""

import hashlib
import json
from base64 import b64encode
from importlib.resources import files
from typing import Any

_SHARED = ("dom", "undo", "regions", "page", "tree", "timeline", "side", "marking", "zoom", "address", "pages", "keys")
_OF_A_FILE = ("summary", "review", "file")
_OF_THE_FRONT_PAGE = ("store", "upload", "result", "queue", "keeping", "jobs", "front")
_HTML = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; connect-src {connect}; style-src {style_hash}; script-src {script_hash}">
<link rel="icon" href="data:,">
<title>pagefork</title>
<style>{style}</style>
<body>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
"""


def is_viewer(start: bytes) -> bool:
    """Whether a file that starts so is one that `file_html` made."""
    return start.startswith(b'<!doctype html>\n<html lang="en">\n') and b"<title>pagefork</title>\n<style>" in start


def file_html(data: dict[str, Any]) -> str:
    """`data` has a `title`, an `identity` and `sheets`, and may have a `summary`. The page may make no request."""
    return _html(data, ("viewer",), (*_SHARED, *_OF_A_FILE), "'none'")


def front_html(data: dict[str, Any]) -> str:
    return _html(data, ("viewer", "front"), (*_SHARED, *_OF_THE_FRONT_PAGE), "'self'")


def _html(data: dict[str, Any], styles: tuple[str, ...], scripts: tuple[str, ...], connect: str) -> str:
    folder = files(__package__) / "browser"
    style = "\n".join((folder / f"{name}.css").read_text("utf-8") for name in styles)
    script = "\n".join(['"use strict";', *((folder / f"{name}.js").read_text("utf-8") for name in scripts)])
    return _HTML.format(
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        connect=connect,
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
    )


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
