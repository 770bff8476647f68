"""Runs a batch: in this process, or on Ray Data with a worker for each replica."""

import asyncio
import json
import logging
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any

from pagefork.errors import PageforkError
from pagefork.serving.batch import storage
from pagefork.serving.batch.inputs import Input, Inputs
from pagefork.serving.batch.outputs import Outcome
from pagefork.serving.batch.worker import FILES_AT_ONCE, Job, Worker

Report = Callable[[Outcome], object]


def run_here(job: Job, inputs: Inputs, report: Report, on_page: Callable[[], object]) -> None:
    size = _chunk_size(inputs, 1) if job.shards else 1
    chunks = _chunks(inputs, size)

    async def work(worker: Worker) -> None:
        for chunk in chunks:
            for outcome in await worker.run(chunk):
                report(outcome)

    async def run(worker: Worker) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(FILES_AT_ONCE + 8))  # one waits for each
        await asyncio.gather(*(work(worker) for _ in range(max(FILES_AT_ONCE // size, 2))))

    with closing(Worker(job, on_page)) as worker:
        asyncio.run(run(worker))


def run_on_ray(job: Job, inputs: Inputs, report: Report, replicas: int, resources: dict[str, float]) -> None:
    """A task is a number. Its files are listed beside the output, so that the driver holds none of their names."""
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.enable_rich_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    todo, count = f"{job.output}/.todo-{next(iter(inputs)).tag}-{len(inputs)}", 0
    size = _chunk_size(inputs, replicas)
    at_once = min(2 * FILES_AT_ONCE // size, 8)  # so that a chunk's slowest file does not leave the engine idle
    try:
        for count, chunk in enumerate(_chunks(inputs, size), 1):
            storage.write(f"{todo}/{count}.json", json.dumps(chunk).encode())
        pool = ray.data.ActorPoolStrategy(
            size=min(replicas, count), max_tasks_in_flight_per_actor=at_once, max_concurrent_calls_per_actor=at_once
        )
        tasks = ray.data.from_items(list(range(1, count + 1)), override_num_blocks=count)
        # Ray deprecates the only limit on retries. Without it, a chunk that kills its worker would do so for ever.
        with warnings.catch_warnings(action="ignore"):
            results = tasks.map_batches(
                _Actor,
                fn_constructor_args=(job, todo),
                batch_size=None,
                compute=pool,
                max_task_retries=3,
                **resources,
            )
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            for outcome in batch["outcome"]:
                report(Outcome(*json.loads(outcome)))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise PageforkError(f"the batch stopped, and the same command resumes it: {cause}") from error
    finally:
        storage.clear(todo)


class _Actor:
    def __init__(self, job: Job, todo: str) -> None:
        self._worker, self._todo = Worker(job), todo

    async def __call__(self, batch: dict[str, Any]) -> AsyncIterator[dict[str, list[str]]]:
        for number in batch["item"]:
            chunk = json.loads(await asyncio.to_thread(storage.read, f"{self._todo}/{number}.json"))
            yield {"outcome": list(map(json.dumps, await self._worker.run([Input(*item) for item in chunk])))}


def _chunk_size(inputs: Inputs, replicas: int) -> int:
    """Small enough that replicas end together, and that little is lost with one."""
    return min(max(len(inputs) // (8 * replicas), 1), FILES_AT_ONCE)


def _chunks(inputs: Inputs, size: int) -> Iterator[list[Input]]:
    items = iter(inputs)
    while chunk := list(islice(items, size)):
        yield chunk
