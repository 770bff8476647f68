"""Every attention backend and kernel matches the dense mask."""

import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pagefork.model import attention
from pagefork.model.attention import backend, dense, split, varlen
from pagefork.model.families.family import Prompt
from pagefork.model.kernels import QKV, make_kernel
from pagefork.model.tree import Branch, TokenTree
from pagefork.training.branches.packing import Example, pack
from tests.support.trees import places, two_pages

CPU = torch.device("cpu")


@st.composite
def trees(draw, depth=2):
    tokens = tuple(draw(st.lists(st.integers(0, 99), min_size=1, max_size=6)))
    forks = draw(st.lists(st.integers(1, len(tokens)), max_size=3 if depth else 0))
    return TokenTree(tokens, 1, tuple(Branch(fork, draw(trees(depth - 1))) for fork in forks))


def pack_of(forest):
    return pack([Example(Prompt(tree.tokens[:1], torch.zeros(1, 1, dtype=torch.long), {}), tree) for tree in forest])


@given(st.lists(trees(), min_size=1, max_size=3))
def test_any_forest_packs_into_its_paths(forest):
    packed = pack_of(forest)
    paths = [path for tree in forest for path in tree.paths()]
    for path, segment in zip(paths, packed.segments, strict=True):
        assert tuple(packed.tokens_S[places(segment)].tolist()) == path
        assert packed.positions_AS[0, places(segment)].tolist() == list(range(len(path)))
    for fast in (varlen, split):
        torch.testing.assert_close(*(attended(make, packed.segments) for make in (fast, dense)))


def attended(make, segments, device=CPU, dtype=torch.float32, size=8, gradients=True):
    """The output, and the gradients of its queries, keys and values."""
    torch.manual_seed(0)
    leaves = [torch.randn(heads, segments[-1].own.stop, size).bfloat16().to(device, dtype) for heads in (4, 2, 2)]
    output = make(segments, device)(0, *(leaf.requires_grad_(gradients) for leaf in leaves), size**-0.5).float()
    if gradients:
        output.square().sum().backward()
    return [output, *(leaf.grad.float() for leaf in leaves if gradients)]


def test_flex_is_compiled_once_for_twenty_packs():
    def random_tree(chance, depth=2):
        tokens = (0,) * chance.randint(1, 20)
        forks = [chance.randint(1, len(tokens)) for _ in range(chance.randint(0, 2) if depth else 0)]
        return TokenTree(tokens, 1, tuple(Branch(fork, random_tree(chance, depth - 1)) for fork in forks))

    graphs = []
    for chance in map(random.Random, range(20)):
        segments = pack_of([random_tree(chance) for _ in range(chance.randint(1, 3))]).segments
        results = (attended(make, segments, gradients=False) for make in (backend("flex", 512), dense))
        torch.testing.assert_close(*results)
        graphs.append(torch._dynamo.utils.counters["stats"]["unique_graphs"])
    assert graphs[0] > 0 and graphs[-1] == graphs[0]


def test_torchs_gpu_kernel_takes_our_arguments_and_grouped_keys():
    """On tensors with no data, which is all that a machine without a GPU can show."""
    kernel = make_kernel([3, 4], [3, 9], torch.device("meta"), causal=True)
    inputs = QKV(*(torch.empty(*sides, 64, device="meta").bfloat16() for sides in ((7, 4), (12, 2), (12, 2))))
    result = kernel.forward(inputs, 0.125)
    assert (result.output_QHD.shape, result.lse_HQ.shape) == ((7, 4, 64), (4, 7))
    assert [x.shape for x in kernel.backward(result.output_QHD, inputs, result, 0.125)] == [x.shape for x in inputs]


@pytest.mark.parametrize("name", ["split", "varlen", "flex"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_bf16_kernels_match_the_dense_mask(random_qwen, name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    segments, options = pack(two_pages(random_qwen)).segments, {"device": torch.device(device), "size": 64}
    options["gradients"] = (device, name) != ("cpu", "flex")
    fast = attended(backend(name, 512), segments, dtype=torch.bfloat16, **options)
    for found, reference in zip(fast, attended(dense, segments, **options), strict=True):
        assert (found - reference).norm() < 0.02 * reference.norm()


def test_on_a_gpu_a_mask_never_comes_with_grouped_keys(monkeypatch):
    """torch would then take its unfused kernel, which holds 52 GB of scores for each layer of a pack."""
    calls, attend = [], attention.scaled_dot_product_attention
    monkeypatch.setattr(
        attention, "scaled_dot_product_attention", lambda *a, **k: calls.append((a, k)) or attend(*a, **k)
    )
    segments = pack_of([TokenTree((1, 2, 3), 1, (Branch(2, TokenTree((4, 5))),))]).segments
    attended(dense, segments, torch.device("meta"), gradients=False)
    (((query, key, _, mask), options),) = calls
    assert key.shape == query.shape and mask.dtype == query.dtype and not options["enable_gqa"]


def test_a_wrong_kernel_is_noticed_and_named(monkeypatch, capsys):
    assert attention.matches_dense("split", CPU)
    monkeypatch.setattr("torch.Tensor.logaddexp", lambda own, _: own)
    assert not attention.matches_dense("split", CPU)
    assert "Taking the plain path in place of split attention: their results differ" in capsys.readouterr().err
