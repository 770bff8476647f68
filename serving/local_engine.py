"""The engine that needs only torch and transformers. All live streams of a page share each forward pass."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from PIL import Image

from pagefork.model.backbone import Codec, load_config, load_model
from pagefork.serving.cpu_linear import pack_linears
from pagefork.serving.engine import Request, path_limit
from pagefork.serving.tree_cache import CachePath, TreeCache

T = TypeVar("T")


class LocalEngine:
    pages_at_once = 1  # pages do not share a forward pass, so a second would only take memory

    def __init__(self, folder: Path) -> None:
        self.codec = Codec.load(folder)
        on_gpu = torch.cuda.is_available()
        # On a CPU, bf16 is several times slower than fp32.
        self.model = load_model(folder, torch.bfloat16 if on_gpu else torch.float32).to("cuda" if on_gpu else "cpu")
        if not on_gpu and torch.backends.mkldnn.is_available():
            pack_linears(self.model.get_decoder())
            self.model.lm_head = pack_linears(self.model.lm_head)
        self._path_limit = path_limit(load_config(folder))
        self._thread = ThreadPoolExecutor(1, "model")  # keeps the event loop free

    @asynccontextmanager
    async def open(self, image: Image.Image) -> AsyncIterator["_LocalPage"]:
        prompt = await self.run(lambda: self.codec.prompt(image))
        cache = await self.run(lambda: TreeCache(self.model, prompt))
        yield _LocalPage(self, cache, self._path_limit - len(prompt.tokens))

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, torch.inference_mode()(work))

    async def check_health(self) -> None:
        """It lives in this process, and has nothing that can die alone."""

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)


class _Waiting(NamedTuple):
    path: CachePath
    banned: frozenset[int]
    token: asyncio.Future[int]


class _LocalPage:
    def __init__(self, engine: LocalEngine, cache: TreeCache, room: int) -> None:
        self._engine, self._cache, self.room = engine, cache, room
        self._waiting: list[_Waiting] = []
        self._stepper: asyncio.Task[None] | None = None

    async def generate(self, request: Request) -> AsyncGenerator[int, None]:
        path = self._cache.path(request.tokens)
        for count in range(request.max_tokens):
            answer = asyncio.get_running_loop().create_future()
            self._waiting.append(_Waiting(path, request.stops if count < request.min_tokens else frozenset(), answer))
            if self._stepper is None or self._stepper.done():
                self._stepper = asyncio.create_task(self._step_while_needed())
            yield (token := await answer)
            if token in request.stops:
                return
            path.pending = (token,)

    async def _step_while_needed(self) -> None:
        while batch := await self._gather():
            try:
                tokens = await self._engine.run(lambda: self._step(batch))
            except Exception as error:
                for waiting in batch:
                    if not waiting.token.done():
                        waiting.token.set_exception(error)
                continue
            for waiting, token in zip(batch, tokens, strict=True):
                if not waiting.token.done():
                    waiting.token.set_result(token)

    async def _gather(self) -> list[_Waiting]:
        """Lets every stream take its last token, and any branch that this starts ask for its first."""
        count = -1
        while count != len(self._waiting):
            count = len(self._waiting)
            await asyncio.sleep(0)
        batch, self._waiting = [waiting for waiting in self._waiting if not waiting.token.done()], []
        return batch

    def _step(self, batch: list[_Waiting]) -> list[int]:
        logits_BV = self._cache.step([waiting.path for waiting in batch])
        for logits, waiting in zip(logits_BV, batch, strict=True):
            if waiting.banned:
                logits[list(waiting.banned)] = -torch.inf
        return logits_BV.argmax(-1).tolist()
