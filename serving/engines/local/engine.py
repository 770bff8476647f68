"""Runs steps for as long as any stream needs one. All live streams of all open pages share each forward pass.

The next step starts before the last one's tokens are handed out, so the device does not wait for their readers. What
the readers do meanwhile, such as opening or closing a stream, takes effect at the start of the step after it.
"""

import asyncio
import pathlib
import threading
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import torch
from PIL import Image
from torch import Tensor

from pagefork.model import cpu
from pagefork.model.backbone import compile_tower, image_features, load_model
from pagefork.model.codec import Codec, View
from pagefork.model.families.family import Prompt
from pagefork.serving.engines.interface import Choice, Request, path_limit
from pagefork.serving.engines.local.batching import Step, plan_step
from pagefork.serving.engines.local.graphs import GraphedDecoder, fastest_decoder
from pagefork.serving.engines.local.page import CachedPage, prefill
from pagefork.serving.engines.local.plain import PlainDecoder
from pagefork.serving.engines.local.pool import Pool, empty_slots
from pagefork.serving.engines.local.sampling import Sampler
from pagefork.serving.engines.local.stream import Stream

T = TypeVar("T")

_SLOTS_A_PAGE = 4096  # This is room for a prompt of 2,000 tokens and for most pages' streams.
_OPENERS = 3  # Scaling and cutting an image takes a core about as long as its tower takes a GPU.


class LocalEngine:
    def __init__(self, model: Any, codec: Codec, pool_slots: int | None = None) -> None:
        """By default, the pool's size follows from the device's memory."""
        self.model, self.codec, self._sample = model, codec, Sampler(model)
        slots, self.pages_at_once = _pool_size(model, pool_slots)
        self.pool = Pool(model, slots, self.pages_at_once)
        self._path_limit = min(path_limit(model.config), self.pool.capacity)
        self.decoder: PlainDecoder | GraphedDecoder = PlainDecoder(model, self.pool)
        # On a CPU one thread does both. New pages then go before the next step, so that more streams share each step.
        self._stepper = self._opener = ThreadPoolExecutor(1, "decoder")
        self._tower_turn = threading.Lock()
        self._tower_stream: torch.cuda.Stream | None = None
        self.fell_back = False  # Whether any of the GPU's fast paths failed its check.
        if model.device.type == "cpu":
            cpu.tune(model)
        else:
            self._tune_for_gpu()
        self._pages: list[CachedPage] = []
        self._streams: set[Stream] = set()
        # A step may be using the pages, so changes to them are queued, and become due when the next step starts.
        self._changes: list[Callable[[], object]] = []
        self._due = deque[Callable[[], object]]()
        self._stepping: asyncio.Task[None] | None = None
        self._stepped = asyncio.Event()

    @classmethod
    def load(cls, folder: pathlib.Path) -> Self:
        codec = Codec.load(folder)
        # On a CPU, bf16 is several times slower than fp32.
        return cls(
            load_model(folder, torch.bfloat16).cuda() if torch.cuda.is_available() else load_model(folder), codec
        )

    @asynccontextmanager
    async def open(self, image: View) -> AsyncIterator["_LocalPage"]:
        page = await _run(self._opener, lambda: self._read_prompt(image))
        self._changes.append(partial(self._pages.append, page))
        try:
            yield _LocalPage(self._path_limit - page.shared - 1, page.shared + 1, partial(self._generate, page))
        finally:
            self._changes.append(partial(self._drop, page))

    async def check_health(self) -> None:
        if self.model.device.type == "cuda":
            torch.cuda.current_stream().query()  # After a fault on the device, every CUDA call raises.

    def close(self) -> None:
        self._opener.shutdown(cancel_futures=True)
        self._stepper.shutdown(cancel_futures=True)

    @torch.inference_mode()
    def _tune_for_gpu(self) -> None:
        # cuDNN's attention makes a new plan for each shape, and pages have many shapes.
        torch.backends.cuda.enable_cudnn_sdp(False)
        has_fast_tower = compile_tower(self.model, self.codec.prompt(Image.radial_gradient("L")).vision)
        self.decoder = fastest_decoder(self.model, self.pool)
        self.fell_back = not (has_fast_tower and isinstance(self.decoder, GraphedDecoder))
        self._opener, self._tower_stream = ThreadPoolExecutor(_OPENERS, "tower"), torch.cuda.Stream()

    def _read_prompt(self, image: View) -> CachedPage:
        """On a GPU the tower and the prefill have a stream of their own, so they run beside the other pages' steps."""
        prompt = self.codec.prompt(image)
        if self._tower_stream is None:
            return self._prefill(prompt)
        with self._tower_turn, torch.cuda.stream(self._tower_stream):
            page = self._prefill(prompt)
            done = self._tower_stream.record_event()
        done.synchronize()
        assert page.parked is not None
        page.parked.record_stream(torch.cuda.current_stream())  # The steps' stream will copy it into the pool.
        return page

    def _prefill(self, prompt: Prompt) -> CachedPage:
        return prefill(self.model, prompt, image_features(self.model, prompt.vision))

    async def _generate(self, page: CachedPage, request: Request) -> AsyncGenerator[Choice, None]:
        stream = page.new_stream(request)
        if (slots := page.shared + stream.given + request.max_tokens - 1) > self.pool.capacity:
            raise ValueError(f"a path of {slots} tokens is longer than the KV cache, which has {self.pool.capacity}")
        self._streams.add(stream)
        self._changes.append(partial(page.waiting.append, stream))
        if self._stepping is None or self._stepping.done():
            self._stepped, self._stepping = asyncio.Event(), asyncio.create_task(self._step_while_needed())
        try:
            sent = stream.given
            while not (stream.is_done and sent == len(stream.tokens)):
                if sent < len(stream.tokens):
                    yield Choice(stream.tokens[sent], stream.logprobs[sent - stream.given])
                    sent += 1
                else:
                    await self._stepped.wait()
            if stream.error:
                raise stream.error
        finally:
            self._streams.remove(stream)
            self._changes.append(partial(page.leave, stream))

    def _drop(self, page: CachedPage) -> None:
        self._pages.remove(page)
        self.pool.trim(page.blocks, 0)
        for stream in (*page.seated, *page.waiting):
            stream.fail(RuntimeError("the page was closed before this stream ended"))

    async def _step_while_needed(self) -> None:
        step, is_awaited = None, True
        while step or self._changes:
            asyncio.get_running_loop().call_soon(self._wake_readers)
            if is_awaited:
                await self._let_readers_answer()
            try:
                step = await self._advance()
            except Exception as error:
                step = None
                self._fail(error)
            # A trunk whose tokens are forced comes back at once for its next turn, and must not miss a step.
            is_awaited = not step or any(stream.request.urgent for stream in step.streams if stream.is_done)
        self._wake_readers()

    async def _advance(self) -> Step | None:
        self._due += self._changes
        self._changes.clear()
        if isinstance(self.decoder, GraphedDecoder):  # Launching a graph is quicker than handing that to a thread.
            with torch.inference_mode():
                launched = self._step()
        else:
            launched = await _run(self._stepper, self._step)
        if not launched:
            return None
        step, choices_2B = launched
        tokens, logprobs = choices_2B.tolist() if choices_2B.is_cpu else await _run(self._stepper, choices_2B.tolist)
        step.advance(list(map(int, tokens)), logprobs)
        return step

    def _step(self) -> tuple[Step, Tensor] | None:
        while self._due:
            self._due.popleft()()
        step = plan_step(self._pages, self.pool, self.decoder.limits)
        return step and (step, self._sample(step, self.decoder(step)))

    def _fail(self, error: Exception) -> None:
        for stream in self._streams:
            stream.fail(error)
        for page in self._pages:
            page.forget_streams()

    def _wake_readers(self) -> None:
        stepped, self._stepped = self._stepped, asyncio.Event()
        stepped.set()

    async def _let_readers_answer(self) -> None:
        """Lets each reader take its last token, and any new branch ask for its first."""
        count = -1
        await asyncio.sleep(0)
        while count != len(self._changes):
            count = len(self._changes)
            await asyncio.sleep(0)


class _LocalPage(NamedTuple):
    room: int
    prompt_tokens: int
    generate: Callable[[Request], AsyncGenerator[Choice, None]]


async def _run(thread: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(thread, torch.inference_mode()(work))


def _pool_size(model: Any, slots: int | None) -> tuple[int, int]:
    """The pool's slots, and how many pages to open at once. On a CPU, a slot takes memory only once it is used."""
    on_gpu = model.device.type == "cuda"
    room_bytes, most_pages = (0.7 * torch.cuda.mem_get_info()[0], 256) if on_gpu else (cpu.memory_bytes() / 4, 8)
    slots = slots or min(int(room_bytes) // empty_slots(model, 1).nbytes, 2 * most_pages * _SLOTS_A_PAGE)
    return slots, min(max(slots // _SLOTS_A_PAGE, 1), most_pages)
