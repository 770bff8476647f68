"""Latency and throughput on papers, as PDFs and as images, against `--sequential --no-text-layer`.

`--overhead` measures the service with an engine that costs nothing. `--replay` needs no trained weights.
"""

import argparse
import json
import tempfile
from pathlib import Path

from parts.replay import replay

from pagefork.api.options import REPAIR_NAMES, Options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data/papers")
    parser.add_argument("--pages", type=int, help="how many (default: 8; to replay, 384 on a GPU and 32 without)")
    parser.add_argument("--seed", type=int, default=19)
    parser.add_argument("--engine", choices=("local", "vllm"), help="default: vllm with a GPU, and else local")
    parser.add_argument("--full", action="store_true", help="every concurrency, and the engine's library alone")
    parser.add_argument("--disable-repair", action="append", default=[], choices=REPAIR_NAMES)
    parser.add_argument("--overhead", action="store_true", help="measure only the service, without a model")
    parser.add_argument("--replay", nargs="?", const="local", choices=("local", "vllm"), help="in this engine")
    parser.add_argument("--save-shapes", action="store_true", help="label the papers, and save the trees to replay")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if args.replay:
        result = replay(args.replay, args.pages)
    elif not args.papers.is_dir():
        parser.error(f"{args.papers} is not a folder; name a folder of papers with --papers")
    else:
        # Unlike the replay, these need all of pagefork's dependencies.
        from parts import overhead, pages, systems

        if args.save_shapes:
            return pages.save_shapes(args.papers, args.seed)
        with tempfile.TemporaryDirectory() as folder:
            sample = pages.draw(args.papers, args.pages or 8, args.seed, Path(folder))
            result = {"overhead": overhead.measure(sample)}
            if not args.overhead:
                options = Options(disabled_repairs=tuple(args.disable_repair))
                result |= systems.compare(sample, options, args.engine, full=args.full)
    if args.json:
        print(json.dumps(result))
    else:
        print({name: value for name, value in result.items() if name not in ("systems", "levels")})


if __name__ == "__main__":
    main()
