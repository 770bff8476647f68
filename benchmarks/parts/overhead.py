"""The most pages a second that a service with one replica can carry, with an engine that recites the labels."""

import socket
import time
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from PIL import Image

from pagefork import Client, parse
from pagefork.model.card import DEFAULT_MODEL
from pagefork.model.codec import Codec, View
from pagefork.model.tree import TokenTree
from pagefork.pipelines.cluster import ray_cluster
from pagefork.serving.decoding.model import Model
from pagefork.serving.engines.interface import Choice, Request
from pagefork.serving.service import app, tiers
from pagefork.serving.service.api import ServiceSettings
from pagefork.storage.hub import Weights, find_model
from parts.pages import Sample

_AT_ONCE, _PAGES = 8, 96


class _FreeEngine:
    pages_at_once = 64

    def __init__(self, sample: Sequence[Sample]) -> None:
        self.codec = Codec.load(find_model(DEFAULT_MODEL))
        self._pages = {
            _mark(Image.open(each.image)): _Recital(self.codec.markup.tree((), each.truth.blocks)) for each in sample
        }

    @asynccontextmanager
    async def open(self, image: View) -> AsyncIterator["_Recital"]:
        assert isinstance(image, Image.Image), "the default model is shown no sheets"
        yield self._pages.get(_mark(image)) or _Recital(TokenTree(()))

    async def check_health(self) -> None: ...

    def close(self) -> None: ...


class _Recital:
    room, prompt_tokens = 16_000, 0

    def __init__(self, tree: TokenTree) -> None:
        self._trunk = tree.tokens
        self._branches = {
            tree.tokens[:fork] + branch.tokens[: branch.forced]: branch.tokens[branch.forced :]
            for fork, branch in tree.branches
        }

    async def generate(self, request: Request) -> AsyncGenerator[Choice, None]:
        """A stream that is not in the labels ends at once."""
        start = len(request.tokens)
        is_trunk = request.urgent and self._trunk[:start] == request.tokens
        tokens = self._trunk[start:] if is_trunk else self._branches.get(request.tokens)
        for token in (tokens or (min(request.stops),))[: request.max_tokens]:
            yield Choice(token, 0.0)


def _mark(image: Image.Image) -> int:
    """Tells pages apart by a narrow strip down their middle."""
    return zlib.crc32(image.crop((image.width // 3, 0, image.width // 3 + 8, image.height)).convert("L").tobytes())


def measure(sample: Sequence[Sample]) -> dict[str, Any]:
    """The clients share the machine with the service."""

    class Replica(tiers.Replica):
        def __init__(self, model: str, engine: str) -> None:
            self._node, self._model = tiers.listen_where_ray_does(), Model(_FreeEngine(sample))

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ray_cluster(), patch.object(tiers, "Replica", Replica):
        client = Client("http://{}:{}".format(*app.listen("127.0.0.1", port)))
        app.deploy(
            DEFAULT_MODEL, "", ServiceSettings(Weights("free", "", ""), 128, None), app.Replicas(1, 1, {"num_cpus": 0})
        )
        try:
            routes = {each.pdf: parse(each.pdf, effort="fast").pages[0].route_reason for each in sample}
            kinds = {"plain": [pdf for pdf in routes if not routes[pdf]], "pdf": [pdf for pdf in routes if routes[pdf]]}
            kinds["image"] = [each.image for each in sample]
            return {kind: _rate(client, files) for kind, files in kinds.items() if files}
        finally:
            app.undeploy()


def _rate(client: Client, files: list[Path]) -> dict[str, Any]:
    def send(file: Path) -> None:
        # The labels have no forced captions, so the recital could not follow them.
        if not client.parse(file, disabled_repairs="forced-captions").pages[0].blocks:
            raise RuntimeError(f"{file} came back empty")

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(send, files))  # This starts the readers.
        before, began = _cpu_s_by_process(), time.perf_counter()
        list(pool.map(send, (files * _PAGES)[:_PAGES]))
        seconds, after = time.perf_counter() - began, _cpu_s_by_process()
    cpu_ms = {name: round(1000 * (after[name] - before[name]) / _PAGES) for name in after}
    print(figures := {"pages_per_s": _PAGES / seconds, "cpu_ms_a_page": cpu_ms}, flush=True)
    return figures


def _cpu_s_by_process() -> dict[str, float]:
    kinds = {"serving.reader": "readers", ":analyser": "analyser", ":gateway": "gateway", ":model": "replica"}
    seconds = dict.fromkeys([*kinds.values(), "Ray's others"], 0.0) | {"clients": time.process_time()}
    for process in psutil.Process().children(recursive=True):
        info = process.as_dict(["cmdline", "cpu_times"])
        kind = next((kind for word, kind in kinds.items() if word in " ".join(info["cmdline"] or ())), "Ray's others")
        seconds[kind] += sum(info["cpu_times"][:2])
    return seconds
