"""Starts the workers with Ray Train, and starts them again from the last checkpoint if one is lost."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Sequence
from datetime import timedelta

import psutil
import ray
import ray.train
import torch
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from pagefork.errors import PageforkError, naming_a_full_disk
from pagefork.model.driver import require_usable_driver
from pagefork.training import checkpoint
from pagefork.training.collectives import gathered
from pagefork.training.config import Config
from pagefork.training.data.corpus import DataSource
from pagefork.training.loop import train
from pagefork.training.reading import Reader
from pagefork.training.run_folder import RunFolder
from pagefork.training.task import Task

_TIMEOUT = timedelta(minutes=30)
# On Arm, torch's allocator gives memory back after 10 ms, and each step then spends a fifth of its time on page faults.
_ENVIRONMENT = {"MIMALLOC_PURGE_DELAY": "10000"}
# torch's store warns of each peer whose address has no host name. On GPUs, its warnings also tell of NCCL's troubles.
_ON_CPU = {"TORCH_CPP_LOG_LEVEL": "ERROR"}

# It makes a task from this worker's device and every worker's node.
MakeTask = Callable[[torch.device, Sequence[str]], Task]


def launch(
    config: Config,
    run: RunFolder,
    sources: list[DataSource],
    make_task: MakeTask,
    reader: Reader | None,
    cores: float,
    *,
    keeps: bool = True,
) -> None:
    """Runs the training. The caller must hold `run`. Each worker takes `cores`, and Ray gives it as many threads."""
    if keeps and (config.validation_share or reader) and not any(source.validation for source in sources):
        print("No paper falls in validation_share, so the run reports no validation figures; raise it to get them.")
    resources = {"CPU": cores} | ({"GPU": 1} if config.device == "cuda" else {})
    try:
        _fit(config, run, lambda: _worker(config, run, sources, make_task, reader, keeps), resources)
    finally:
        run.remove_partials()


def _fit(config: Config, run: RunFolder, worker: Callable[[], None], resources: dict[str, float]) -> None:
    progress, failures = checkpoint.latest(config), 0
    # A run restarts from its checkpoint whatever took its node, so it has no use for Ray's notices of preemption.
    os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
    while True:
        try:
            TorchTrainer(
                worker,
                torch_config=_OwnRendezvous(),
                scaling_config=ray.train.ScalingConfig(
                    num_workers=config.workers, use_gpu=config.device == "cuda", resources_per_worker=resources
                ),
                run_config=ray.train.RunConfig(
                    name="ray",
                    storage_path=run.scratch,
                    worker_runtime_env={"env_vars": _ENVIRONMENT | (_ON_CPU if config.device == "cpu" else {})},
                    logging_config=ray.train.LoggingConfig("WARNING"),
                ),
            ).fit()
            return
        except ray.train.WorkerGroupError as error:
            faults = list(error.worker_failures.values())
            for ours in (fault for fault in faults if isinstance(fault, PageforkError)):
                raise ours from None
            before, progress = progress, checkpoint.latest(config)
            failures = 1 if progress.step > before.step else failures + 1
            if failures > config.restarts:
                raise
            cause = str(faults[0]).strip().partition("\n")[0]
            print(f"A worker failed, so the run goes on from step {progress.step}: {cause}", file=sys.stderr)


def _worker(
    config: Config, run: RunFolder, sources: list[DataSource], make_task: MakeTask, reader: Reader | None, keeps: bool
) -> None:
    try:
        if config.device == "cuda":
            require_usable_driver()
        device = _join_process_group(config)
        task = make_task(device, gathered(ray.get_runtime_context().get_node_id()))
        with naming_a_full_disk(run.folder):
            train(config, run, sources, task, reader, keeps=keeps)
    except PageforkError:
        logging.disable()  # Ray Train would log its traceback. The driver prints its one line.
        raise
    dist.destroy_process_group()


def _join_process_group(config: Config) -> torch.device:
    device, rank, host = get_device(), ray.train.get_context().get_world_rank(), ray.util.get_node_ip_address()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # gloo would look up the host's name, which on many machines gives loopback.
    for interface, addresses in psutil.net_if_addrs().items():
        if any(address.address == host for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=_store(rank, host), rank=rank, world_size=config.workers, timeout=_TIMEOUT)
    return device


def _store(rank: int, host: str) -> dist.Store:
    """The rendezvous store. It listens on the node's Ray address, where torch's own would listen on every interface."""
    if rank > 0:
        host, port = broadcast_from_rank_zero(None)
        return dist.TCPStore(host, port, timeout=_TIMEOUT)
    listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096)
    port = listener.getsockname()[1]
    store = dist.TCPStore(host, port, is_master=True, timeout=_TIMEOUT, master_listen_fd=listener.detach())
    broadcast_from_rank_zero((host, port))
    return store


class _SharedDevices(Backend):
    share_cuda_visible_devices = True  # NCCL needs a node's workers to see each other's GPUs.


class _OwnRendezvous(TorchConfig):
    """Ray Train places the workers, and `_worker` forms the process group."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedDevices
