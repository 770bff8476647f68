"""Times pagefork and its baseline on the same pages, from the file to the finished page."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pagefork.api.options import Options
from pagefork.events import PageDone
from pagefork.model.card import DEFAULT_MODEL
from pagefork.pipelines.privacy import private_home
from pagefork.serving.batch.images import parser_of
from pagefork.serving.decoding.model import load_engine
from pagefork.serving.engines.detector import DetectorEngine
from pagefork.serving.engines.interface import Engine, choose_engine
from pagefork.serving.reader import Readers
from pagefork.storage.hub import find_model
from parts.pages import Sample, mean_scores
from parts.peers import LibraryEngine
from parts.repairs import repair_totals


def compare(sample: Sequence[Sample], options: Options, engine_name: str | None, *, full: bool) -> dict[str, Any]:
    """The baseline reads the images, which are the pixels that it would draw from the PDFs."""
    engine_name = choose_engine(engine_name, has_gpu=torch.cuda.is_available())
    with private_home():
        systems = asyncio.run(_measure_all(sample, options, engine_name, full))
    baseline = systems["baseline"]
    speedups = {
        kind: {
            "latency_speedup": baseline["latency_s"] / systems[kind]["latency_s"],
            "throughput_speedup": systems[kind]["pages_per_s"] / baseline["pages_per_s"],
            "scores": systems[kind]["scores"],
        }
        for kind in ("pdf", "image")
    }
    return {**speedups, "baseline_scores": baseline["scores"], "engine": engine_name, "systems": systems}


async def _measure_all(sample: Sequence[Sample], options: Options, engine_name: str, full: bool) -> dict[str, Any]:
    folder, count = find_model(DEFAULT_MODEL), len(sample)
    levels = sorted({1, count, *(2**power for power in range(count.bit_length()) if full)})
    pdfs, images = [each.pdf for each in sample], [each.image for each in sample]
    baseline = replace(options, sequential=True, no_text_layer=True)
    with closing(load_engine(engine_name, folder)) as engine, closing(Readers(2)) as readers:
        assert not isinstance(engine, DetectorEngine)
        runs: dict[str, tuple[Engine, list[Path], Options]] = {
            "pdf": (engine, pdfs, options),
            "image": (engine, images, options),
            "baseline": (engine, images, baseline),
        }
        if full:
            runs["library"] = (LibraryEngine(engine, folder), images, baseline)
        await _parse_all(engine, readers, pdfs[:1], replace(options, layout_only=True), 1)  # This warms them up.
        systems = {}
        for name, (own_engine, files, own_options) in runs.items():
            by_level = {}
            for level in levels:
                await _forget(engine)
                began = time.perf_counter()
                timed = await _parse_all(own_engine, readers, files, own_options, level)
                by_level[level] = _figures(sample, timed, time.perf_counter() - began)
                print(name, f"{level} at once", by_level[level], flush=True)
            best = max(by_level, key=lambda level: by_level[level]["pages_per_s"])
            systems[name] = by_level[1] | {"pages_per_s": by_level[best]["pages_per_s"], "best_at_once": best}
            systems[name]["by_level"] = by_level
    return systems


async def _parse_all(
    engine: Engine, readers: Readers, files: Sequence[Path], options: Options, at_once: int
) -> list[tuple[PageDone, float]]:
    """Each page, with its seconds."""
    engine.pages_at_once = at_once
    parser, room = parser_of(engine, readers), asyncio.Semaphore(at_once)

    async def one(file: Path) -> tuple[PageDone, float]:
        async with room:
            began = time.perf_counter()
            (done,) = [event async for event in parser.parse(file, file.name, options) if isinstance(event, PageDone)]
            if done.failed:
                raise RuntimeError(f"{file}: {done.page.problems}")
            return done, time.perf_counter() - began

    return await asyncio.gather(*map(one, files))


def _figures(sample: Sequence[Sample], timed: Sequence[tuple[PageDone, float]], total_s: float) -> dict[str, Any]:
    pages, seconds = zip(*timed, strict=True)
    return {
        "latency_s": float(np.mean(seconds)),
        "pages_per_s": len(pages) / total_s,
        "scores": mean_scores(sample, [done.page for done in pages]),
        "with_problems": sum(bool(done.page.problems) for done in pages),
        "routes": Counter(done.page.route for done in pages),
        "tokens_written": sum(done.usage.completion_tokens for done in pages),
        "repairs": repair_totals(done.repairs for done in pages),
        "seconds": {done.page.name: round(own, 1) for done, own in timed},
    }


async def _forget(engine: Any) -> None:
    """Empties vLLM's caches, which would otherwise hold the pages' features and prompts from the previous run."""
    if hasattr(engine, "llm"):
        await engine.llm.reset_prefix_cache()
        await engine.llm.reset_encoder_cache()
        await engine.llm.reset_mm_cache()
