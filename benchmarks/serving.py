"""Branch decoding against sequential decoding: the default model, on labelled pages as images.

`--full` adds the other engine, several pages at once, and two peers. `--replay` needs no trained weights.
"""

import argparse
import json
from pathlib import Path

from parts.replay import replay

from pagefork.api.options import REPAIR_NAMES, Options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data/papers")
    parser.add_argument("--pages", type=int, help="how many (default: 8; to replay, 384 on a GPU and 32 without)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--disable-repair", action="append", default=[], choices=REPAIR_NAMES)
    parser.add_argument("--replay", nargs="?", const="local", choices=("local", "vllm"), help="in this engine")
    parser.add_argument("--save-shapes", action="store_true", help="label the papers, and save the trees to replay")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if args.replay:
        result = replay(args.replay, args.pages)
    elif not args.papers.is_dir():
        parser.error(f"{args.papers} is not a folder; name a folder of papers with --papers")
    else:
        from parts import pages, systems  # Unlike the replay, these need all of pagefork's dependencies.

        if args.save_shapes:
            return pages.save_shapes(args.papers, args.seed)
        options = Options(disabled_repairs=tuple(args.disable_repair))
        result = systems.compare(pages.draw(args.papers, args.pages or 8, args.seed), options, full=args.full)
    figures = {name: round(value, 3) for name, value in result.items() if isinstance(value, float)}
    print(json.dumps(result) if args.json else figures)


if __name__ == "__main__":
    main()
