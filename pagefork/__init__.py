"""What every stage shares. Importing it loads neither torch nor Ray."""

from pagefork.client import Client
from pagefork.document import Document
from pagefork.errors import PageforkError
from pagefork.options import Options
from pagefork.page import Page, Region

__all__ = ["Client", "Document", "Options", "Page", "PageforkError", "Region"]
