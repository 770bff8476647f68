"""The service's two tiers as Ray Serve deployments: analysers on CPUs, and replicas of the model."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from logging import getLogger
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import ray
from ray.serve._private import replica
from ray.serve.exceptions import RayServeException

from pagefork.api.options import Options
from pagefork.events import OnRegion
from pagefork.page import Region
from pagefork.serving.handover import LOST, TRIES, ModelAnswer, ModelTask
from pagefork.serving.page_parser import Models, PageParser, PageSource
from pagefork.serving.reader import Readers
from pagefork.storage.hub import find_model

_GATHER_S = 0.1  # Regions that end within this time go in one message, since each message costs a millisecond.
_KEPT_S, _KEPT_BYTES = 5, 1 << 20  # A copy of a file this large is kept this long, in case more of its pages follow.


class Message(NamedTuple):
    regions: list[Region]
    result: Any = None  # Only the last message has one.


class Upload(NamedTuple):
    content: "ray.ObjectRef"  # It is wrapped, so that Ray does not fetch it for every page.


class Replica:
    def __init__(self, model: str, engine: str) -> None:
        from pagefork.serving.decoding.model import Model, load_engine  # Only this process needs to load torch.

        self._node, self._model = listen_where_ray_does(), Model(load_engine(engine, find_model(model)))

    async def answer(self, task: ModelTask, options: Options) -> AsyncGenerator[Message, None]:
        """The result is the answer, with the address of this node."""

        async def work(on_region: OnRegion) -> tuple[ModelAnswer, str]:
            try:
                return await self._model(task, options, on_region), self._node
            except Exception:
                # The process exits at once. It would otherwise take pages and fail them until its health checks failed.
                getLogger(__name__).exception("the engine is dead")
                os._exit(1)

        async with aclosing(_messages(work)) as messages:
            async for message in messages:
                yield message

    async def check_health(self) -> None:
        """Ray Serve replaces a replica for which this raises."""
        try:
            await self._model.engine.check_health()
        except Exception as error:
            # A plain error is raised, since Serve's controller would block on importing vLLM to unpickle one of vLLM's.
            raise RuntimeError(f"the engine is dead: {error}") from None

    def __del__(self) -> None:
        if hasattr(self, "_model"):
            self._model.engine.close()


class Analyser:
    """It has a reader for each core of its node, and asks a replica only about the pages that need the model."""

    def __init__(self, replicas: Any, models: Models) -> None:
        self._node, self._readers, self._models = listen_where_ray_does(), Readers(), models
        self._answer = replicas.options(stream=True).answer
        self._copies: dict[str, asyncio.Task[Any]] = {}
        self._users = Counter[str]()

    async def parse(self, upload: Upload, source: PageSource, options: Options) -> AsyncGenerator[Message, None]:
        """The result is the page or the file's error, with this node's address and that of the replica, if any."""
        decoded_on = None

        async def ask(task: ModelTask, options: Options, on_region: OnRegion) -> ModelAnswer:
            nonlocal decoded_on
            answer, decoded_on = await call(self._answer, (task, options), on_region) or (
                ModelAnswer(failure=LOST),
                None,
            )
            return answer

        async def work(on_region: OnRegion) -> tuple[Any, str, str | None]:
            async with self._copy_of(upload) as path:
                parser = PageParser(self._readers, ask, self._models)
                (page,) = await asyncio.gather(
                    parser(source._replace(path=path), options, on_region), return_exceptions=True
                )
            return page, self._node, decoded_on

        async with aclosing(_messages(work)) as messages:
            async for message in messages:
                yield message

    @asynccontextmanager
    async def _copy_of(self, upload: Upload) -> AsyncIterator[Path]:
        """The pages of a file share one copy of it on this node. It has no name, so it ends with this process."""

        async def write() -> Any:
            content, file = await upload.content, TemporaryFile()  # noqa: SIM115
            await asyncio.to_thread(content.tofile, file)
            file.flush()
            return file

        def release(copy: asyncio.Task[Any], may_wait: bool = True) -> None:
            file = None if copy.exception() else copy.result()
            if may_wait and file and file.tell() > _KEPT_BYTES:
                asyncio.get_running_loop().call_later(_KEPT_S, release, copy, False)
                return
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key], self._copies[key]
                if file:
                    file.truncate(0)  # This frees the disk even if a reader still has the file open.
                    file.close()

        key = upload.content.hex()
        self._users[key] += 1
        copy = self._copies[key] = self._copies.get(key) or asyncio.create_task(write())
        try:
            yield Path(f"/proc/{os.getpid()}/fd/{(await asyncio.shield(copy)).fileno()}")
        finally:
            copy.add_done_callback(release)


async def call(method: Any, arguments: tuple[object, ...], on_region: OnRegion) -> Any:
    """The result of a deployment's method, which is tried again if its process dies. None if that keeps happening."""
    for tried in range(TRIES):
        await asyncio.sleep(tried)
        messages = method.remote(*arguments)
        try:
            async for message in messages:
                for region in message.regions:
                    on_region(region)
            return message.result
        except (ray.exceptions.RayError, RayServeException):
            getLogger(__name__).warning("a replica was lost under a page")
        except BaseException:
            messages.cancel()
            raise
    return None


async def _messages(work: Callable[[OnRegion], Awaitable[object]]) -> AsyncGenerator[Message, None]:
    regions: list[Region] = []
    task = asyncio.ensure_future(work(regions.append))
    try:
        while not (await asyncio.wait([task], timeout=_GATHER_S))[0]:
            if regions:
                ended, regions[:] = list(regions), []
                yield Message(ended)
        yield Message(regions, task.result())
    finally:
        task.cancel()


def listen_where_ray_does() -> str:
    """Binds a replica's gRPC port to the node's address, which it returns. Ray would open it on every interface."""
    add_port, host = replica.add_port_to_grpc_server, ray.util.get_node_ip_address()
    address = f"[{host}]:0" if ":" in host else f"{host}:0"
    replica.add_port_to_grpc_server = lambda server, _: add_port(server, address)
    return host
