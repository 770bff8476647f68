"""What the scheduler asks of an engine: greedy streams that begin with one page's prompt.

An engine knows nothing of trunks and branches. It only has to notice that streams share their first tokens.
"""

from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from PIL import Image

from pagefork.model.backbone import Codec
from pagefork.model.tree import Tokens

MAX_PATH_TOKENS = 16_384  # or the model's own context, where that is shorter


class Request(NamedTuple):
    tokens: Tokens  # what follows the prompt
    stops: frozenset[int]  # the stop token is the last that is yielded
    max_tokens: int
    min_tokens: int = 0  # before a stop is allowed
    urgent: bool = False  # others wait on it


class OpenPage(Protocol):
    room: int  # how many tokens a path may have after the prompt

    def generate(self, request: Request) -> AsyncGenerator[int, None]:
        """Closing the generator ends the stream."""


class Engine(Protocol):
    codec: Codec
    pages_at_once: int

    def open(self, image: Image.Image) -> AbstractAsyncContextManager[OpenPage]:
        """The image is encoded once, for all streams of the page."""

    async def check_health(self) -> None:
        """Raises when the engine cannot go on."""

    def close(self) -> None: ...


def path_limit(config: dict[str, dict[str, int]]) -> int:
    return min(config["text_config"]["max_position_embeddings"], MAX_PATH_TOKENS)
