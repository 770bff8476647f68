"""What Qwen3-VL-2B's steps launch, move and hold at full size, by count. No time is tested."""

import json
import sys

import pytest

from tests.support.samples import ROOT, run

pytestmark = pytest.mark.long

# The formula's peak, and the peak of the tensors that torch's tracker sees in two packs, for several runs.
TRACKED = """
import json, torch
from torch.distributed._tools.fsdp2_mem_tracker import FSDPMemTracker
from pagefork.model.backbone import vision_modules
from pagefork.training.branches import sharding
from pagefork.training.branches.memory import Load, Memory, count_weights
from pagefork.training.branches.tower import choose_trained
from parts.counting import Counts
from parts.shapes import qwen_sizes
from parts.step_counts import CPU, LAYOUT, fake_cluster, real_pack, sharded_loss
from parts.stepper import random_model

class Tracker(FSDPMemTracker):
    ignore_compile_internals = classmethod(lambda _: True)

(packed, image_tokens), peaks = real_pack(), []
for layout, recomputed, compiled in ((LAYOUT, 0, True), (sharding.Plan(1, 1, False), 20, False)):
    with fake_cluster(layout), Counts().of_compiled_code():
        choose_trained(model := random_model(*qwen_sizes(is_full=True)), "none")
        memory = Memory(model, layout, "cuda", torch.bfloat16, compiled, packs=2)
        planned = memory.peak(Load(len(packed.tokens_S), image_tokens, packed.target_count), recomputed)
        moments_and_tower = 8 * count_weights([model])[0] / layout.shards + 4 * count_weights(vision_modules(model))[1]
        with Tracker(loss := sharded_loss(model, layout, recomputed, compiled=compiled)) as tracker:
            for is_last in (False, True):
                sharding.before_pack(loss, layout, is_last=is_last)
                loss(packed, torch.empty(4, image_tokens, 2048, dtype=torch.bfloat16)).sum().backward()
                tracker.reset_mod_stats()
        peaks.append([planned, tracker.get_tracker_snapshot("peak")[CPU]["Total"] + moments_and_tower])
print(json.dumps(peaks))
"""


def last_line(*words):
    return json.loads(run(sys.executable, *words, cwd=ROOT / "benchmarks").stdout.splitlines()[-1])


def test_a_pack_and_a_decode_step_keep_to_their_counts():
    result = last_line("counts.py", "--json")
    training, decoding = result["training"], result["decoding"]
    assert 900 < training["eager, all recomputed"]["traffic_gb"] < 1030
    assert result["traffic_gb"] < training["compiled, all recomputed"]["traffic_gb"] <= 0.4 * 1030
    assert result["kernels"] <= 500 and decoding["kernels_by_operator"]["attend_in_pool"] == 28
    assert decoding["dense_pages"]["rows"] >= 400 and decoding["dense_pages"]["worst_kv_read_over_least"] <= 1.15


def test_the_formula_for_memory_gives_what_torchs_tracker_sees():
    peaks = last_line("-c", TRACKED)
    assert len(peaks) == 2 and all(planned == pytest.approx(tracked, rel=0.05) for planned, tracked in peaks)
