"""Counts what a dataset holds. It reads neither images nor PDFs."""

from collections import Counter, defaultdict
from itertools import islice
from typing import Any

from tokenizers import Tokenizer
from tqdm import tqdm

from pagefork.dataset.reader import Dataset
from pagefork.dataset.scripts import scripts_of
from pagefork.dataset.variants import style_of
from pagefork.errors import kind_of
from pagefork.page import BLOCKS

NO_STYLE = "(as written)"
_KINDS_KEPT = 1000  # A million papers have more kinds of TeX error than anyone would read.
_TEXTS_AT_ONCE = 2000
_COLUMNS = (
    "paper_id",
    "verified",
    "can_train",
    "problems",
    "regions.list.element.category",
    "regions.list.element.content",
)


def stats(dataset: Dataset, tokenizer: Tokenizer | None = None) -> dict[str, Any]:
    """The figures that `pagefork stats --json` prints."""
    failures, problems, categories, scripts = (Counter[str]() for _ in range(4))
    styles = defaultdict[str, Counter[str]](Counter)
    rows = dataset.rows(_COLUMNS)
    for page in tqdm(rows, total=dataset.page_count(), unit=" pages", delay=2, leave=False):
        styles[style_of(page["paper_id"]) or NO_STYLE].update(
            pages=1, verified=int(page["verified"]), can_train=int(page.get("can_train", page["verified"]))
        )
        for kind in set(map(kind_of, page["problems"])):
            _count(problems, kind)
        categories.update(region["category"] for region in page["regions"])
        scripts.update(scripts_of((region["category"], region["content"]) for region in page["regions"]))
    for paper in dataset.papers():
        styles[style_of(paper["paper_id"]) or NO_STYLE][paper["status"]] += 1
        if paper["status"] == "failed":
            _count(failures, kind_of(paper["reason"] or ""))
    return {
        **_yield(sum(styles.values(), Counter[str]())),
        "failures": _most_first(failures),
        "problems": _most_first(problems),
        "categories": _most_first(categories),
        "scripts": _most_first(scripts),
        "dropped": _most_first(dataset.dropped()),
        "tokens": _most_first(_tokens(dataset, tokenizer)) if tokenizer else None,
        "styles": {style: _yield(styles[style]) for style in sorted(styles)},
    }


def _tokens(dataset: Dataset, tokenizer: Tokenizer) -> Counter[str]:
    """The tokens of the blocks' content as it is stored, by category."""
    regions = (region for page in dataset.rows(_COLUMNS[-2:]) for region in page["regions"])
    blocks = (region for region in regions if region["content"] and region["category"] in BLOCKS)
    tokens = Counter[str]()
    with tqdm(desc="Counting tokens", unit=" blocks", delay=2, leave=False) as progress:
        while batch := list(islice(blocks, _TEXTS_AT_ONCE)):
            encodings = tokenizer.encode_batch_fast([block["content"] for block in batch], add_special_tokens=False)
            for block, encoding in zip(batch, encodings, strict=True):
                tokens[block["category"]] += len(encoding)
            progress.update(len(batch))
    return tokens


def _yield(counts: Counter[str]) -> dict[str, float | None]:
    labelled, failed, pages, verified = (counts[name] for name in ("labelled", "failed", "pages", "verified"))
    return {
        "labelled": labelled,
        "failed": failed,
        "yield": labelled / (labelled + failed) if labelled + failed else None,
        "pages": pages,
        "verified": verified,
        "verified_share": verified / pages if pages else None,
        "can_train": counts["can_train"],
    }


def _count(counts: Counter[str], kind: str) -> None:
    counts[kind if kind in counts or len(counts) < _KINDS_KEPT else "others"] += 1


def _most_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
