"""An export in several files is the model that one file would hold, and it is never in memory whole."""

import weakref

import pytest
import torch
from transformers import AutoModelForImageTextToText

from pagefork.model.attention import dense
from pagefork.model.backbone import load_model
from pagefork.model.codec import Codec
from pagefork.model.families import FAMILIES
from pagefork.training.branches import export, sharding
from pagefork.training.branches.adapters import Adapters
from pagefork.training.branches.step import TreeLoss

CPU = torch.device("cpu")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_large_model_is_written_a_file_at_a_time(random_model, family, one_worker, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "FILE_BYTES", 800_000)
    model, plain = (load_model(random_model(family)) for _ in range(2))
    adapters = Adapters(model, Codec.load(random_model(family)), rank=4, alpha=8, compute=torch.float32)
    sharding.shard(TreeLoss(model, dense, CPU), one_worker, CPU, torch.float32)
    merged, alive, sizes = adapters.merged, weakref.WeakValueDictionary(), []

    def watched(name, read):
        alive[name] = weight = merged(name, read).clone()
        sizes.append(sum(own.nbytes for own in alive.values()))
        return weight

    monkeypatch.setattr(adapters, "merged", watched)
    export.export_weights(model, tmp_path, {}, adapters)
    assert len(list(tmp_path.glob("model-0000?-of-0000?.safetensors"))) >= 3 and max(sizes) < 2 * 800_000
    loaded, report = AutoModelForImageTextToText.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())
    torch.testing.assert_close(loaded.state_dict(), plain.state_dict(), rtol=0, atol=0)
