"""Builds the service on Ray Serve. The gateway deals a file's pages out to the analysers, and puts them in order."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import ray
from fastapi import FastAPI
from ray import serve
from ray.serve.context import _get_global_client

from pagefork.api.options import Options
from pagefork.errors import PageforkError
from pagefork.events import Event, OnRegion, PageDone
from pagefork.page import Page
from pagefork.serving.local_model import models_of
from pagefork.serving.page_parser import PageSource, ParsedPage
from pagefork.serving.parser import FileParser
from pagefork.serving.reader import Readers
from pagefork.serving.service import tiers
from pagefork.serving.service.api import ServiceSettings, build_api
from pagefork.serving.service.metrics import Metrics

_NAME = "pagefork"
_PAGES_EACH = 16  # With more pages open for each analyser than this, another starts.


class Replicas(NamedTuple):
    least: int
    most: int
    resources: dict[str, float]  # What each replica asks of Ray.
    nodes: int = 1  # How many nodes may have an analyser.

    @property
    def pages_each(self) -> int:
        return 64 if "num_gpus" in self.resources else 4


class _ClusterParser(FileParser):
    """It has pages parsed on other nodes, which get each file through Ray's object store."""

    def __init__(self, analysers: Any, replicas: Replicas, metrics: Metrics) -> None:
        at_once = replicas.most * replicas.pages_each + replicas.nodes * _PAGES_EACH
        super().__init__(self._parse_remotely, Readers(2), lambda: at_once)
        self._analyse, self._metrics = analysers.options(stream=True).parse, metrics
        self._uploads: dict[Path, asyncio.Task[Any]] = {}

    async def parse(self, path: Path, file_name: str, options: Options) -> AsyncGenerator[Event, None]:
        try:
            async with aclosing(super().parse(path, file_name, options)) as events:
                async for event in events:
                    yield event
        finally:
            self._uploads.pop(path, None)

    async def _parse_remotely(self, source: PageSource, options: Options, on_region: OnRegion) -> ParsedPage:
        if source.path not in self._uploads:
            content = np.asarray(np.memmap(source.path, mode="r"))
            self._uploads[source.path] = asyncio.create_task(asyncio.to_thread(ray.put, content))
        upload = tiers.Upload(await asyncio.shield(self._uploads[source.path]))
        if not (result := await tiers.call(self._analyse, (upload, source, options), on_region)):
            return ParsedPage(PageDone(Page(source.name, source.page_index, 0, 0, problems=(tiers.LOST,)), failed=True))
        page, *nodes = result
        if isinstance(page, BaseException):
            raise page
        self._metrics.count_nodes(*nodes)
        return page


@serve.ingress()
class Gateway:
    def __init__(self, analysers: Any, settings: ServiceSettings, replicas: Replicas) -> None:
        tiers.listen_where_ray_does()
        self._analysers, self._settings, self._replicas = analysers, settings, replicas
        self._app = serve.get_replica_context().app_name

    def __serve_build_asgi_app__(self) -> FastAPI:
        parser = _ClusterParser(self._analysers, self._replicas, metrics := Metrics())
        return build_api(parser, self._settings, metrics, self._is_healthy)

    async def _is_healthy(self) -> bool:
        model = (await asyncio.to_thread(serve.status)).applications[self._app].deployments["model"]
        return bool(model.replica_states.get("RUNNING")) or (self._replicas.least == 0 and model.status == "HEALTHY")


def listen(host: str, port: int) -> tuple[str, int]:
    """Starts Ray Serve, and returns where it listens. If it was already running, that is its earlier address."""
    serve.start("EveryNode", {"host": host, "port": port}, logging_config={"log_level": "WARNING"})
    options = _get_global_client().http_config
    return options.host, options.port


def deploy(model: str, engine: str, settings: ServiceSettings, replicas: Replicas) -> None:
    """Returns when the service answers."""
    try:
        serve.run(build(model, engine, settings, replicas), name=_NAME)
    except RuntimeError as error:  # Its text is the traceback of a replica's constructor.
        raise PageforkError(f"the service did not start: {str(error).strip().splitlines()[-1]}") from error


def build(model: str, engine: str, settings: ServiceSettings, replicas: Replicas) -> Any:
    scaling = {
        "min_replicas": replicas.least,
        "initial_replicas": max(replicas.least, 1),
        "max_replicas": replicas.most,
        "target_ongoing_requests": 0.75 * replicas.pages_each,
    }
    pace = {"look_back_period_s": 12, "upscale_delay_s": 5}
    quiet = {"log_level": "WARNING", "enable_access_log": False}
    models = serve.deployment(
        tiers.Replica,
        name="model",
        autoscaling_config=scaling | pace,
        max_ongoing_requests=replicas.pages_each,
        ray_actor_options=replicas.resources,
        health_check_period_s=1,
        max_constructor_retry_count=2,
        logging_config=quiet,
    )
    # An analyser shares its node's cores with what else runs there, since a replica on CPUs asks for all of them.
    # One process can pass two GPUs their pixels, so a node of eight may need four.
    has_gpus = "num_gpus" in replicas.resources
    most = max(replicas.nodes, has_gpus * replicas.most // 2)
    analysers = serve.deployment(
        tiers.Analyser,
        name="analyser",
        autoscaling_config={"min_replicas": 1, "max_replicas": most, "target_ongoing_requests": _PAGES_EACH} | pace,
        max_replicas_per_node=4 if has_gpus else 1,
        max_ongoing_requests=100_000,
        ray_actor_options={"num_cpus": 0},
        logging_config=quiet,
    )
    # The gateway refuses excess requests itself, with a reason, so Ray must not queue them first.
    gateway = serve.deployment(
        Gateway, name="gateway", max_ongoing_requests=100_000, ray_actor_options={"num_cpus": 0}, logging_config=quiet
    )
    known = models_of(model, settings.layout)
    return gateway.bind(analysers.bind(models.bind(model, engine), known), settings, replicas)


def undeploy() -> None:
    if _NAME in serve.status().applications:
        serve.delete(_NAME)
    if not serve.status().applications:
        serve.shutdown()  # This frees the port, and lets the next service choose its own.
