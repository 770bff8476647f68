"""Starts the workers with Ray Train, after every check that needs none."""

import socket
from datetime import timedelta

import ray
import ray.train
import torch
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from pagefork.dataset import Group
from pagefork.errors import PageforkError
from pagefork.hub import find_model
from pagefork.model.backbone import load_config
from pagefork.model.card import writes_doctags
from pagefork.training import checkpoint
from pagefork.training.config import Config
from pagefork.training.data import usable_groups
from pagefork.training.loop import train

_TIMEOUT = timedelta(minutes=30)


def launch(config: Config, *, may_grow: bool) -> None:
    """`may_grow` says that the cluster could still gain the workers that it lacks."""
    cluster = ray.cluster_resources()
    if not may_grow and (found := int(cluster.get(config.resource, 0))) < config.workers:
        raise PageforkError(f"workers is {config.workers}, and this machine's {config.resource} count is {found}")
    checkpoint.latest(config)
    groups = usable_groups(config)
    _check_model(config)

    # Ray gives a worker one thread for each core that it asks for.
    largest = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
    cores = max(min(cluster.get("CPU", 0) // config.workers, largest), 1)
    trainer = TorchTrainer(
        lambda: _worker(config, groups),
        torch_config=_OwnRendezvous(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=config.workers,
            use_gpu=config.device == "cuda",
            resources_per_worker={"GPU": 1, "CPU": min(cores, 4)} if config.device == "cuda" else {"CPU": cores},
        ),
        run_config=ray.train.RunConfig(name="ray", storage_path=config.output),
    )
    try:
        trainer.fit()
    except ray.train.WorkerGroupError as error:
        ours = [fault for fault in error.worker_failures.values() if isinstance(fault, PageforkError)]
        if ours:
            raise ours[0] from None
        raise


def _check_model(config: Config) -> None:
    folder = None if config.model == "tiny" else find_model(config.model)
    if folder:
        load_config(folder)
    if config.markup == "doctags" and not (folder and writes_doctags(folder)):
        raise PageforkError(f"{config.model} has no DocTags tokens; set markup to compact")


def _worker(config: Config, groups: list[Group]) -> None:
    device = get_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    rank = ray.train.get_context().get_world_rank()
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=_store(rank), rank=rank, world_size=config.workers, timeout=_TIMEOUT)
    train(config, groups, device)
    dist.destroy_process_group()


def _store(rank: int) -> dist.Store:
    """Left to itself, torch's store listens on every interface. This one listens where Ray does."""
    host = ray.util.get_node_ip_address()
    if rank > 0:
        host, port = broadcast_from_rank_zero(None)
        return dist.TCPStore(host, port, timeout=_TIMEOUT)
    listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096)
    port = listener.getsockname()[1]
    store = dist.TCPStore(host, port, is_master=True, timeout=_TIMEOUT, master_listen_fd=listener.detach())
    broadcast_from_rank_zero((host, port))
    return store


class _SharedDevices(Backend):
    share_cuda_visible_devices = True  # NCCL needs a node's workers to see each other's GPUs


class _OwnRendezvous(TorchConfig):
    """Ray Train places the workers, and `_worker` forms the process group."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedDevices
