"""Starts or joins a Ray cluster, asks what its nodes have, and checks that they can all write the output."""

import json
import logging
import os
import secrets
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pagefork.errors import PageforkError
from pagefork.pipelines.privacy import private_home

if TYPE_CHECKING:
    from pagefork.storage.output import Output

T = TypeVar("T")

PRIVATE_CLUSTER = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this puts Ray's listeners on loopback on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_AUTH_MODE": "token",  # Other users of this machine can reach loopback.
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
# Workers must reach a store with the driver's settings. Secrets are not sent, since Ray shows a job's variables.
_FORWARDED = ("FSSPEC_S3_REQUESTER_PAYS", "FSSPEC_S3_ANON")


def joins_a_cluster() -> bool:
    """Whether the user named a cluster. `ray job submit` sets the address too."""
    return os.environ.get("RAY_ADDRESS", "local") not in ("local", "")


@contextmanager
def ray_cluster(*, dashboard: bool = False) -> Iterator[None]:
    """Joins the user's cluster, or else starts a private one.

    Ray reads its settings on import, so import it afterwards.
    """
    with ExitStack() as stack:
        options: dict[str, Any] = {"logging_level": logging.WARNING}
        if not joins_a_cluster():
            stack.enter_context(private_home())
            os.environ.update(PRIVATE_CLUSTER, RAY_AUTH_TOKEN=secrets.token_hex(32))
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            # Ray's workers would otherwise call the dashboard of the last `ray start` on this machine, even if it is
            # dead.
            os.environ["RAY_API_SERVER_ADDRESS"] = f"http://127.0.0.1:{port}"
            options |= {"address": "local", "include_dashboard": dashboard, "dashboard_port": port}
        elif variables := _for_workers():
            options["runtime_env"] = {"env_vars": variables}
        # Workers under `uv run` would otherwise get no packages.
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        import ray

        stack.callback(ray.shutdown)
        on_sigterm = signal.getsignal(signal.SIGTERM)
        ray.init(**options)
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own handler would abort a job that takes seconds to clean up.
        yield


def _for_workers() -> dict[str, str]:
    """The variables to forward. Ray refuses one that the submitted job has already set, so those are left out."""
    submitted = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}
    given = submitted.get("env_vars", {})
    return {name: os.environ[name] for name in _FORWARDED if name in os.environ and name not in given}


def ask_nodes(question: Callable[[], T], resource: str | None) -> list[T | PageforkError]:
    """Calls `question` on every node that has `resource`, or on all. An error names its node."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task = ray.remote(num_cpus=0)(lambda: question())
    nodes = [node for node in ray.nodes() if node["Alive"] and (not resource or node["Resources"].get(resource))]
    strategies = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
    answers: list[T | PageforkError] = []
    for node, result in zip(nodes, [task.options(scheduling_strategy=s).remote() for s in strategies], strict=True):
        try:
            answers.append(ray.get(result))
        except PageforkError as error:
            answers.append(PageforkError(f"on the node {node['NodeManagerAddress']}, {getattr(error, 'cause', error)}"))
        except ray.exceptions.RayError as error:
            if isinstance(error, ray.exceptions.RayTaskError):
                raise  # Any other RayError means that the node has just left.
    return answers


def replica_resources(count: int | None, needed: int) -> tuple[int, dict[str, float]]:
    """The number of a model's replicas, and the resources of each. The default is one for each GPU, or for each node.

    Raises if fewer than `needed` fit. Ray gives a replica one thread for each core that it asks for.
    """
    if joins_a_cluster() and not node_sizes("GPU"):
        from pagefork.pipelines.autoscaler import wait_for_a_gpu_node

        wait_for_a_gpu_node()
    cores, gpus = node_sizes("CPU"), node_sizes("GPU")
    if needed > sum(gpus or cores):
        raise PageforkError(
            f"{needed} replicas need a {'GPU' if gpus else 'core'} each, and there are {sum(gpus or cores)}"
        )
    if gpus:
        return count or sum(gpus), {"num_gpus": 1, "num_cpus": cores_each(1, "GPU")}
    count = count or max(len(cores), 1)
    return count, {"num_cpus": cores_each(count, "CPU")}


def node_sizes(resource: str) -> list[int]:
    """The amount of the resource on each node that has any."""
    return [int(node[resource]) for node in _nodes() if node.get(resource)]


def cores_each(count: int, resource: str) -> float:
    """The most cores that each of `count` processes can take. Beside a GPU, four are enough."""
    if resource == "GPU":
        return min([4, *(node.get("CPU", 0) // node["GPU"] for node in _nodes() if node.get("GPU"))])
    cores = node_sizes("CPU")
    return next((size for size in range(max(cores, default=1), 1, -1) if sum(n // size for n in cores) >= count), 1)


def _nodes() -> list[dict[str, float]]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def absolute(location: str) -> str:
    return location if "://" in location else str(Path(location).expanduser().resolve())


def lasting_output(location: str) -> str:
    """Prints and returns the absolute location, unless it would vanish with the job."""
    location = absolute(location)
    print(f"Output: {location}", flush=True)
    if "/runtime_resources/" in location:
        raise PageforkError(
            "the output is inside Ray's temporary copy of --working-dir, and would be lost with it; "
            "give an absolute path that every node sees, or a URL"
        )
    return location


def check_shared(output: "Output", resource: str) -> None:
    """Raises unless every node that has `resource` sees the output that this process holds."""
    from pagefork.storage import files

    folder, probe = output.folder, f"{output.scratch}/probe"

    def sees_probe() -> None:
        if not files.exists(probe):
            raise PageforkError(
                f"{folder} is not the same place as on the driver: it is one node's own disk; "
                "give a path on storage that all nodes share, or a URL"
            )

    files.write(probe, b"")
    for refusal in filter(None, ask_nodes(sees_probe, resource)):
        raise refusal
