"""What every stage shares. Importing it loads neither torch nor Ray."""

from pagefork.client import Client
from pagefork.document import Document
from pagefork.errors import PageforkError
from pagefork.page import Page, Region

__all__ = ["Client", "Document", "Page", "PageforkError", "Region"]
