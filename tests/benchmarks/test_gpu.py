"""`benchmarks/gpu.py` at its small size, on a machine that lacks the rest of pagefork's dependencies."""

import json
import sys

import pytest

from tests.support.samples import ROOT, run

ABSENT = ["accelerate", "peft", "pyarrow", "pydantic", "pymupdf", "ray", "scipy", "torchvision", "vllm", "wandb"]
BARE = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({ABSENT}))
sys.path.insert(0, "benchmarks")
runpy.run_path("benchmarks/gpu.py", run_name="__main__")
"""


@pytest.mark.long
def test_every_part_runs_with_only_torch_and_transformers():
    done = run(sys.executable, "-c", BARE, "--json", cwd=ROOT, env={"CUDA_VISIBLE_DEVICES": ""})
    result = json.loads(done.stdout.splitlines()[-1])
    assert result["parity_passed"] and not result["failures"] and not result["full_size"]
    assert 0 < result["parity"]["split"]["key_grad"] < 0.02
    assert result["training"].keys() == {"split", "varlen", "dense", "dense_by_page", "eager"}
    split, baseline = (result["training"][name]["seconds"] for name in ("split", "dense_by_page"))
    assert result["training_speedup"] == baseline / split
    (level,) = result["replay"]["levels"]
    assert min(level[name]["pages_per_s"] for name in ("branch", "sequential", "scan_sheets", "pdf_sheets")) > 0
