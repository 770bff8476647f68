"""The files in `infra/`, by their own tools and schemas. `end_to_end/` deploys the Serve configuration."""

import os
import re
import shlex
from pathlib import Path

import jsonschema
import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.serve.schema import ServeDeploySchema

from pagefork import PageforkError
from pagefork.pipelines import serve
from pagefork.pipelines.cli import main
from tests.support.samples import EXAMPLES, NAMESPACES, ROOT, run

INFRA = ROOT / "infra"
KUBERAY = sorted(INFRA.glob("kuberay/*.yaml"))


def load(file):
    return yaml.load(file.read_text(), yaml.CSafeLoader)


def test_shell_scripts_pass_shellcheck():
    scripts = [file for file in ROOT.glob("scripts/**/*") if file.is_file() and not file.suffix]
    run("shellcheck", INFRA / "slurm.sh", INFRA / "start-node", *scripts)


def test_the_cluster_file_fits_rays_schema():
    cluster = load(INFRA / "cluster.yaml")
    validate_config(prepared := prepare_config(cluster))
    assert len(cluster["provider"]["worker_ips"]) == prepared["max_workers"]


def test_the_serve_configuration_fits_rays_schema_and_demands_a_key(monkeypatch):
    config = load(INFRA / "serve.yaml")
    assert config == yaml.safe_load(load(INFRA / "kuberay/serve.yaml")["spec"]["serveConfigV2"])
    monkeypatch.delenv("PAGEFORK_API_KEY", raising=False)
    with pytest.raises(PageforkError, match="set PAGEFORK_API_KEY"):
        serve.application(ServeDeploySchema.model_validate(config).applications[0].args)


@pytest.mark.parametrize("file", KUBERAY, ids=lambda file: file.stem)
def test_kuberays_clusters_are_private_and_unprivileged(file):
    spec = load(file)["spec"]
    cluster = spec.get("rayClusterSpec") or spec["rayClusterConfig"]
    assert cluster["rayVersion"].startswith(ray.__version__.rpartition(".")[0])
    assert (cluster["authOptions"], cluster["headGroupSpec"]["serviceType"]) == ({"mode": "token"}, "ClusterIP")
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        (container,) = group["template"]["spec"]["containers"]
        assert group["template"]["spec"]["securityContext"]["fsGroup"] == 1000, "or the volume is not writable"
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert not any("value" in variable for variable in container.get("env", ()))
        assert f"FROM base AS {container['image'].removeprefix('pagefork-')}\n" in (INFRA / "Dockerfile").read_text()


@pytest.mark.skipif("KUBERAY_CRDS" not in os.environ, reason="KUBERAY_CRDS must name KubeRay's folder of CRDs")
@pytest.mark.parametrize("file", KUBERAY, ids=lambda file: file.stem)
def test_kuberays_files_fit_its_own_schemas(file):
    def strict(schema):
        if isinstance(schema, dict):
            closed = {"additionalProperties": False} if isinstance(schema.get("properties"), dict) else {}
            return closed | {name: strict(value) for name, value in schema.items()}
        return schema

    resource = load(file)
    definition = load(Path(os.environ["KUBERAY_CRDS"], f"ray.io_{resource['kind'].lower()}s.yaml"))
    (version,) = (version for version in definition["spec"]["versions"] if version["name"] == "v1")
    jsonschema.validate(resource, strict(version["schema"]["openAPIV3Schema"]))


def test_every_pagefork_command_in_them_is_valid(monkeypatch):
    text = "\n".join(file.read_text() for file in (*KUBERAY, INFRA / "slurm.sh"))
    commands, ran = re.findall(r"(?:entrypoint: pagefork|sbatch .*slurm.sh) (.*)", text), []
    for module in ("train", "weak_label"):
        monkeypatch.setattr(f"pagefork.pipelines.{module}.run", ran.append)
    for command in commands:
        main(shlex.split(command))
    assert len(ran) == 4


def test_the_slurm_script_labels_on_its_nodes_with_no_privilege(tmp_path):
    """Two nodes of this machine stand in for Slurm's, with the rights that a container has by default, or fewer."""
    if run(*NAMESPACES, "true", check=False).returncode:
        pytest.skip("this user cannot make a network namespace")
    stand_ins = {
        "scontrol": "printf '127.0.0.1\\n127.0.0.2\\n'",
        "srun": 'exec "${@:5}" --node-ip-address="${3#*=}" --dashboard-agent-listen-port=0',
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    variables = {"SLURM_SUBMIT_DIR": ROOT, "SLURM_JOB_NODELIST": "two", "SLURM_CPUS_ON_NODE": 1, "HOME": tmp_path}
    variables |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 1}
    unprivileged = 'ip link set lo up && exec setpriv --no-new-privs --bounding-set=-all --inh-caps=-all "$@"'
    command = [
        *NAMESPACES,
        "bash",
        "-c",
        unprivileged,
        "-",
        INFRA / "slurm.sh",
        "label",
        EXAMPLES,
        "-o",
        tmp_path / "d",
    ]
    assert (
        "3 labelled" in run(*command, env={name: str(value) for name, value in variables.items()}, timeout=180).stdout
    )
