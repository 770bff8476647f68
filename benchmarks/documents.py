"""How well the default model parses ordinary documents, beside its peers, and what each repair adds."""

import argparse
import asyncio
import hashlib
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from parts.corpus import DATA
from parts.memo import MemoEngine
from parts.repairs import repair_totals
from parts.words import words_found
from tqdm.asyncio import tqdm

from pagefork import Document, Options
from pagefork.api.options import REPAIR_NAMES
from pagefork.dataset.labels import key, read
from pagefork.evaluation.markdown import score_texts
from pagefork.evaluation.text.score import score_page
from pagefork.events import PageDone
from pagefork.model.card import DEFAULT_MODEL
from pagefork.reading.render import open_pages
from pagefork.serving.batch.images import parser_of
from pagefork.serving.reader import Readers
from pagefork.storage.hub import find_model

_IMAGES_ALONE = Options(no_text_layer=True)
_PARTS = ("dpbench", "images", "omnidocbench", "repairs")


class Benchmark:
    def __init__(self, args: argparse.Namespace, engine: MemoEngine, readers: Readers) -> None:
        self._args, self._engine, self._readers = args, engine, readers
        self._pdfs = sorted((args.dpbench / "pdfs").glob("*.pdf"))[:: 1 if args.full else 24]
        self._images = sorted((args.omnidocbench / "images").iterdir())[:: 1 if args.full else 15]
        self._subset = self._pdfs[::3][:30]

    def dpbench(self) -> dict[str, Any]:
        pages = self._parse(self._pdfs, Options(figures=True))
        read_whole = self._parse(self._pdfs, Options(figures=True, effort="full"))
        scores = {
            "pagefork": self._scores(self._pdfs, list(map(_markdown, self._pdfs, pages))),
            "pagefork --effort full": self._scores(self._pdfs, list(map(_markdown, self._pdfs, read_whole))),
            "pagefork --furniture": self._scores(
                self._pdfs, [_markdown(pdf, done, furniture=True) for pdf, done in zip(self._pdfs, pages, strict=True)]
            ),
        }
        for peer in sorted((self._args.dpbench / "peers").iterdir()):
            scores[peer.name] = self._scores(self._pdfs, [(peer / f"{pdf.stem}.md").read_text() for pdf in self._pdfs])
        routes = Counter(done.page.route for done in pages)
        return {"scores": scores, "routes": routes, "words": _words(self._pdfs, pages)}

    def words(self) -> dict[str, Any]:
        return _words(self._args.pdfs, self._parse(self._args.pdfs, Options()))

    def images(self) -> dict[str, Any]:
        """Every third page of DP-Bench from its image alone, with branches and as one sequence."""
        return {
            "branches": self._from_images(_IMAGES_ALONE),
            "sequential": self._from_images(replace(_IMAGES_ALONE, sequential=True)),
        }

    def omnidocbench(self) -> dict[str, Any]:
        truth = read(str(next(self._args.omnidocbench.glob("*.json"))), is_truth=True).by_key
        pages = self._parse(self._images, _IMAGES_ALONE)
        by_page = {done.page.name: score_page(truth[key(done.page.name)], done.page, with_cdm=False) for done in pages}
        edits = {name: round(scores["text_edit"], 3) for name, scores in by_page.items()}
        return _means(list(by_page.values())) | {
            "repairs": repair_totals(done.repairs for done in pages),
            "by_page": edits,
        }

    def repairs(self) -> dict[str, Any]:
        """DP-Bench's overall score from images alone, without each repair in turn."""
        return {
            name: self._from_images(replace(_IMAGES_ALONE, disabled_repairs=(name,)))["overall"]
            for name in REPAIR_NAMES
        }

    def _from_images(self, options: Options) -> dict[str, Any]:
        pages = self._parse(self._subset, options)
        scores = self._scores(self._subset, [Document((done.page,)).to_markdown() for done in pages])
        return scores | {"repairs": repair_totals(done.repairs for done in pages)}

    def _scores(self, pdfs: Sequence[Path], texts: Sequence[str]) -> dict[str, float]:
        truths = [(self._args.dpbench / "markdown" / f"{pdf.stem}.md").read_text() for pdf in pdfs]
        return _means(list(map(score_texts, truths, texts)))

    def _parse(self, files: Sequence[Path], options: Options) -> list[PageDone]:
        """The first page of each file."""

        async def parse_all() -> list[PageDone]:
            parser = parser_of(self._engine, self._readers)

            async def first_page(file: Path) -> PageDone:
                events = parser.parse(file, file.name, replace(options, pages="1"))
                (done,) = [event async for event in events if isinstance(event, PageDone)]
                if done.failed:
                    raise RuntimeError(f"{file}: {done.page.problems}")
                return done

            return await tqdm.gather(*map(first_page, files), unit="page", file=sys.stderr, leave=False)

        return asyncio.run(parse_all())


def _markdown(pdf: Path, done: PageDone, *, furniture: bool = False) -> str:
    """What `pagefork parse` writes, with its links to figures."""
    links = {
        (0, number): f"{pdf.stem}.figures/0-{number}-{hashlib.sha256(png).hexdigest()[:8]}.png"
        for number, png in done.figures.items()
    }
    return Document((done.page,)).to_markdown(links, furniture=furniture)


def _words(pdfs: Sequence[Path], pages: Sequence[PageDone]) -> dict[str, Any]:
    counts = [words_found(done.page, open_pages(pdf).draw(0).words) for pdf, done in zip(pdfs, pages, strict=True)]
    found, total = map(sum, zip(*counts, strict=True))
    lost = {pdf.stem: whole - own for pdf, (own, whole) in zip(pdfs, counts, strict=True) if own < whole}
    return {"found": found, "visible": total, "share": round(found / total, 4), "lost": lost}


def _means(by_page: Sequence[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for scores in by_page for name in scores)
    return {name: round(fmean(scores[name] for scores in by_page if name in scores), 4) for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dpbench", type=Path, default=DATA / "dpbench", help="has pdfs/, markdown/ and peers/")
    parser.add_argument("--omnidocbench", type=Path, default=DATA / "omnidocbench", help="has images/ and the truth")
    parser.add_argument("--pdfs", type=Path, nargs="+", default=[], help="more PDFs whose words are to be counted")
    parser.add_argument("--parts", nargs="*", choices=_PARTS, default=_PARTS)
    parser.add_argument("--cache", type=Path, help="keeps the model's features and tokens for a rerun")
    parser.add_argument("--full", action="store_true", help="every page, which takes hours on two cores")
    parser.add_argument("--json", action="store_true")
    args, result = parser.parse_args(), {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(MemoEngine(find_model(DEFAULT_MODEL), args.cache or Path(scratch))) as engine,
        closing(Readers(1)) as readers,
    ):
        benchmark = Benchmark(args, engine, readers)
        for part in [*args.parts, *(["words"] if args.pdfs else [])]:
            result[part] = getattr(benchmark, part)()
            print(part, result[part], flush=True)
    if args.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
