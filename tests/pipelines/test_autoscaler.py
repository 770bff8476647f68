"""Replicas on a cluster whose autoscaler is Ray's own, with nodes that are processes of this machine."""

import json
import subprocess
import sys

import pytest
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

from tests.support.samples import NAMESPACES, run

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(
        subprocess.run([*NAMESPACES, "true"], capture_output=True).returncode != 0,
        reason="this user cannot make a network namespace",
    ),
]

PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider"
ASK = """
import json
from pagefork.pipelines.cluster import ray_cluster, replica_resources
with ray_cluster():
    print("Replicas:", json.dumps(replica_resources(None, needed=0)), flush=True)
"""
START = 'ip link set lo up && ray start --head --num-cpus 1 --autoscaling-config cluster.json && "$@"; exit $?'


@pytest.mark.parametrize(
    ("node", "expected"),
    [({"CPU": 4, "GPU": 2}, [2, {"num_gpus": 1, "num_cpus": 2}]), ({"CPU": 4}, [1, {"num_cpus": 1}])],
    ids=["can add GPUs", "cannot"],
)
def test_a_cluster_with_no_gpu_node_up_gets_gpu_replicas_if_it_can_add_one(node, expected, tmp_path):
    kinds = {"ray.head.default": ({"CPU": 1}, 0), "worker": (node, 2)}
    cluster = {
        "cluster_name": "test",
        "max_workers": 2,
        "provider": {"type": "external", "module": f"{PROVIDER}.FakeMultiNodeProvider"}
        | {"use_node_id_as_ip": True, "disable_node_updaters": True}
        | {"disable_launch_config_check": True, "launch_multiple": True, "head_node_id": FAKE_HEAD_NODE_ID},
        "available_node_types": {
            name: {"resources": own, "node_config": {}, "max_workers": most} for name, (own, most) in kinds.items()
        },
        "head_node_type": "ray.head.default",
        "auth": {},
        "file_mounts": {},
    }
    stages = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    cluster |= {f"{stage}_commands": [] for stage in stages} | {"cluster_synced_files": [], "idle_timeout_minutes": 5}
    (tmp_path / "cluster.json").write_text(json.dumps(cluster))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    settings = dict.fromkeys(["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], FAKE_HEAD_NODE_ID)
    settings |= dict.fromkeys(["RAY_enable_autoscaler_v2", "RAY_FAKE_CLUSTER", "AUTOSCALER_UPDATE_INTERVAL_S"], "1")
    settings |= {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    settings |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "test"}
    ask = ["env", "-u", "RAY_OVERRIDE_NODE_ID_FOR_TESTING", "RAY_ADDRESS=127.0.0.1:6379", sys.executable, "-c", ASK]
    done = run(*NAMESPACES, "bash", "-c", START, "_", *ask, env=settings, cwd=tmp_path, timeout=240)
    assert json.loads(done.stdout.partition("Replicas:")[2].splitlines()[0]) == expected
    assert ("waits for the autoscaler" in done.stdout) == ("GPU" in node) and "did not answer" not in done.stdout
