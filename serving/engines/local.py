"""The engine that needs only torch and transformers. All live streams of all open pages share each forward pass."""

import asyncio
import pathlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self, TypeVar

import torch
from PIL import Image

from pagefork.model import cpu
from pagefork.model.backbone import head_size, image_features, load_model
from pagefork.model.codec import Codec
from pagefork.model.families.family import Look
from pagefork.model.tree import Tokens
from pagefork.serving.engines.drafts import accepted, propose
from pagefork.serving.engines.interface import Request, path_limit
from pagefork.serving.engines.tree_cache import CachedPage, CachedPath, TreeCache

T = TypeVar("T")

_PAGES_ON_A_CPU = 8
_SLOTS_A_PAGE = 6144  # This is room for a prompt of 2,000 tokens and a dense page's streams.


class _Waiting(NamedTuple):
    path: CachedPath
    allowed: frozenset[int] | None
    banned: frozenset[int]
    choices: asyncio.Future[list[int]]  # The greedy token in the place of each proposed one, and after the last.


class LocalEngine:
    def __init__(self, model: Any, codec: Codec) -> None:
        self.model, self.codec, self._head_VD = model, codec, model.lm_head.weight
        self._stepper = self._opener = ThreadPoolExecutor(1, "decoder")  # This leaves the event loop free.
        if model.device.type == "cpu":
            # New pages go before the next step, so that their streams share steps, each of which reads all weights.
            cpu.tune(model)
            self.pages_at_once, self._cache = _PAGES_ON_A_CPU, TreeCache(model, pages_a_call=1)
        else:
            # cuDNN's attention makes a new plan for each shape, and every step has a new shape.
            torch.backends.cuda.enable_cudnn_sdp(False)
            self.pages_at_once, self._cache = _pages_that_fit(model), TreeCache(model, pages_a_call=32)
            self._opener = ThreadPoolExecutor(1, "tower")  # A new page's tower runs beside the older pages' steps.
        self._path_limit = path_limit(model.config)
        self._waiting: list[_Waiting] = []
        self._stepping: asyncio.Task[None] | None = None

    @classmethod
    def load(cls, folder: pathlib.Path) -> Self:
        codec = Codec.load(folder)
        # On a CPU, bf16 is several times slower than fp32.
        return cls(
            load_model(folder, torch.bfloat16).cuda() if torch.cuda.is_available() else load_model(folder), codec
        )

    @asynccontextmanager
    async def open(self, image: Image.Image, look: Look = "close") -> AsyncIterator["_LocalPage"]:
        page = await _run(self._opener, lambda: self._read_prompt(image, look))
        try:
            yield _LocalPage(self._path_limit - page.shared - 1, page.shared + 1, partial(self._generate, page))
        finally:
            page.is_open = False
            with suppress(RuntimeError):  # The engine has already closed.
                self._stepper.submit(torch.inference_mode()(self._cache.drop_closed))

    async def check_health(self) -> None:
        if self.model.device.type == "cuda":
            torch.cuda.current_stream().query()  # After a fault on the device, every CUDA call raises.

    def close(self) -> None:
        self._opener.shutdown(cancel_futures=True)
        self._stepper.shutdown(cancel_futures=True)

    def _read_prompt(self, image: Image.Image, look: Look) -> CachedPage:
        prompt = self.codec.prompt(image, look)
        return CachedPage(self.model, prompt, image_features(self.model, prompt.vision))

    async def _generate(self, page: CachedPage, request: Request) -> AsyncGenerator[int, None]:
        path = CachedPath(page, request.tokens, keep=request.urgent)
        written, proposal = list[int](), Tokens()
        try:
            while len(written) < request.max_tokens:
                choices = asyncio.get_running_loop().create_future()
                banned = request.stops if len(written) < request.min_tokens else frozenset()
                self._waiting.append(_Waiting(path, request.allowed, banned, choices))
                if self._stepping is None or self._stepping.done():
                    self._stepping = asyncio.create_task(self._step_while_needed())
                tokens = accepted(proposal, await choices)
                for token in tokens:
                    yield token
                    if token in request.stops:
                        return
                written += tokens
                rejected, proposal = len(proposal) + 1 - len(tokens), propose(request, written)
                path.go_on(rejected, written[-1], proposal)
        finally:
            path.is_open = False

    async def _step_while_needed(self) -> None:
        while batch := await self._gather():
            try:
                choices = await _run(self._stepper, lambda: self._step(batch))
            except Exception as error:
                for waiting in batch:
                    if not waiting.choices.done():
                        waiting.choices.set_exception(error)
                continue
            for waiting, own in zip(batch, choices, strict=True):
                if not waiting.choices.done():
                    waiting.choices.set_result(own)

    async def _gather(self) -> list[_Waiting]:
        """The streams for the next step.

        It first lets each take its last token, and any new branch ask for its first.
        """
        count = -1
        while count != len(self._waiting):
            count = len(self._waiting)
            await asyncio.sleep(0)
        batch, self._waiting = [waiting for waiting in self._waiting if not waiting.choices.done()], []
        return batch

    def _step(self, batch: list[_Waiting]) -> list[list[int]]:
        starts = list(accumulate((waiting.path.proposed + 1 for waiting in batch), initial=0))
        hidden_BD = self._cache.step([waiting.path for waiting in batch])
        if hidden_BD.is_cpu and all(waiting.allowed for waiting in batch):
            return [[self._best_allowed(*each)] for each in zip(hidden_BD, batch, strict=True)]
        logits_BV = self.model.lm_head(hidden_BD)
        for row, (_, allowed, banned, _) in zip(starts, batch, strict=False):
            if allowed:
                index = _index(allowed, logits_BV.device)
                kept = logits_BV[row, index]
                logits_BV[row].fill_(-torch.inf)[index] = kept
            if banned:
                logits_BV[row, _index(banned, logits_BV.device)] = -torch.inf
        # On a CPU, numpy's argmax is many times as fast as torch's.
        tokens = (logits_BV.numpy().argmax(-1) if logits_BV.is_cpu else logits_BV.argmax(-1)).tolist()
        return [tokens[start:end] for start, end in pairwise(starts)]

    def _best_allowed(self, hidden_D: torch.Tensor, waiting: _Waiting) -> int:
        """Computes only the allowed tokens' logits. On a CPU, the whole vocabulary takes a fifth of a step."""
        assert waiting.allowed
        index = _index(waiting.allowed - waiting.banned or waiting.allowed, hidden_D.device)
        return int(index[(self._head_VD[index] @ hidden_D).argmax()])


class _LocalPage(NamedTuple):
    room: int
    prompt_tokens: int
    generate: Callable[[Request], AsyncGenerator[int, None]]


async def _run(thread: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(thread, torch.inference_mode()(work))


@lru_cache(2048)
def _index(tokens: frozenset[int], device: torch.device) -> torch.Tensor:
    return torch.tensor(sorted(tokens), device=device)


def _pages_that_fit(model: Any) -> int:
    config = model.config.text_config
    token_bytes = 2 * config.num_hidden_layers * config.num_key_value_heads * head_size(model) * model.dtype.itemsize
    free_bytes, _ = torch.cuda.mem_get_info()
    return min(max(int(0.7 * free_bytes) // (token_bytes * _SLOTS_A_PAGE), 1), 256)
