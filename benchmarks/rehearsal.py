"""The main job from end to end, with Qwen3-VL-2B's architecture at full size.

On a Ray cluster of this machine, jobs label real papers and train two steps with a resume between. Ray Serve then
parses a page from the export with vLLM, and the local engine must write the same tokens. The weights are random and
the tokenizer is a stand-in, unless `--model` names a real model.
Without a GPU it uses LoRA, small pages and few tokens.
"""

import argparse
import asyncio
import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from parts.corpus import DATA

from pagefork import Client, Dataset, Document, Page
from pagefork.pipelines.cluster import PRIVATE_CLUSTER
from pagefork.pipelines.privacy import private_home

ROOT, BIN = Path(__file__).resolve().parents[1], Path(sys.executable).parent
ON_GPU = Path("/dev/nvidiactl").exists()
_ON_CPU = "--device cpu --lora-rank 16 --sequence-tokens 1024 --image-px 448 --validation-pages 1 --recompute true"
_OPTIONS: dict[str, Any] = {"disabled_repairs": ("gap-at-corner", "framed-prose")}  # They would only add time.
_ROOM = 26  # The tokens that a path may have after the prompt. Random weights would never end one.
_COMPARED, _LEAST_VARIED = 16, 8


class Stages:
    """Times each stage, and watches the memory of all the processes that this one has started."""

    def __init__(self) -> None:
        self.rows: dict[str, dict[str, float]] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        print(f"{name} ...", flush=True)
        began, is_over, sizes = time.monotonic(), threading.Event(), [0]

        def watch() -> None:
            while not is_over.wait(0.5):
                sizes.append(sum(map(_own_bytes, _family())))

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            is_over.set()
            watcher.join()
        self.rows[name] = {"seconds": round(time.monotonic() - began), "peak_gib": round(max(sizes) / 2**30, 1)}
        print(f"{name}: {self.rows[name]}", flush=True)


def _family() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def _own_bytes(process: psutil.Process) -> int:
    """Its share of the memory that the system cannot take back. Mapped files are left out, since it can drop those."""
    with suppress(OSError):
        sizes = re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", Path(f"/proc/{process.pid}/smaps_rollup").read_text())
        return 1024 * sum(map(int, sizes))
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--papers", type=Path, default=DATA / "papers", help="a folder of LaTeX sources")
    parser.add_argument("--model", help="a real Qwen3-VL to start from")
    parser.add_argument("--work", type=Path, help="a folder to keep the results in, and to resume from; 15 GB on a CPU")
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    if not args.papers.is_dir():
        parser.error(f"{args.papers} is not a folder; name a folder of papers with --papers")
    with ExitStack() as stack:
        work = (args.work or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        result = rehearse(args.papers.resolve(), args.model, work)
    print(json.dumps(result) if args.json else json.dumps(result, indent=2))
    sys.exit(0 if result["passed"] else 1)


def rehearse(papers: Path, model: str | None, work: Path) -> dict[str, Any]:
    stage, dataset, run = Stages(), work / "pages", work / "run"
    if not model and not (work / "initial/tokenizer.json").exists():
        with stage("random weights"):
            _apart(_save_random_model, work / "initial")
    settings = ["training/configs/qwen3-vl-2b.toml", "--model", model or work / "initial", "--dataset", dataset]
    settings += ["--output", run, *["--workers", "1", "--global-batch", "1", "--warmup-steps", "0"]]
    settings += [] if ON_GPU else _ON_CPU.split()
    with _cluster() as address:
        with stage("label"):
            _submit(address, "weak_label", papers, "-o", dataset)
        plan = json.loads(_command("pagefork", "train", *settings, "--steps", 2, "--dry-run", "--json"))
        for step, name in enumerate(("train", "resume"), 1):
            if not (run / "checkpoints/step-00000002").exists():
                with stage(name):
                    _submit(address, "train", *settings, "--steps", step)
        image, served = _apart(_prepare_to_serve, dataset, run / "model", work)
        with stage("serve with vLLM"):
            _submit(address, "serve", "--model", served, "--engine", "vllm", "--port", port := _free_port())
            (by_vllm,) = Client(f"http://127.0.0.1:{port}").parse(image, **_OPTIONS).pages
    with stage("parse with local"):
        by_local = _apart(_parse_with_local, served, image)
    tokens = {}
    for engine in ("vllm", "local"):
        with stage(f"{_COMPARED} tokens from {engine}"):
            tokens[engine] = _apart(_first_tokens, engine, run / "model", image)
    found, expected = ([(b.category, b.bbox, b.content) for b in page.blocks] for page in (by_vllm, by_local))
    checks = {
        "has_blocks": bool(found),
        "is_varied": len(set(tokens["vllm"])) >= _LEAST_VARIED,
        "same_page": found == expected,
        "same_tokens": tokens["vllm"] == tokens["local"],
    }
    steps = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return {
        # In bf16 a near tie may go either way. So on a GPU the engines may differ, and `doctor` is what checks them.
        "passed": all(holds or (ON_GPU and name.startswith("same")) for name, holds in checks.items()),
        **checks,
        "tokens": tokens,
        "tokenizer": "the model's" if model else "a stand-in, with the full embedding",
        "losses": [step["loss"] for step in steps],
        "peak_gib": max(row["peak_gib"] for row in stage.rows.values()),
        "worker_gb": {"planned": plan["peak_gb"], "measured": max(step["peak_memory_gb"] for step in steps)},
        "stages": stage.rows,
    }


def _apart(function: Any, *arguments: Any) -> Any:
    """Calls it in a new process, so that this one never holds torch or weights."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _save_random_model(folder: Path) -> None:
    from parts.full_size import save_full_size

    save_full_size(folder)


def _prepare_to_serve(dataset: Path, exported: Path, work: Path) -> tuple[Path, Path]:
    """A page's image, and links to the export with a context that ends soon after that page's prompt."""
    from PIL import Image

    from pagefork.model.codec import Codec

    (image := work / "page.png").write_bytes(next(file for page, file in Dataset(dataset).pages() if not page.problems))
    (served := work / "served").mkdir(exist_ok=True)
    for file in exported.iterdir():
        if file.name != "config.json" and not (served / file.name).exists():
            (served / file.name).symlink_to(file)
    config = json.loads((exported / "config.json").read_text())
    config["text_config"]["max_position_embeddings"] = (
        len(Codec.load(exported).prompt(Image.open(image)).tokens) + _ROOM
    )
    (served / "config.json").write_text(json.dumps(config))
    return image, served


def _in_vllms_precision() -> Any:
    """On a CPU, vLLM computes in fp32, and `local` would use bf16 where the processor has it."""
    return patch("pagefork.model.cpu.has_bf16", lambda: False)


def _parse_with_local(model: Path, image: Path) -> Page:
    from pagefork.pipelines.cli import main

    without = [word for repair in _OPTIONS["disabled_repairs"] for word in ("--disable-repair", repair)]
    with tempfile.TemporaryDirectory() as parsed, _in_vllms_precision():
        main(["parse", str(image), "-o", parsed, "--model", str(model), "--engine", "local", *without])
        return Document.load(Path(parsed, "page.json")).pages[0]


def _first_tokens(name: str, exported: Path, image: Path) -> list[int]:
    """The service gives blocks and not tokens, so these come from the engine alone, on the export as it is."""
    from PIL import Image

    from pagefork.serving.decoding.model import load_engine
    from pagefork.serving.engines.interface import Request

    async def decode() -> list[int]:
        engine: Any = load_engine(name, exported)
        with closing(engine):
            async with engine.open(Image.open(image)) as page:
                return [token async for token, _ in page.generate(Request((), frozenset(), _COMPARED))]

    with private_home(), _in_vllms_precision():
        return asyncio.run(decode())


@contextmanager
def _cluster() -> Iterator[str]:
    """A cluster that listens only on loopback. It gives the address to submit jobs to."""
    dashboard = _free_port()
    with private_home():
        os.environ.update(PRIVATE_CLUSTER, RAY_AUTH_TOKEN=secrets.token_hex(32), PATH=f"{BIN}:{os.environ['PATH']}")
        start = (
            f"start --head --block --port {_free_port()} --dashboard-port {dashboard} --object-store-memory 300000000"
        )
        head = subprocess.Popen([BIN / "ray", *start.split()], stdout=subprocess.PIPE, text=True)
        try:
            if not any("Ray runtime started" in line for line in head.stdout or ()):
                raise SystemExit("Ray did not start")
            yield f"http://127.0.0.1:{dashboard}"
        finally:
            processes = [own := psutil.Process(head.pid), *own.children(recursive=True)]
            head.send_signal(signal.SIGTERM)
            for process in psutil.wait_procs(processes, timeout=30)[1]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def _submit(address: str, pipeline: str, *words: object) -> None:
    job = "python", f"pipelines/{pipeline}.py", *words
    submit = BIN / "ray", "job", "submit", "--address", address, "--working-dir", "."
    subprocess.run([*submit, "--", *map(str, job)], cwd=ROOT, check=True)


def _command(name: str, *words: object) -> str:
    return subprocess.run(
        [BIN / name, *map(str, words)], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


if __name__ == "__main__":
    main()
