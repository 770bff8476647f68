"""What `pagefork select` finds among generated pages, and how its time and its driver's memory grow."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from datasketch import MinHash, MinHashLSH
from parts.planted import Planted, plant

from pagefork.dataset import Dataset


def select(folder: Path) -> tuple[set[str], dict[str, float]]:
    """The pages that are kept, with the time and the driver's peak memory. The time includes starting Ray."""
    words: list[str | Path] = ["select", folder / "pages", "-o", folder / "chosen", "--not-like", folder / "benchmark"]
    began, peak = time.monotonic(), 0
    process = psutil.Popen([Path(sys.executable).with_name("pagefork"), *words], stdout=2)
    while process.poll() is None:
        with suppress(psutil.Error):
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)  # Ray's object store is mapped into every process.
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, "pagefork select")
    figures = {"seconds": time.monotonic() - began, "driver_mb": peak / 1e6}
    return {row["name"] for row in Dataset(folder / "chosen").rows(["name"])}, figures


def in_one_process(folder: Path) -> tuple[set[str], dict[str, float]]:
    """datasketch as its manual uses it, with an index in memory. It writes no dataset and knows no benchmark."""
    began, before = time.monotonic(), psutil.Process().memory_info().rss
    index, empty, kept = MinHashLSH(0.5, 128), MinHash(128), set()
    rows = Dataset(folder / "pages").rows(["name", "regions.list.element.content"])
    for name, text in sorted((row["name"], " ".join(own["content"] for own in row["regions"])) for row in rows):
        words, minhash = text.split(), empty.copy()
        minhash.update_batch([" ".join(words[start : start + 4]).encode() for start in range(len(words) - 3)])
        if not index.query(minhash):
            index.insert(name, minhash)
            kept.add(name)
    grown = psutil.Process().memory_info().rss - before
    return kept, {"seconds": time.monotonic() - began, "driver_mb": grown / 1e6}


def quality(kept: set[str], planted: Planted, pages: int) -> dict[str, float]:
    others = pages - len(planted.copies | planted.may_go)
    return {
        "copies_found": 1 - len(kept & planted.copies) / len(planted.copies),
        "benchmark_found": 1 - len(kept & planted.benchmark) / len(planted.benchmark),
        "others_dropped": 1 - len(kept - planted.copies - planted.may_go) / others,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000, help="the larger size; the smaller is a tenth of it")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    args, runs = parser.parse_args(), {}
    for size, pages in (("small", args.pages // 10), ("large", args.pages)):
        with tempfile.TemporaryDirectory() as scratch:
            planted = plant(Path(scratch, "pages"), Path(scratch, "benchmark"), pages, args.seed)
            for system in (select, in_one_process):
                kept, figures = system(Path(scratch))
                runs[f"{system.__name__}_{size}"] = figures | quality(kept, planted, pages)
                print(system.__name__, f"{pages:,} pages:", runs[f"{system.__name__}_{size}"], flush=True)
    growth = runs["select_large"]["seconds"] / runs["select_small"]["seconds"]
    print(f"Ten times the pages took {growth:.1f} times as long.")
    if args.json:
        print(json.dumps(runs["select_large"] | {"time_growth": growth, "runs": runs}))


if __name__ == "__main__":
    main()
