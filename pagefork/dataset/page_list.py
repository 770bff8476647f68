"""A list of pages by name, such as the one that the viewer saves of the pages that were marked as wrong."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pagefork.errors import PageforkError
from pagefork.storage import files

_EXAMPLES = 3


@dataclass(frozen=True)
class PageList:
    names: frozenset[str] = frozenset()

    @classmethod
    def read(cls, location: str | None) -> "PageList":
        """Reads a text file with one name on each line. With no file, the list is empty."""
        if location is None:
            return cls()
        try:
            data = files.read(location)
            # Windows PowerShell and Notepad's "Unicode" write UTF-16.
            text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
        except (FileNotFoundError, IsADirectoryError):
            raise PageforkError(f"the list of pages to leave out, {location}, is not a file") from None
        except UnicodeDecodeError:
            raise PageforkError(f"{location} is not text in UTF-8; save it so, with one page's name a line") from None
        return cls(frozenset(map(_key, re.split("[\r\n]", text))) - {""})

    def __contains__(self, name: str) -> bool:
        return bool(self.names) and _key(name) in self.names

    def report(self, pages: Iterable[str]) -> Iterator[str]:
        """Says how many of these pages the list leaves out, and which of its names match none of them."""
        matched = [_key(name) for name in pages if name in self]
        yield f"Pages left out by --exclude-pages: {len(matched):,}"
        if unmatched := sorted(self.names.difference(matched)):
            shown = ", ".join(name[:80] for name in unmatched[:_EXAMPLES]) + ", …" * (len(unmatched) > _EXAMPLES)
            yield f"Names in --exclude-pages that match no page: {len(unmatched):,} ({shown})"


def _key(name: str) -> str:
    """Lists that were joined with `cat` have a byte-order mark on any line, and macOS stores accents apart."""
    return unicodedata.normalize("NFC", name.replace("\ufeff", "").strip())
