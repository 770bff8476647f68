import pytest
import torch.distributed as dist

from pagefork.training.branches import sharding


@pytest.fixture
def one_worker(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield sharding.Plan(1, 1, keeps_whole=False)
    dist.destroy_process_group()
