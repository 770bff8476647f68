"""Takes one page through the two tiers: its analysis, the model if that is needed, and the merge."""

import hashlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pagefork.api.options import Options
from pagefork.errors import PageforkError
from pagefork.events import OnRegion, PageDone
from pagefork.page import Word
from pagefork.serving.clues import NO_CLUES, Clues
from pagefork.serving.reader import Readers

if TYPE_CHECKING:  # A process that only passes plain pages on never loads what analyses them.
    from pagefork.serving.handover import ModelAnswer, ModelTask

AskModel = Callable[["ModelTask", Options, OnRegion], Awaitable["ModelAnswer"]]


class PageSource(NamedTuple):
    path: Path
    name: str
    page_index: int


class Models(NamedTuple):
    """What the CPU tier must know of the models in use."""

    is_detector: bool = False  # A detector is asked about every page.
    layout: bytes | None = None  # The file of the user's own layout model.
    reads_crops: bool = False  # Such a model is also asked about hard inline formulas.

    @property
    def layout_digest(self) -> str | None:
        return hashlib.sha256(self.layout).hexdigest() if self.layout else None


class ParsedPage(NamedTuple):
    """A page that lacks only what depends on the pages before it."""

    done: PageDone
    heading_words: tuple[Word, ...] = ()  # On the upright page. Their sizes give the headings their levels.
    clues: Clues = NO_CLUES


class PageParser:
    def __init__(self, readers: Readers, model: AskModel, models: Models | None = None) -> None:
        """The model may be here or on another node."""
        self._readers, self._model, self._models = readers, model, models or Models()

    async def __call__(self, source: PageSource, options: Options, on_region: OnRegion) -> ParsedPage:
        path, _, index = source
        try:
            furniture = {} if options.no_text_layer else await self._readers.furniture(path, index, options.password)
        except PageforkError:
            furniture = {}  # A page nearby that is damaged, or that hangs a reader, must not cost this one.
        analysed = await self._readers.analyse(*source, furniture, options, self._models)
        if isinstance(analysed, ParsedPage):
            return analysed
        answer = await self._model(analysed.task, options, on_region)
        return await self._readers.finish(analysed, answer, options, self._models)
