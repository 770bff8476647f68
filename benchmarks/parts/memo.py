"""An engine that remembers what the model wrote, so that a page can be parsed in several ways for the price of one.

Decoding is greedy, so the next token depends only on the image, the path so far and the tokens that are allowed. The
model runs only for a path that it has not seen. Nothing that is timed may use this engine.
"""

import asyncio
import hashlib
import pickle
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from pagefork.model.codec import Codec, Fitted, View
from pagefork.serving.engines.interface import Choice, OpenPage, Request
from parts.reading import CachingEngine


class MemoEngine:
    def __init__(self, model: Path, folder: Path, pages_at_once: int = 8) -> None:
        """`folder` keeps each image's features and tokens. It must serve one model only."""
        self.codec, self.pages_at_once = Codec.load(model), pages_at_once
        self._model, self._folder = model, folder
        folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def _engine(self) -> CachingEngine:
        engine = CachingEngine.load(self._model)
        engine.keep_features_in(self._folder)
        return engine

    @asynccontextmanager
    async def open(self, image: View) -> AsyncIterator["_MemoPage"]:
        file = self._folder / f"{_name(image)}.choices"
        memo = _load(file)
        known, opened, turn = len(memo), list[OpenPage](), asyncio.Lock()
        async with AsyncExitStack() as stack:

            async def real_page() -> OpenPage:
                async with turn:
                    if not opened:
                        opened.append(await stack.enter_async_context(self._engine.open(image)))
                return opened[0]

            if not memo:
                page = await real_page()
                memo |= {"room": page.room, "prompt_tokens": page.prompt_tokens}
            yield _MemoPage(memo, real_page)
        if len(memo) > known:
            (partial := file.with_suffix(".partial")).write_bytes(pickle.dumps(_load(file) | memo))
            partial.rename(file)

    async def check_health(self) -> None:
        pass

    def close(self) -> None:
        if "_engine" in vars(self):
            self._engine.close()


class _MemoPage:
    def __init__(self, memo: dict[Any, Any], real_page: Callable[[], Awaitable[OpenPage]]) -> None:
        self._memo, self._real_page = memo, real_page
        self.room, self.prompt_tokens = memo["room"], memo["prompt_tokens"]

    async def generate(self, request: Request) -> AsyncGenerator[Choice, None]:
        while choice := self._memo.get(_key(request)):
            yield choice
            request = request.after([choice.token])
            if choice.token in request.stops or not request.max_tokens:
                return
        async with aclosing((await self._real_page()).generate(request)) as stream:
            async for choice in stream:
                self._memo[_key(request)] = choice
                request = request.after([choice.token])
                yield choice


def _load(file: Path) -> dict[Any, Any]:
    return pickle.loads(file.read_bytes()) if file.exists() else {}


def _key(request: Request) -> int:
    """Python hashes integers, and tuples and sets of them, alike in every process."""
    return hash((request.tokens, request.allowed or (), request.stops if request.min_tokens > 0 else ()))


def _name(view: View) -> str:
    image = view.pixels if isinstance(view, Fitted) else view
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
