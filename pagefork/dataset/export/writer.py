"""What the writers of all layouts share."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from PIL import Image, UnidentifiedImageError

from pagefork.dataset.export.folder import ExportFolder
from pagefork.formats.passage import Passage
from pagefork.formats.passages import passages
from pagefork.formats.spelling import spelled_page
from pagefork.page import WHOLE_PAGE, Page, Region


class LeftOut(Exception):
    """A page that has nothing for this layout. Its argument is the reason that it is counted under."""


class Item(NamedTuple):
    """A page to export."""

    split: str
    stem: str  # The page's name, made safe and unique as the name of a file.
    page: Page
    file: bytes
    document: str
    doubtful: Sequence[int]  # The ids of the blocks whose content a trainer must not get.

    @property
    def file_name(self) -> str:
        return self.stem + (".jpg" if self.file.startswith(b"\xff\xd8") else ".png")

    def image(self) -> Image.Image:
        try:
            return Image.open(io.BytesIO(self.file))
        except UnidentifiedImageError:
            raise LeftOut("pages whose image cannot be read") from None

    def regions(self, categories: Sequence[str]) -> list[Region]:
        """Those of these categories, with the blocks first and in reading order. Each is cut to the page."""
        ordered = (*self.page.blocks, *(region for region in self.page.regions if region.order is None))
        cut = (replace(region, bbox=region.bbox & WHOLE_PAGE) for region in ordered if region.category in categories)
        return [region for region in cut if region.bbox.area]

    def passages(self) -> list[Passage]:
        """The page's text. A page whose labels lack some of its words would teach a model to skip them."""
        if any(block.content is None and block.category != "graphic" for block in self.page.blocks):
            raise LeftOut("pages on which a block has no content")
        if self.doubtful:
            raise LeftOut("pages on which a block's content is in doubt, which --unverified takes too")
        if not (found := passages([spelled_page(self.page)], {})):
            raise LeftOut("pages with no text")
        return found


class Writer(ABC):
    default_categories: ClassVar[Sequence[str]] = ()
    known_categories: ClassVar[Sequence[str]] = ()  # Those that a user may choose. A layout of whole pages has none.
    is_for_correcting: ClassVar[bool] = False  # It then takes pages with problems too.

    def __init__(self, folder: ExportFolder, categories: Sequence[str]) -> None:
        self.folder, self.categories = folder, categories

    @abstractmethod
    def indexes(self, split: str) -> list[str]:
        """The files whose names do not depend on the pages, so that they can be checked before any work."""

    @abstractmethod
    def add(self, item: Item) -> None:
        """Writes one page, or raises LeftOut."""

    @abstractmethod
    def finish(self, splits: Sequence[str]) -> None:
        """Ends the export. `splits` are the sides that got a page."""


def json_line(row: Mapping[str, Any]) -> bytes:
    """In ASCII, since some trainers open their files in the locale's encoding."""
    return json.dumps(row).encode() + b"\n"
