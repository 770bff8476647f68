"""The training loop on gloo workers that this process forks, so that none has to import torch again."""

import json
import multiprocessing
import os
import tempfile
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from pagefork import PageforkError
from pagefork.pipelines.train import make_reader, make_task, sources_of
from pagefork.training import loop
from pagefork.training.run_folder import RunFolder

SAME = ("loss", "layout_loss", "content_loss", "validation_loss", "grad_norm", "pages", "tokens", "learning_rate")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["tests.support.workers", "peft", "wandb", *(f"pagefork.training.{t}.task" for t in ("branches", "detector"))]
)


def train(config, nodes=None, memory_bytes=None, dies_in_step=None):
    """The lines of `metrics.jsonl`. `nodes` has each worker's node."""
    with tempfile.TemporaryDirectory() as folder, RunFolder(config.output).held() as run:
        options = (config, run, folder, nodes or "a" * config.workers, memory_bytes, dies_in_step)
        workers = [_CONTEXT.Process(target=_work, args=(rank, *options)) for rank in range(config.workers)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        for refusal in Path(folder).glob("refusal"):
            raise PageforkError(refusal.read_text())
    assert all(worker.exitcode == 0 for worker in workers) != bool(dies_in_step)
    return metrics(config.output)


def metrics(output):
    return [json.loads(line) for line in Path(output, "metrics.jsonl").read_text().splitlines()]


def assert_same(found, expected, tolerance=1e-4):
    assert [line["step"] for line in found] == [line["step"] for line in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert [ours.get(name, 0) for name in SAME] == pytest.approx(
            [theirs.get(name, 0) for name in SAME], rel=tolerance
        )


def _work(rank, config, run, folder, nodes, memory_bytes, dies_in_step):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", store=dist.FileStore(f"{folder}/store"), rank=rank, world_size=config.workers)
    if memory_bytes:
        from pagefork.training.branches import sharding

        sharding.device_memory = lambda *_: memory_bytes
    try:
        task = make_task(config)(torch.device("cpu"), nodes)
        if dies_in_step and rank == config.workers - 1:
            step = task.step
            task.step = lambda number, *more: os._exit(9) if number == dies_in_step else step(number, *more)
        loop.train(config, run, sources_of(config), task, make_reader(config))
    except PageforkError as error:
        Path(folder, "refusal").write_text(str(error))
    dist.destroy_process_group()
