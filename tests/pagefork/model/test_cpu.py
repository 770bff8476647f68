"""A model that is tuned for a CPU gives what the plain model gives."""

import torch
from transformers import AutoModelForImageTextToText

from pagefork.model import cpu


def test_the_tuned_tower_gives_the_plain_towers_features(granite, on_cpu):
    model, pixels = (
        AutoModelForImageTextToText.from_pretrained(granite, dtype=torch.float32),
        torch.rand(1, 2, 3, 512, 512),
    )
    with torch.inference_mode():
        plain = model.model.get_image_features(pixels).pooler_output
        cpu.tune(model)
        tuned = model.model.get_image_features(pixels).pooler_output
    assert (tuned - plain).norm() < 0.03 * plain.norm()
