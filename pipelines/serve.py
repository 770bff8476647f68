#!/usr/bin/env python3
"""Serve a model over HTTP: until interrupted, or on a cluster until `--stop`."""

import argparse
import os
import re
import signal
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pagefork import extras
from pagefork.api.client import KEY_VARIABLE
from pagefork.errors import PageforkError
from pagefork.model.card import DEFAULT_MODEL
from pagefork.pipelines.arguments import positive
from pagefork.pipelines.cluster import cores_each, joins_a_cluster, node_sizes, ray_cluster, replica_resources
from pagefork.serving.local_model import checked_model, is_detector, layout_weights

if TYPE_CHECKING:
    from pagefork.serving.service.api import ServiceSettings

_QUEUE = 128  # How many requests the service admits at once, for each replica.


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=f"a folder, a URL, or a Hugging Face Hub name (default: {DEFAULT_MODEL})")
    parser.add_argument("--engine", choices=("local", "vllm"), help="default: vllm with a GPU, and local without")
    parser.add_argument("--layout-model", metavar="FILE", help="one that `pagefork train layout` wrote (default: ours)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--host", default="127.0.0.1", help=f"beyond loopback, {KEY_VARIABLE} must be set")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--replicas", type=_span, default=(1, 1), metavar="MIN:MAX", help="a GPU each (default: 1)")
    parser.add_argument("--queue", type=positive, metavar="N", help="requests at once (default: 128 a replica)")
    parser.add_argument("--stop", action="store_true", help="take the service off the cluster")


def run(args: argparse.Namespace) -> None:
    if args.stop:
        return _stop()
    extras.require("serve")
    key = os.environ.get(KEY_VARIABLE, "").strip()
    _check_key(args.host, key)
    model, (least, most) = checked_model(args.model, args.engine), args.replicas
    layout = layout_weights(args.layout_model)
    if not (is_shared := joins_a_cluster()):
        _check_port(args.host, args.port)
    with ray_cluster(), ExitStack() as stack:
        from pagefork.serving.service import app

        _, resources = replica_resources(most, needed=0 if is_shared else least)
        engine = _engine(model, args.engine, resources)
        host, port = app.listen(args.host, args.port)
        _check_key(host, key)
        if not is_shared:
            stack.callback(app.undeploy)
        replicas = app.Replicas(least, most, resources, _nodes(most) if is_shared else 1)
        app.deploy(model, engine, _settings(model, args.queue or _QUEUE * most, key, layout), replicas)
        print(f"Serving {args.model or model} with the {engine} engine at http://{host}:{port}", flush=True)
        if is_shared:
            print("It stays on the cluster until `pagefork serve --stop`.")
        while not is_shared:
            signal.pause()


def application(args: dict[str, Any]) -> Any:
    """The application for a Serve configuration such as infra/serve.yaml.

    It cannot know where Serve listens, so it requires an API key.
    """
    from pagefork.serving.service import app

    if unknown := args.keys() - {"model", "engine", "layout_model", "replicas", "device", "queue"}:
        raise PageforkError(
            f"{min(unknown)} is no argument; they are model, engine, layout_model, replicas, device and queue"
        )
    if (device := args.get("device", "cuda")) not in ("cuda", "cpu"):
        raise PageforkError(f"device is cuda or cpu, and not {device}")
    _check_key("the hosts of a Serve configuration", key := os.environ.get(KEY_VARIABLE, "").strip())
    model, (least, most) = checked_model(args.get("model"), args.get("engine")), _span(str(args.get("replicas", 1)))
    resources = {"num_gpus": 1.0, "num_cpus": 4} if device == "cuda" else {"num_cpus": cores_each(most, "CPU")}
    settings = _settings(
        model, positive(str(args.get("queue", _QUEUE * most))), key, layout_weights(args.get("layout_model"))
    )
    replicas = app.Replicas(least, most, resources, _nodes(most))
    return app.build(model, _engine(model, args.get("engine"), resources), settings, replicas)


def _nodes(replicas: int) -> int:
    """How many nodes may analyse pages: those that there are, or those that an autoscaler may add for the replicas."""
    import ray

    return max(len(node_sizes("CPU")) if ray.is_initialized() else 0, replicas)


def _engine(model: str, wanted: str | None, resources: dict[str, float]) -> str:
    from pagefork.serving.engines.interface import choose_engine

    return "detector" if is_detector(model) else choose_engine(wanted, has_gpu="num_gpus" in resources)


def _settings(model: str, queue: int, key: str, layout: bytes | None) -> "ServiceSettings":
    from pagefork.serving.service.admission import key_digest
    from pagefork.serving.service.api import ServiceSettings
    from pagefork.storage.hub import Weights

    name = Path(model).name if "://" in model or Path(model).is_absolute() else model
    return ServiceSettings(
        Weights.of(model)._replace(name=name), queue, key_digest(key) if key else None, layout=layout
    )


def _stop() -> None:
    if not joins_a_cluster():
        raise PageforkError("--stop is for a cluster: submit it as a job, or set RAY_ADDRESS")
    with ray_cluster():
        from pagefork.serving.service.app import undeploy

        undeploy()


def _span(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]+)\s*(?::\s*([0-9]+)\s*)?", text)
    if not found or int(found[2] or found[1]) < max(int(found[1]), 1):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a count nor MIN:MAX, as in 1:8")
    return int(found[1]), int(found[2] or found[1])


def _check_key(host: str, key: str) -> None:
    from pagefork.serving.service.admission import is_loopback

    if not is_loopback(host) and not key:
        raise PageforkError(f"to listen on {host}, beyond loopback, set {KEY_VARIABLE} to a key that clients must send")


def _check_port(host: str, port: int) -> None:
    """Raises if the port is taken. Ray Serve would report that only after a long wait."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        raise PageforkError(f"cannot listen on {host}:{port}: {error}") from error


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["serve", *sys.argv[1:]])
