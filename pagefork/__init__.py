"""pagefork's public API, and the code that all stages share. Importing it loads neither torch nor Ray."""

from pagefork.api.client import Client
from pagefork.api.document import Document
from pagefork.api.options import Options
from pagefork.errors import PageforkError
from pagefork.page import Page, Region

__all__ = ["Client", "Document", "Options", "Page", "PageforkError", "Region"]
