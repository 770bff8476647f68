"""How long `pagefork eval` takes for a set of OmniDocBench's size, and for ten times that. CDM is left out."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAGES = 1651


def seconds(sample: Path, pages: int, kinds: list[str]) -> dict[str, float]:
    """Times each kind of score on the sample's pages, repeated under other names. Nothing is cached between pages."""
    truth = json.loads(next(sample.glob("*.json")).read_bytes())
    detections = json.loads(next(sample.glob("detection/*.json")).read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        folder, copies, boxes = Path(scratch), [], []
        (folder / "text").mkdir()
        for number in range(pages):
            page = truth[number % len(truth)]
            name = Path(page["page_info"]["image_path"]).stem
            items = [
                {key: value for key, value in item.items() if key != "line_with_spans"} for item in page["layout_dets"]
            ]
            copies.append(
                page | {"layout_dets": items, "page_info": page["page_info"] | {"image_path": f"{number}.jpg"}}
            )
            boxes += [
                found | {"image_name": str(number)} for found in detections["results"] if found["image_name"] == name
            ]
            (folder / f"text/{number}.md").write_bytes((sample / f"end2end/{name}.md").read_bytes())
        (folder / "truth.json").write_text(json.dumps(copies))
        (folder / "boxes.json").write_text(json.dumps(detections | {"results": boxes}))
        taken = {}
        for kind in kinds:
            predicted = folder / ("text" if kind in ("text", "tables") else "boxes.json")
            command = [str(Path(sys.executable).with_name("pagefork")), "eval", kind, "--json"]
            if kind == "text":
                command.append("--no-cdm")
            began = time.perf_counter()
            done = subprocess.run(
                [*command, f"--truth={folder}/truth.json", f"--predicted={predicted}"],
                check=True,
                stdout=subprocess.PIPE,
            )
            taken[kind] = time.perf_counter() - began
            print(f"{kind:10}{json.loads(done.stdout)['pages']:7,} pages {taken[kind]:7.1f} s", flush=True)
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[2] / "shared/data/omnidocbench"
    parser.add_argument("--sample", type=Path, default=default, help="a truth file beside end2end/ and detection/")
    parser.add_argument("--full", action="store_true", help="structure and tables too")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if not (args.sample / "end2end").is_dir():
        parser.error(f"{args.sample} is not OmniDocBench's sample; name it with --sample")
    kinds = ["text", "layout", "structure", "tables"] if args.full else ["text", "layout"]
    once, tenfold = (seconds(args.sample, pages, kinds) for pages in (PAGES, 10 * PAGES))
    total = sum(once.values())
    result = {
        "pages": PAGES,
        "seconds": total,
        "tenfold_ratio": sum(tenfold.values()) / total,
        "once": once,
        "tenfold": tenfold,
    }
    summary = "{pages:,} pages take {seconds:.1f} s, and ten times as many take {tenfold_ratio:.1f} times as long."
    print(json.dumps(result) if args.json else summary.format(**result))


if __name__ == "__main__":
    main()
