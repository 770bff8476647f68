"""Runs a batch: in this process, or on Ray Data with a worker on each node and replicas of the model."""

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
_PAGES_A_REPLICA = {True: 72, False: 10}  # With a GPU, and without: a few more than its engine takes at once.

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
        tasks = [asyncio.create_task(work(worker)) for _ in range(max(FILES_AT_ONCE // size, 2))]
        try:
            await asyncio.gather(*tasks)
        finally:  # A full disk fails every file, and only the first error is to be shown.
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    with closing(Worker(job, on_page=on_page)) as worker:
        asyncio.run(run(worker))


def run_on_ray(
    job: ParseJob, inputs: InputFiles, report: Report, scratch: str, replicas: int, resources: dict[str, float]
) -> None:
    """Each task is only a number, and its files are listed in `scratch`, so the driver holds none of their names."""
    import ray.data

    from pagefork.serving.batch.replicas import start_replicas

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.enable_rich_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    workers = min(max(len(nodes), replicas // 2), len(inputs)) or 1  # One process can pass two GPUs their pixels.
    size, share = _chunk_size(inputs, workers), -(-replicas // workers) or 1
    count = -(-len(inputs) // size)
    # An actor runs several chunks at once, so that one chunk's slowest file does not leave the engine idle.
    at_once = min(2 * FILES_AT_ONCE // size, 8) * share
    models = start_replicas(job.settings.weights, job.engine, replicas, resources)
    pages_each = -(-_PAGES_A_REPLICA["num_gpus" in resources] // workers)
    files.for_each(lambda task: _write_task(scratch, *task, tries=0), enumerate(_chunks(inputs, size)))
    try:
        results = ray.data.from_items(list(range(count)), override_num_blocks=count).map_batches(
            _Actor,
            fn_constructor_args=(job, scratch, models, pages_each, share),
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(
                size=workers, max_tasks_in_flight_per_actor=at_once, max_concurrent_calls_per_actor=at_once
            ),
            **_spread_over(nodes, workers),
        )
        for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
            for outcome in batch["outcome"]:
                report(FileOutcome(*json.loads(outcome)))
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise PageforkError(f"the batch stopped, and the same command resumes it: {cause}") from error


def _spread_over(nodes: list[str], workers: int) -> dict[str, Any]:
    """Ray's options for workers on all the nodes. They take no cores, since a replica on CPUs asks for them all."""
    from ray.util import placement_group
    from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

    memory, among = {"memory": 1 << 20}, [{"ray.io/node-id": f"in({','.join(nodes)})"}] * workers if nodes else None
    group = placement_group([memory] * workers, "SPREAD", bundle_label_selector=among)
    return {"num_cpus": 0, **memory, "scheduling_strategy": PlacementGroupSchedulingStrategy(group)}


class _Actor:
    def __init__(self, job: ParseJob, scratch: str, replicas: list[Any], pages_each: int, share: int = 1) -> None:
        """It keeps `pages_each` pages open on each replica, and files enough for its `share` of the replicas."""
        from pagefork.serving.batch.replicas import RemoteModel

        self._worker, self._scratch = Worker(job, RemoteModel(replicas, pages_each), share * FILES_AT_ONCE), scratch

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


def _chunk_size(inputs: InputFiles, workers: int) -> int:
    """The files in a chunk: few enough that workers finish together, and that little is lost if one dies."""
    return min(max(len(inputs) // (8 * workers), 1), FILES_AT_ONCE)


def _chunks(inputs: InputFiles, size: int) -> Iterator[list[InputFile]]:
    items = iter(inputs)
    while chunk := list(islice(items, size)):
        yield chunk
