"""The gradient of a step under FSDP, held to plain autograd."""

import pytest
import torch

from pagefork.model.attention import dense
from pagefork.model.backbone import image_features, load_model
from pagefork.training.branches import sharding
from pagefork.training.branches.packing import pack
from pagefork.training.branches.step import TreeLoss, make_optimizer, train_step
from tests.support.trees import two_pages

CPU = torch.device("cpu")


def test_layout_weight_scales_the_layouts_gradient_and_not_the_loss_that_is_logged(one_worker, random_qwen):
    model, examples = load_model(random_qwen), two_pages(random_qwen)
    loss, packed = TreeLoss(model, dense, CPU), pack(examples)
    features = torch.cat([image_features(model, prompt.vision) for prompt, _ in examples], dim=1).detach()
    layout, content = loss(packed, features) / packed.target_count
    norm = torch.nn.utils.get_total_norm(torch.autograd.grad(0.25 * layout + content, list(loss.parameters())))

    sharding.shard(loss, one_worker, CPU, torch.float32)
    figures = train_step(loss, make_optimizer(loss, 0), one_worker, [(packed, features)], 1, 1, layout_weight=0.25)
    assert (figures["loss"], figures["grad_norm"]) == pytest.approx(((layout + content).item(), norm.item()), rel=1e-4)
