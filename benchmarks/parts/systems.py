"""The systems that read the pages, and their figures."""

import asyncio
import io
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText

from pagefork.api.options import Options
from pagefork.evaluation.text.score import score_page
from pagefork.events import PageDone
from pagefork.model.backbone import vision_modules
from pagefork.model.card import DEFAULT_MODEL
from pagefork.model.codec import Codec
from pagefork.model.tree import Tokens
from pagefork.page import Page
from pagefork.pipelines.privacy import private_home
from pagefork.serving.engines.detector import DetectorEngine
from pagefork.serving.engines.interface import Request
from pagefork.serving.page_parser import PageParser, load_engine
from pagefork.serving.reader import RenderedPage
from pagefork.storage.hub import find_model
from parts.pages import Labelled
from parts.repairs import repair_totals

Read = Callable[[RenderedPage], Awaitable[PageDone]]

_MAX_TOKENS = 4096  # The limit for a peer, since nothing else stops it when it loops.
_BLOCK_COUNTS = {"1-9": range(10), "10-19": range(10, 20), "20+": range(20, 10_000)}


class Meter:
    """Counts the local engine's forward passes, and the seconds in its vision tower."""

    def __init__(self, model: Any = None) -> None:
        self.tower_s, self.steps = 0.0, 0
        if model:
            model.lm_head.register_forward_hook(lambda *_: self._add(steps=1))
            for module in vision_modules(model):
                module.register_forward_pre_hook(lambda *_: self._add(tower_s=-time.perf_counter()))
                module.register_forward_hook(lambda *_: self._add(tower_s=time.perf_counter()))

    def _add(self, tower_s: float = 0, steps: int = 0) -> None:
        self.tower_s += tower_s
        self.steps += steps


def compare(pages: Sequence[Labelled], options: Options, *, full: bool) -> dict[str, Any]:
    folder = find_model(DEFAULT_MODEL)
    with private_home():
        systems = asyncio.run(_measure_all(folder, pages, options, full))
    default = "vllm" if torch.cuda.is_available() else "local"
    branch, sequential = systems[default], systems[f"{default} sequential"]
    # Only the local engine reports its steps and its tower's time.
    ours, theirs = systems["local"]["pages"], systems["local sequential"]["pages"]

    def gain(figure: str, blocks: range = range(10_000)) -> float | None:
        pairs = [(a[figure], b[figure]) for a, b in zip(ours, theirs, strict=True) if a["blocks"] in blocks]
        return sum(b for _, b in pairs) / sum(a for a, _ in pairs) if pairs else None

    return {
        "speedup": sequential["seconds"] / branch["seconds"],
        "decode_speedup": gain("decode_s"),
        "steps_saved": 1 - 1 / (gain("steps") or 1),
        "text_edit": branch["text_edit"],
        "sequential_text_edit": sequential["text_edit"],
        **{name: branch[name] for name in ("valid_pages_per_s", "p50_s", "p95_s")},
        "speedup_by_blocks": {name: gain("seconds", blocks) for name, blocks in _BLOCK_COUNTS.items()},
        "repairs": branch["repairs"],
        "systems": systems,
    }


async def _measure_all(folder: Path, pages: Sequence[Labelled], options: Options, full: bool) -> dict[str, Any]:
    systems: dict[str, Any] = {}

    async def measure(name: str, read: Read, meter: Meter | None = None, at_once: int = 1) -> None:
        await _forget(engine)
        systems[name] = figures = await _measure(name, read, pages, meter, at_once)
        print(
            name,
            {key: round(value, 4) for key, value in figures.items() if key not in ("pages", "repairs")},
            flush=True,
        )

    for name in ("local", "vllm") if full or torch.cuda.is_available() else ("local",):
        with closing(load_engine(name, folder)) as engine:
            assert not isinstance(engine, DetectorEngine)
            parser, meter = PageParser(engine), Meter(getattr(engine, "model", None))
            await measure(name, partial(_pagefork, parser, options), meter)
            await measure(f"{name} sequential", partial(_pagefork, parser, replace(options, sequential=True)), meter)
            if full:
                await measure(f"{name}, all at once", partial(_pagefork, parser, options), at_once=len(pages))
            if full and name == "vllm":
                plain = partial(_peer, engine.codec, partial(_plain_vllm, engine))
                await measure("plain vLLM", plain)
                await measure("plain vLLM, all at once", plain, at_once=len(pages))
            if full and name == "local":
                model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
                model = model.to("cuda", torch.bfloat16) if torch.cuda.is_available() else model
                await measure("generate", partial(_peer, engine.codec, partial(_generate, model, engine.codec)))
    return systems


async def _measure(name: str, read: Read, pages: Sequence[Labelled], meter: Meter | None, at_once: int) -> Any:
    room = asyncio.Semaphore(at_once)

    async def one(truth: Page, png: bytes) -> dict[str, Any]:
        async with room:
            tower_s, steps, began = (meter.tower_s if meter else 0), (meter.steps if meter else 0), time.perf_counter()
            done = await read(RenderedPage(replace(truth, regions=()), png))
            row = {"page": truth.name, "blocks": len(truth.blocks), "seconds": (seconds := time.perf_counter() - began)}
            if meter and meter.steps:
                row |= {"decode_s": seconds - (meter.tower_s - tower_s), "steps": meter.steps - steps}
            row |= {"problems": done.page.problems, "repairs": done.repairs}
            row |= score_page(truth, done.page, with_cdm=False)
            print(" ", name, {k: round(v, 3) if isinstance(v, float) else v for k, v in row.items()}, flush=True)
            return row

    began = time.perf_counter()
    rows = await asyncio.gather(*(one(*page) for page in pages))
    seconds, valid = time.perf_counter() - began, sum(not row["problems"] for row in rows)
    p50_s, p95_s = np.percentile([row["seconds"] for row in rows], [50, 95]).tolist()
    scores = {key: [row[key] for row in rows if key in row] for key in ("text_edit", "formula_edit", "teds")}
    means = {key: fmean(values) for key, values in scores.items() if values}
    times = {"seconds": seconds, "valid": valid, "valid_pages_per_s": valid / seconds, "p50_s": p50_s, "p95_s": p95_s}
    return {**times, **means, "repairs": repair_totals(row["repairs"] for row in rows), "pages": rows}


async def _forget(engine: Any) -> None:
    """Empties vLLM's caches, which would otherwise hold the page's features and prompt from the previous system."""
    if hasattr(engine, "llm"):
        await engine.llm.reset_prefix_cache()
        await engine.llm.reset_encoder_cache()
        await engine.llm.reset_mm_cache()


async def _pagefork(parser: PageParser, options: Options, drawn: RenderedPage) -> PageDone:
    (done,) = [event async for event in parser.parse(drawn, options) if isinstance(event, PageDone)]
    return done


async def _generate(model: Any, codec: Codec, image: Image.Image) -> Tokens:
    inputs = codec.processor(text=[codec.prompt_text], images=[codec.fit(image)], return_tensors="pt").to(model.device)
    output = model.generate(**inputs, do_sample=False, use_cache=True, max_new_tokens=_MAX_TOKENS)
    return tuple(output[0, inputs["input_ids"].shape[1] :].tolist())


async def _plain_vllm(engine: Any, image: Image.Image) -> Tokens:
    from vllm import SamplingParams

    prompt = {"prompt": engine.codec.prompt_text, "multi_modal_data": {"image": engine.codec.fit(image)}}
    outputs = engine.llm.generate(prompt, SamplingParams(temperature=0, max_tokens=_MAX_TOKENS), uuid.uuid4().hex)
    return tuple([output async for output in outputs][-1].outputs[0].token_ids)


async def _peer(codec: Codec, write: Callable[[Image.Image], Awaitable[Tokens]], drawn: RenderedPage) -> PageDone:
    """A peer gets the image at the size that pagefork uses, and pagefork reads the tokens that it wrote."""
    tokens = await write(Image.open(io.BytesIO(drawn.png)))
    return await _pagefork(PageParser(_Recording(codec, tokens)), Options(sequential=True), drawn)


class _Recording:
    pages_at_once, prompt_tokens = 1, 0

    def __init__(self, codec: Codec, tokens: Tokens) -> None:
        self.codec, self._tokens, self.room = codec, tokens, len(tokens)

    @asynccontextmanager
    async def open(self, _: Image.Image) -> AsyncIterator["_Recording"]:
        yield self

    async def generate(self, request: Request) -> AsyncGenerator[int, None]:
        # This is false once the scheduler has cut a loop short.
        is_known = self._tokens[: len(request.tokens)] == request.tokens
        for token in self._tokens[len(request.tokens) :] if is_known else [min(request.stops)]:
            yield token

    async def check_health(self) -> None: ...

    def close(self) -> None: ...
