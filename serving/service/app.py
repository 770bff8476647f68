"""The two Ray Serve deployments. The gateway draws a file's pages, and deals them out to the model's replicas."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from logging import getLogger
from typing import Any, NamedTuple

import ray
from fastapi import FastAPI
from ray import serve
from ray.serve._private import replica
from ray.serve.context import _get_global_client
from ray.serve.exceptions import RayServeException

from pagefork.api.options import Options
from pagefork.errors import PageforkError
from pagefork.events import Event, PageDone
from pagefork.serving.parser import Parser
from pagefork.serving.reader import Readers, RenderedPage
from pagefork.serving.service.api import ServiceSettings, build_api
from pagefork.serving.service.metrics import Metrics
from pagefork.storage.hub import find_model

_NAME = "pagefork"
_TRIES = 3  # How often a page is tried if its replica dies.


class Replicas(NamedTuple):
    least: int
    most: int
    resources: dict[str, float]  # What each replica asks of Ray.

    @property
    def pages_each(self) -> int:
        return 64 if "num_gpus" in self.resources else 4


class Model:
    def __init__(self, model: str, engine: str) -> None:
        from pagefork.serving.page_parser import PageParser, load_engine  # Only this process needs to load torch.

        _listen_where_ray_does()
        self._node = ray.util.get_node_ip_address()
        self._parser = PageParser(load_engine(engine, find_model(model)))

    async def parse(self, drawn: RenderedPage, options: Options) -> AsyncGenerator[tuple[str, Event], None]:
        """Each event comes with the address of this node."""
        try:
            async with aclosing(self._parser.parse(drawn, options)) as events:
                async for event in events:
                    yield self._node, event
        except Exception:
            # The process exits at once. It would otherwise go on taking pages and failing them until its health checks
            # failed.
            getLogger(__name__).exception("the engine is dead")
            os._exit(1)

    async def check_health(self) -> None:
        """Ray Serve replaces a replica for which this raises."""
        try:
            await self._parser.engine.check_health()
        except Exception as error:
            # A plain error is raised, since Serve's controller would block on importing vLLM to unpickle one of vLLM's.
            raise RuntimeError(f"the engine is dead: {error}") from None

    def __del__(self) -> None:
        if hasattr(self, "_parser"):
            self._parser.engine.close()


@serve.ingress()
class Gateway:
    def __init__(self, model: Any, settings: ServiceSettings, replicas: Replicas) -> None:
        _listen_where_ray_does()
        self._model, self._settings, self._replicas = model.options(stream=True), settings, replicas
        self._metrics, self._app = Metrics(), serve.get_replica_context().app_name

    def __serve_build_asgi_app__(self) -> FastAPI:
        readers = Readers(min(len(os.sched_getaffinity(0)), 4 * self._replicas.most))
        parser = Parser(self._parse_page, self._replicas.most * self._replicas.pages_each, readers)
        return build_api(parser, self._settings, self._metrics, self._is_healthy)

    async def _parse_page(self, drawn: RenderedPage, options: Options) -> AsyncGenerator[Event, None]:
        for tried in range(_TRIES):
            await asyncio.sleep(tried)
            events = self._model.parse.remote(drawn, options)
            try:
                async for node, event in events:
                    self._metrics.node_pages.labels(node).inc(isinstance(event, PageDone))
                    yield event
                return
            except (ray.exceptions.RayError, RayServeException):
                getLogger(__name__).warning("a replica was lost under page %s", drawn.page.name)
            except BaseException:
                events.cancel()
                raise
        yield PageDone(replace(drawn.page, problems=(f"a replica was lost on each of {_TRIES} tries",)), failed=True)

    async def _is_healthy(self) -> bool:
        model = (await asyncio.to_thread(serve.status)).applications[self._app].deployments["model"]
        return bool(model.replica_states.get("RUNNING")) or (self._replicas.least == 0 and model.status == "HEALTHY")


def _listen_where_ray_does() -> None:
    """Binds a replica's gRPC port to the node's address. Ray would open it on every interface, and has no setting."""
    add_port, host = replica.add_port_to_grpc_server, ray.util.get_node_ip_address()
    address = f"[{host}]:0" if ":" in host else f"{host}:0"
    replica.add_port_to_grpc_server = lambda server, _: add_port(server, address)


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
        "look_back_period_s": 12,
        "upscale_delay_s": 5,
    }
    quiet = {"log_level": "WARNING", "enable_access_log": False}
    models = serve.deployment(
        Model,
        name="model",
        autoscaling_config=scaling,
        max_ongoing_requests=replicas.pages_each,
        ray_actor_options=replicas.resources,
        health_check_period_s=1,
        max_constructor_retry_count=2,
        logging_config=quiet,
    )
    # The gateway refuses excess requests itself, with a reason, so Ray must not queue them first.
    gateway = serve.deployment(
        Gateway, name="gateway", max_ongoing_requests=100_000, ray_actor_options={"num_cpus": 0}, logging_config=quiet
    )
    return gateway.bind(models.bind(model, engine), settings, replicas)


def undeploy() -> None:
    if _NAME in serve.status().applications:
        serve.delete(_NAME)
    if not serve.status().applications:
        serve.shutdown()  # This frees the port, and lets the next service choose its own.
