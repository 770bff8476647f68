"""Brings up a GPU node on an autoscaling cluster that has none yet.

Ray does not tell a job which kinds of node its autoscaler could add. So the job asks for one GPU, and reads in the
autoscaler's next report whether that request can be met.
"""

import sys
import time
from typing import Any

import ray
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply
from ray.experimental.internal_kv import internal_kv_get_gcs_client
from ray.util import placement_group, remove_placement_group

_PATIENCE_S = 30  # The autoscaler reports every five seconds.


def wait_for_a_gpu_node() -> None:
    """Returns once a GPU node has joined, or as soon as it is clear that the cluster can get none."""
    if not is_autoscaler_v2():  # The first version's reports do not say which requests cannot be met.
        return
    request = placement_group([{"GPU": 1}])
    try:
        if _can_be_met():
            print("No GPU node is up, so this waits for the autoscaler to add one.", file=sys.stderr)
            ray.get(request.ready())
    finally:
        remove_placement_group(request)


def _can_be_met() -> bool:
    deadline, asked_at = time.monotonic() + _PATIENCE_S, None
    while time.monotonic() < deadline:
        status = GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status())
        cluster, report = status.cluster_resource_state, status.autoscaling_state
        if ray.cluster_resources().get("GPU"):
            return True
        if asked_at is None and _has_ours(cluster.pending_gang_resource_requests):
            asked_at = cluster.cluster_resource_state_version
        if asked_at is not None and report.last_seen_cluster_resource_state_version > asked_at:
            return not _has_ours(report.infeasible_gang_resource_requests)
        time.sleep(0.2)
    print("The autoscaler did not answer whether it can add a GPU node, so the model runs on CPUs.", file=sys.stderr)
    return False


def _has_ours(groups: Any) -> bool:
    return any([dict(own.resources_bundle) for own in group.requests] == [{"GPU": 1}] for group in groups)
