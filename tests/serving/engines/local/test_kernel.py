"""Attention over the pool, in the Triton kernel and in plain torch, held to a dense mask made from the tokens."""

import random
import sys
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefork.model.attention import fused
from pagefork.model.families.family import Prompt
from pagefork.serving.engines.interface import Request
from pagefork.serving.engines.local import kernel, pool
from pagefork.serving.engines.local.batching import Limits, plan_step
from pagefork.serving.engines.local.page import CachedPage
from pagefork.serving.engines.local.plain import attention_by_tile
from tests.support.samples import run

DEVICE, KEY_HEADS, SIZE = torch.device("cuda" if torch.cuda.is_available() else "cpu"), 2, 16


def keys_and_values(path):
    """A token's key and value depend on all of the path to it, as a model's do."""
    seeds = (hash(tuple(path[: end + 1])) % 2**31 for end in range(len(path)))
    drawn = [torch.randn(2, KEY_HEADS, SIZE, generator=torch.Generator().manual_seed(seed)) for seed in seeds]
    return torch.stack(drawn, dim=2).half().float().to(DEVICE)


def in_kernel(step, group, like):
    tables = [torch.from_numpy(table).to(DEVICE) for table in (step.tiles_T6, step.blocks, step.viewers)]
    return lambda query, keys, values, scale: kernel.attend_in_pool(query, keys, values, scale, *tables)


@pytest.mark.parametrize("attention", [in_kernel, attention_by_tile])
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), group=st.integers(1, 3), tile_rows=st.integers(1, 21), dead_slots=st.integers(1, 30))
def test_each_row_attends_to_just_its_own_path(attention, seed, group, tile_rows, dead_slots):
    """Streams fork, end and share slots at random, in blocks that are out of order."""
    chance, dtype = random.Random(seed), torch.float16 if attention is in_kernel else torch.float32
    config = SimpleNamespace(num_hidden_layers=1, num_key_value_heads=KEY_HEADS)
    layers = [SimpleNamespace(self_attn=SimpleNamespace(head_dim=SIZE))]
    model = SimpleNamespace(config=SimpleNamespace(text_config=config), dtype=dtype, device=DEVICE)
    model.get_decoder = lambda: SimpleNamespace(layers=layers)
    cache, prompts = pool.Pool(model, 1024, pages=16), {}
    cache.tensor_L2KND.fill_(torch.nan)
    for number in range(chance.randint(1, 3)):
        tokens = (number,) * chance.choice([2, 40, 64, 65, 150])
        prompt = Prompt(tokens, torch.arange(len(tokens))[None], {})
        prompts[CachedPage(prompt, keys_and_values(tokens[:-1])[None].to(dtype))] = list(tokens[:-1])
    for _ in range(4):
        for page in prompts:
            for stream in page.running():
                if chance.random() < 0.3:
                    page.leave(stream)
            for _ in range(chance.randint(1, 2)):
                parent = chance.choice([stream.tokens[1:] for stream in page.seated] or [[]])
                path = (*parent[: chance.randint(0, len(parent))], *chance.choices(range(3), k=chance.randint(0, 9)))
                page.waiting.append(page.new_stream(Request(path, frozenset(), 99)))
        step = plan_step(list(prompts), cache, Limits(tile_rows, dead_slots))
        query = torch.randn(step.rows_3R.shape[1], group * KEY_HEADS, SIZE).half().float().to(DEVICE)
        expected, row = [], 0
        for page, streams in step.pages:
            for stream in streams:
                whole, fed = keys_and_values(prompts[page] + stream.tokens), len(stream.feed)
                cache.tensor_L2KND[0][:, :, step.rows_3R[2, row : row + fed]] = whole[:, :, -fed:].to(dtype)
                mask = torch.ones(fed, whole.shape[2], dtype=torch.bool, device=DEVICE).tril(whole.shape[2] - fed)
                expected.append(fused(query[row : row + fed].transpose(0, 1), *whole, 0.25, mask))
                row += fed
            if attention is in_kernel:  # It must not even read a slot that nothing sees.
                dead = [page.shared + slot for slot, viewers in enumerate(page.viewers) if not viewers]
                cache.tensor_L2KND[
                    ..., [page.blocks[n // pool.BLOCK] * pool.BLOCK + n % pool.BLOCK for n in dead], :
                ] = torch.nan
        found = attention(step, group, cache.tensor_L2KND)(query.to(dtype), *cache.tensor_L2KND[0], 0.25)
        torch.testing.assert_close(found.float(), torch.cat(expected), atol=4e-3, rtol=0)
        step.advance(chance.choices(range(3), k=len(step.wanted)), [0.0] * len(step.wanted))


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from pagefork.serving.engines.local import kernel

types = dict.fromkeys(["query", "keys", "values", "output"], "*bf16") | {"scale": "fp32"}
types |= dict.fromkeys(["tiles", "blocks", "viewers"], "*i64")
for heads, group, size in ((16, 2, 128), (9, 3, 64)):
    sizes = {"HEADS": heads, "GROUP": group, "SIZE": size, "QUERIES": kernel.QUERIES, "BLOCK": kernel.BLOCK}
    signature = {name: "constexpr" if name in sizes else types.get(name, "i32") for name in kernel.program.arg_names}
    aligned = {(n,): [["tt.divisibility", 16]] for n, kind in enumerate(signature.values()) if kind[0] in "*i"}
    source = triton.compiler.ASTSource(kernel.program, signature, sizes, aligned)
    for capability in (80, 90):
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), kernel.OPTIONS)
        print(capability, len(compiled.asm["cubin"]), compiled.metadata.shared, "mma" in compiled.asm["ptx"])
"""


def test_the_kernel_compiles_for_an_a800_and_an_h100(tmp_path):
    """With the heads of Qwen3-VL-2B and of granite-docling. Two programs must fit in a multiprocessor's memory."""
    lines = run(sys.executable, "-c", COMPILE, env={"TRITON_CACHE_DIR": str(tmp_path)}).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["80", "90"] * 2
    for capability, size, shared, has_tensor_cores in map(str.split, lines):
        assert int(size) > 0 and 2 * int(shared) <= {"80": 163, "90": 227}[capability] * 1024
        assert has_tensor_cores == "True"
