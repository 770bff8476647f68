"""`pagefork doctor` notices what a node lacks."""

import ctypes

import numpy as np
import pytest
import torch

from pagefork import PageforkError
from pagefork.model.attention import self_test
from pagefork.model.driver import require_usable_driver
from pagefork.pipelines import doctor
from pagefork.serving.engines.local import engine, sampling
from pagefork.serving.engines.trial import try_engine
from tests.support.samples import run


def test_the_doctor_notices_a_wrong_kernel_and_a_confinement_that_leaks(monkeypatch):
    assert "match the dense mask" in self_test()
    leaky = lambda command, readable, writable, **options: doctor.subprocess.Popen(command, **options)  # noqa: E731
    monkeypatch.setattr("pagefork.sandbox.tex.launcher", lambda: leaky)
    assert "could read outside" in doctor.check("confinement", doctor._confinement).detail
    monkeypatch.setattr("torch.Tensor.logaddexp", lambda own, _: own)
    assert "disagree" in doctor.check("attention", self_test).detail


def test_the_doctor_starts_the_local_engine():
    assert doctor.check("engine", doctor._local_engine).detail.startswith("local decoded resumed turns, constrained")


@pytest.mark.parametrize(("fault", "kind"), [("constraint", "a trunk in turns"), ("mask", "branches")])
def test_the_doctor_notices_an_engine_that_gives_wrong_tokens(monkeypatch, fault, kind, on_cpu):
    if fault == "constraint":
        monkeypatch.setattr(sampling, "_constrained", lambda _: {})
    else:  # Each stream then sees the others that run beside it.
        plan = engine.plan_step
        monkeypatch.setattr(engine, "plan_step", lambda *a: (s := plan(*a)) and s._replace(viewers=np.sign(s.viewers)))
    with pytest.raises(ArithmeticError, match=f"other tokens than the plain model for {kind}"):
        try_engine("local")


@pytest.mark.long
def test_the_doctor_starts_vllm_and_notices_when_it_cannot(monkeypatch):
    assert doctor.check("vLLM", doctor._vllm).detail.startswith("vllm decoded resumed turns, constrained")
    if torch.cuda.is_available():
        return
    monkeypatch.setenv("VLLM_CPU_OMP_THREADS_BIND", "no such cores")
    assert doctor.check("vLLM", doctor._vllm).status == "FAILED"


def test_a_driver_that_is_too_old_for_torch_is_named(tmp_path, monkeypatch):
    """A library that only says its version stands in for the driver's."""
    source = "int cuDriverGetVersion(int *version) { *version = 12040; return 0; }"
    run("gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1", input=source)
    load = ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda name: load(tmp_path / name))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr("torch.version.cuda", "12.8")
    require_usable_driver()
    monkeypatch.setattr("torch.version.cuda", "13.0")
    with pytest.raises(PageforkError, match=r"CUDA up to 12\.4, and torch is built for CUDA 13; install driver 580"):
        require_usable_driver()
    monkeypatch.undo()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert "install driver 580" in doctor.check("GPU", doctor._gpu).detail
