"""pagefork's public API, and the code that all stages share. Importing it loads neither torch nor Ray."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pagefork.api.document import Document
from pagefork.api.options import Options
from pagefork.errors import PageforkError
from pagefork.formats.chunks import Chunk
from pagefork.page import Page, Region

if TYPE_CHECKING:
    from pagefork.api.client import Client
    from pagefork.dataset.reader import Dataset
    from pagefork.serving.library import Parser, parse
    from pagefork.weak_labels.local import label

__all__ = [
    "Chunk",
    "Client",
    "Dataset",
    "Document",
    "Options",
    "Page",
    "PageforkError",
    "Parser",
    "Region",
    "label",
    "parse",
]

# These need httpx, pyarrow or PyMuPDF, so they are imported when they are first used.
_LAZY = {
    "Client": "pagefork.api.client",
    "Dataset": "pagefork.dataset.reader",
    "Parser": "pagefork.serving.library",
    "label": "pagefork.weak_labels.local",
    "parse": "pagefork.serving.library",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'pagefork' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
