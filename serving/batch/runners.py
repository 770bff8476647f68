"""Runs a batch: in this process, or on Ray Data with a worker for each replica."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any

from pagefork.errors import PageforkError
from pagefork.serving.batch.inputs import InputFile, InputFiles
from pagefork.serving.batch.worker import FILES_AT_ONCE, FileOutcome, ParseJob, Worker
from pagefork.storage import files

_TRIES = 4  # How often a chunk is tried if its worker dies.

Report = Callable[[FileOutcome], object]


def run_here(job: ParseJob, inputs: InputFiles, report: Report, on_page: Callable[[], object]) -> None:
    size = _chunk_size(inputs, 1) if job.shards else 1
    chunks = _chunks(inputs, size)

    async def work(worker: Worker) -> None:
        for chunk in chunks:
            for outcome in await worker.run(chunk):
                report(outcome)

    async def run(worker: Worker) -> None:
        # Each file may occupy a thread while it waits.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(FILES_AT_ONCE + 8))
        await asyncio.gather(*(work(worker) for _ in range(max(FILES_AT_ONCE // size, 2))))

    with closing(Worker(job, on_page)) as worker:
        asyncio.run(run(worker))


def run_on_ray(
    job: ParseJob, inputs: InputFiles, report: Report, scratch: str, replicas: int, resources: dict[str, float]
) -> None:
    """Each task is only a number, and its files are listed in `scratch`, so the driver holds none of their names."""
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.enable_rich_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    size = _chunk_size(inputs, replicas)
    count = -(-len(inputs) // size)
    # An actor runs several chunks at once, so that one chunk's slowest file does not leave the engine idle.
    at_once = min(2 * FILES_AT_ONCE // size, 8)
    files.for_each(lambda task: _write_task(scratch, *task, tries=0), enumerate(_chunks(inputs, size)))
    try:
        pool = ray.data.ActorPoolStrategy(
            size=min(replicas, count), max_tasks_in_flight_per_actor=at_once, max_concurrent_calls_per_actor=at_once
        )
        tasks = ray.data.from_items(list(range(count)), override_num_blocks=count)
        results = tasks.map_batches(
            _Actor, fn_constructor_args=(job, scratch), batch_size=None, compute=pool, **resources
        )
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            for outcome in batch["outcome"]:
                report(FileOutcome(*json.loads(outcome)))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise PageforkError(f"the batch stopped, and the same command resumes it: {cause}") from error


class _Actor:
    def __init__(self, job: ParseJob, scratch: str) -> None:
        self._worker, self._scratch = Worker(job), scratch

    async def __call__(self, batch: dict[str, Any]) -> AsyncIterator[dict[str, list[str]]]:
        """Ray Data repeats a task without end when its worker dies, so each task counts its own tries."""
        for number in batch["item"]:
            task = json.loads(await asyncio.to_thread(files.read, f"{self._scratch}/{number}.json"))
            chunk = [InputFile(*item) for item in task["inputs"]]
            if task["tries"] < _TRIES:
                await asyncio.to_thread(_write_task, self._scratch, number, chunk, tries=task["tries"] + 1)
                outcomes = await self._worker.run(chunk)
            else:
                outcomes = await self._worker.give_up(chunk, f"its worker died on each of {_TRIES} tries")
            yield {"outcome": list(map(json.dumps, outcomes))}


def _write_task(scratch: str, number: int, chunk: list[InputFile], *, tries: int) -> None:
    files.write(f"{scratch}/{number}.json", json.dumps({"inputs": chunk, "tries": tries}).encode())


def _chunk_size(inputs: InputFiles, replicas: int) -> int:
    """The files in a chunk: few enough that replicas finish together, and that little is lost if one dies."""
    return min(max(len(inputs) // (8 * replicas), 1), FILES_AT_ONCE)


def _chunks(inputs: InputFiles, size: int) -> Iterator[list[InputFile]]:
    items = iter(inputs)
    while chunk := list(islice(items, size)):
        yield chunk
