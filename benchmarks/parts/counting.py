"""Counts what code would launch on a GPU, by running it on tensors that have no data.

An eager operator is one kernel, which reads its inputs and writes its outputs once. A compiled function is given to
torch's compiler as far as its scheduler, with its rules for fusing Triton kernels, and those kernels are counted.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor
from torch._inductor import compile_fx, config
from torch._inductor.debug import DebugContext
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_PRODUCTS = {"mm", "addmm", "bmm", "linear", "matmul", "convolution"}
_FREE = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view", "set_", "resize_", "record_stream"}
_GATHERS = {"index", "index_select", "embedding", "take"}
_SCATTERS = {"index_add_": 3, "index_copy_": 2, "index_put_": 2}  # How often each moves the bytes that it scatters.
_OVERWRITES = {"copy_", "fill_", "zero_", "_foreach_copy_"}


class Counts(TorchDispatchMode):
    """`kernels` and `traffic` are by operator. Traffic leaves out products, attention and collectives."""

    def __init__(self) -> None:
        super().__init__()
        self.kernels, self.traffic, self._is_paused = Counter[str](), Counter[str](), False

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if DTensor in types:
            return NotImplemented  # It comes back as operators on this worker's shards.
        output, name = func(*args, **kwargs or {}), func.overloadpacket.__name__
        inputs, outputs = _tensors([args, kwargs]), _tensors(output)
        if self._is_paused or func.is_view or name in _FREE or func.namespace not in ("aten", "pagefork", "fsdp"):
            return output
        self.kernels[name] += 1
        if name in _GATHERS:
            self.traffic[name] += 2 * _bytes(outputs)
        elif name in _SCATTERS:
            self.traffic[name] += _SCATTERS[name] * _bytes(inputs[-1:])
        elif name.endswith("_like") or name.startswith("new_"):
            self.traffic[name] += _bytes(outputs)
        elif name not in _PRODUCTS and "atten" not in name:
            self.traffic[name] += _bytes(inputs) + (name not in _OVERWRITES) * _bytes(outputs)
        return output

    @contextmanager
    def of_compiled_code(self) -> Iterator[None]:
        """Within this, `torch.compile` makes no kernels. Its functions add their counts when they are called."""
        backend = partial(compile_fx.compile_fx, inner_compile=cast(Any, self._schedule))
        # For a GPU the compiler fuses the `cat` of RoPE by itself, and for a CPU it never does.
        settings = {"cpu_backend": "triton", "fx_graph_cache": False, "force_pointwise_cat": True}
        with config.patch(settings), torch.compiler.set_stance(force_backend=backend):
            yield

    def _schedule(self, module: torch.fx.GraphModule, inputs: Sequence[Any], **options: Any) -> Callable[..., Any]:
        plain = torch.fx.GraphModule(module, module.graph.__deepcopy__())
        compile_fx.view_to_reshape(module)
        with V.set_fake_mode(compile_fx.fake_tensor_prop(module, inputs)):
            compile_fx._recursive_record_original_output_strides(module)
            compile_fx._recursive_post_grad_passes(module, is_inference=options.get("is_inference", False))
            graph = GraphLowering(module, inputs, shape_env=compile_fx.shape_env_from_inputs(inputs))
            with V.set_graph_handler(graph), V.set_extern_kernel_nodes([]), DebugContext():
                graph.run(*inputs)
                graph._update_scheduler()
                nodes = [node for node in graph.scheduler.nodes if type(node).__name__ != "NopKernelSchedulerNode"]
                kernels = Counter("mm" if node.is_extern() else "fused" for node in nodes)
                traffic = sum(node.get_read_write_buffers_sizes() for node in nodes if not node.is_extern())

        def run(arguments: list[Any]) -> Any:
            self.kernels += kernels
            self.traffic["fused"] += traffic
            self._is_paused = True
            try:
                return torch.fx.Interpreter(plain).boxed_run(arguments)
            finally:
                self._is_paused = False

        run._boxed_call = True  # type: ignore[attr-defined]
        return run


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _bytes(tensors: Sequence[Tensor]) -> int:
    """An axis along which a tensor is only broadcast is read once."""
    sizes = (torch.Size(size for size, stride in zip(x.shape, x.stride(), strict=True) if stride) for x in tensors)
    return sum(size.numel() * x.itemsize for size, x in zip(sizes, tensors, strict=True))
