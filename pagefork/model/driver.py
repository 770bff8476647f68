"""Whether NVIDIA's driver is new enough for the CUDA that torch was built for.

If it is not, torch only warns and finds no GPU, and vLLM and NCCL then fail with errors that do not say why.
"""

import ctypes
import os
import sys

import torch

from pagefork.errors import UnfitMachineError

_FIRST_DRIVER = {12: 525, 13: 580}  # For each major version of CUDA, from NVIDIA's release notes.


def driver_fault() -> str | None:
    """What is wrong with the driver, or None if it will do, or if there is no driver or GPU to use."""
    if not torch.version.cuda or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return None
    try:
        library = ctypes.CDLL("libcuda.so.1")  # Unlike nvidia-smi, it counts NVIDIA's compatibility package.
    except OSError:
        return None
    version, needed = ctypes.c_int(), int(torch.version.cuda.partition(".")[0])
    if library.cuDriverGetVersion(ctypes.byref(version)) or version.value // 1000 >= needed:
        return None
    driver = f"driver {_FIRST_DRIVER[needed]} or later" if needed in _FIRST_DRIVER else "a newer driver"
    return (
        f"NVIDIA's driver here runs CUDA up to {version.value // 1000}.{version.value % 1000 // 10}, and torch is "
        f"built for CUDA {needed}; install {driver}, or torch and vLLM built for that CUDA"
    )


def require_usable_driver() -> None:
    """Raises in a process that was given a GPU, as Ray gives them. Any other goes on with the CPU, and says so."""
    if fault := driver_fault():
        if os.environ.get("CUDA_VISIBLE_DEVICES"):
            raise UnfitMachineError(fault)
        print(f"Using the CPU: {fault}", file=sys.stderr)
