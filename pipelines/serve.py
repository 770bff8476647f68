#!/usr/bin/env python3
"""Serve a model over HTTP, until interrupted."""

import argparse
import signal
import socket
import sys
from pathlib import Path

from pagefork.errors import PageforkError
from pagefork.model.card import DEFAULT_MODEL, find_model
from pagefork.pipelines.cluster import joins_a_cluster, ray_cluster


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=f"a folder, or a name on the Hugging Face Hub (default: {DEFAULT_MODEL})")
    parser.add_argument("--engine", choices=("local", "vllm"), help="default: vllm with a GPU, and local without")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the service has no keys: see docs/serving.md")
    parser.add_argument("--port", type=int, default=8000)


def run(args: argparse.Namespace) -> None:
    model = args.model or DEFAULT_MODEL
    folder = find_model(model)
    if not joins_a_cluster():
        _check_port(args.host, args.port)
    with ray_cluster():
        import ray

        from pagefork.model.backbone import Codec
        from pagefork.serving.app import deploy, undeploy
        from pagefork.serving.parser import choose_engine

        Codec.load(folder)  # refuses a markup that we do not know
        has_gpu = "GPU" in ray.cluster_resources()
        # Ray gives a replica one thread for each core that it asks for.
        cores = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
        resources = {"num_gpus": 1, "num_cpus": min(cores, 4)} if has_gpu else {"num_cpus": cores}
        engine = choose_engine(args.engine, has_gpu=has_gpu)
        try:
            deploy(str(folder) if Path(model).is_dir() else model, engine, args.host, args.port, resources)
            print(f"Serving {model} with the {engine} engine at http://{args.host}:{args.port}", flush=True)
            while True:
                signal.pause()
        finally:
            undeploy()


def _check_port(host: str, port: int) -> None:
    """Ray Serve would say so only after a long wait."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        raise PageforkError(f"cannot listen on {host}:{port}: {error}") from error


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["serve", *sys.argv[1:]])
