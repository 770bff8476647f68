"""Branch decoding against sequential decoding: the default model, the local engine, and real prose pages as images."""

import argparse
import asyncio
import io
import json
import random
import re
import time
import unicodedata
from collections.abc import Awaitable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pymupdf
from PIL import Image
from rapidfuzz.distance import Levenshtein

from pagefork.errors import PageforkError
from pagefork.model.backbone import vision_modules
from pagefork.model.card import DEFAULT_MODEL, find_model
from pagefork.page import Page
from pagefork.serving.engine import Request
from pagefork.serving.local_engine import LocalEngine
from pagefork.serving.scheduler import parse_page
from pagefork.weak_labels.corpus.inputs import find_inputs, read_paper
from pagefork.weak_labels.paper import label_paper

PROSE = {"title", "heading", "text", "item", "footnote", "header", "footer", "page_number"}


def prose_pages(folder: Path, seed: int) -> Iterator[tuple[Page, Image.Image, str]]:
    """One page from each paper that has any, with its text layer: only prose, no mathematics, 1,500 letters or more."""
    chance, papers = random.Random(seed), list(find_inputs([str(folder)]))
    for item in chance.sample(papers, len(papers)):
        try:
            paper = label_paper(item.name, read_paper(item), timeout_s=300)
        except PageforkError:
            continue
        if fitting := [(page, png) for page, png in paper.pages if is_prose(page)]:
            page, png = chance.choice(fitting)
            layer = pymupdf.open(stream=paper.pdf)[page.page_index].get_text()
            yield replace(page, regions=(), problems=()), Image.open(io.BytesIO(png)), layer


def is_prose(page: Page) -> bool:
    text = "".join(block.content or "" for block in page.blocks)
    return {block.category for block in page.blocks} <= PROSE and "$" not in text and len(spelling(text)) >= 1500


def spelling(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).lower()))


class Meter:
    """Counts an engine's forward passes, and the seconds in its vision tower."""

    def __init__(self, engine: LocalEngine) -> None:
        self._vision_s, self._steps = 0.0, 0
        engine.model.lm_head.register_forward_hook(lambda *_: self._add(steps=1))
        for module in vision_modules(engine.model):
            module.register_forward_pre_hook(lambda *_: self._add(vision_s=-time.perf_counter()))
            module.register_forward_hook(lambda *_: self._add(vision_s=time.perf_counter()))

    def _add(self, vision_s: float = 0, steps: int = 0) -> None:
        self._vision_s += vision_s
        self._steps += steps

    async def measure(self, reading: Awaitable[str], layer: str) -> dict[str, float]:
        self._vision_s, self._steps, began = 0.0, 0, time.perf_counter()
        text = await reading
        seconds = time.perf_counter() - began
        similarity = Levenshtein.normalized_similarity(spelling(text), spelling(layer))
        return {"steps": self._steps, "page_s": seconds, "decode_s": seconds - self._vision_s, "similarity": similarity}


async def by_branches(engine: LocalEngine, page: Page, image: Image.Image) -> str:
    return " ".join(block.content or "" for block in (await parse_page(engine, page, image)).blocks)


async def in_sequence(engine: LocalEngine, image: Image.Image) -> str:
    """The model as it was trained to run: one stream that writes every box and its text in turn."""
    markup = engine.codec.markup
    async with engine.open(image) as streams:
        request = Request(markup.trunk_opening, markup.trunk_stops, max_tokens=4096)
        tokens = [token async for token in streams.generate(request)]
    return re.sub(r"</?\w+>", " ", engine.codec.processor.tokenizer.decode(tokens))


async def run(papers: Path, count: int, seed: int) -> dict[str, Any]:
    engine = LocalEngine(find_model(DEFAULT_MODEL))
    meter, rows = Meter(engine), []
    for _, (page, image, layer) in zip(range(count), prose_pages(papers, seed), strict=False):
        row: dict[str, Any] = {"page": page.name}
        for mode in ("branch", "sequential"):
            reading = by_branches(engine, page, image) if mode == "branch" else in_sequence(engine, image)
            row[mode] = await meter.measure(reading, layer)
            figures = "{steps:5} steps {decode_s:6.1f} s decoding {page_s:6.1f} s in all, similarity {similarity:.3f}"
            print(f"{page.name:24} {mode:10}", figures.format(**row[mode]), flush=True)
        rows.append(row)
    if not rows:
        raise SystemExit(f"{papers} has no paper with a page of prose; name a folder of papers with --papers")

    def ratio(figure: str) -> float:
        return sum(row["sequential"][figure] for row in rows) / sum(row["branch"][figure] for row in rows)

    return {
        "decode_speedup": ratio("decode_s"),
        "page_speedup": ratio("page_s"),
        "steps_saved": 1 - 1 / ratio("steps"),
        "similarity": min(row["branch"]["similarity"] for row in rows),
        "pages": rows,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data/papers")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--full", action="store_true", help="eight pages, not three")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if not args.papers.is_dir():
        parser.error(f"{args.papers} is not a folder; name a folder of papers with --papers")
    result = asyncio.run(run(args.papers, 8 if args.full else 3, args.seed))
    summary = (
        "Decoding is {decode_speedup:.2f} times as fast, and whole pages {page_speedup:.2f} times. "
        "{steps_saved:.0%} of steps are saved. The lowest similarity is {similarity:.3f}."
    )
    print(json.dumps(result) if args.json else summary.format(**result))


if __name__ == "__main__":
    main()
