"""A batch's model on Ray: an actor for each replica, which loads its engine when a page first needs it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import ray

from pagefork.api.options import Options
from pagefork.events import OnRegion
from pagefork.serving.handover import LOST, TRIES, ModelAnswer, ModelTask
from pagefork.serving.local_model import LocalModel
from pagefork.storage.hub import Weights


def start_replicas(weights: Weights, engine: str | None, count: int, resources: dict[str, float]) -> list[Any]:
    actor = ray.remote(max_restarts=-1, scheduling_strategy="SPREAD", **resources)(LocalModel)
    return [actor.remote(weights.name, engine, weights.fingerprint) for _ in range(count)]


class RemoteModel:
    """One worker's way to the replicas. It has tickets for each that is alive, and a page takes the first free one."""

    def __init__(self, replicas: Sequence[Any], pages_each: int) -> None:
        self._tickets: asyncio.Queue[Any] = asyncio.Queue()
        self._unissued, self._count = [*replicas] * pages_each, len(replicas) * pages_each
        self._issuing: set[asyncio.Task[None]] = set()

    def pages_at_once(self) -> int:
        return self._count

    async def __call__(self, task: ModelTask, options: Options, on_region: OnRegion) -> ModelAnswer:
        for _ in range(TRIES):
            while self._unissued:
                self._issue_when_ready(self._unissued.pop())
            replica, is_alive = await self._tickets.get(), True
            try:
                return await replica.__call__.remote(task, options)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayActorError:
                is_alive = False
            finally:
                (self._tickets.put_nowait if is_alive else self._issue_when_ready)(replica)
        return ModelAnswer(failure=LOST)

    def _issue_when_ready(self, replica: Any) -> None:
        self._issuing.add(issuing := asyncio.create_task(self._issue(replica)))
        issuing.add_done_callback(self._issuing.discard)

    async def _issue(self, replica: Any) -> None:
        """Waits for the replica to start, or to start again."""
        with suppress(ray.exceptions.RayError):  # If it never can, the pages that take this ticket fail and say so.
            await replica.pages_at_once.options(max_task_retries=-1).remote()
        self._tickets.put_nowait(replica)

    def close(self) -> None:
        """The replicas end with the job."""
