"""Stand-ins that let code for a GPU run without one."""

from contextlib import contextmanager

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

META = torch.device("meta")


def recorded(works):
    """Captures as a CUDA graph does: a replay repeats the operators on the same buffers, with none of our Python."""
    with torch.compiler.set_stance("force_eager"), torch._dynamo.config.patch(error_on_nested_fx_trace=False):
        return {size: _record(work) for size, work in works.items()}


def _record(work):
    return make_fx(lambda: work())()


@contextmanager
def never_waiting():
    """Raises at any operation for which the host would wait for a GPU, where the meta device stands for the GPU.

    Reading a value of a meta tensor raises by itself. This adds the copies from the host that block.
    """
    with _NoLiteralOnDevice(), _NoBlockingCopy():
        yield


class _NoLiteralOnDevice(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        assert not (func in (torch.tensor, torch.as_tensor) and result.is_meta), "a blocking upload"
        return result


class _NoBlockingCopy(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        inputs, outputs = ([x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)] for tree in (args, result))
        if any(x.is_cpu and x.ndim for x in inputs) and any(x.is_meta for x in outputs):
            is_queued = (kwargs or {}).get("non_blocking") or (
                func is torch.ops.aten.copy_.default and args[2:] == (True,)
            )
            assert is_queued, f"{func} is a blocking upload"
        assert not (func.overloadpacket.__name__.startswith("index") and any(x.dtype == torch.bool for x in inputs[1:]))
        return result
