"""A model that is tuned for a CPU gives what the plain model gives."""

import torch
from transformers import AutoModelForImageTextToText

from pagefork.model import cpu
from pagefork.model.backbone import image_features, load_model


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


def test_a_white_tile_is_encoded_once(random_model, on_cpu):
    model, pixels, runs = load_model(random_model("idefics3")), torch.ones(1, 4, 3, 64, 64), []
    pixels[0, 2, 0, 5, 5] = 0
    with torch.inference_mode():
        plain = image_features(model, {"pixel_values": pixels})
        model.model.vision_model.register_forward_hook(lambda *_: runs.append(1))
        cpu.tune(model)
        torch.testing.assert_close(image_features(model, {"pixel_values": pixels}), plain)
    assert len(runs) == 2


def test_many_rows_in_bf16_give_the_plain_layers_result():
    linear = torch.nn.Linear(576, 64)
    for rows in (1, 40):
        x = torch.randn(1, rows, 576)
        with torch.no_grad():
            assert (cpu.PackedLinear(linear)(x) - linear(x)).norm() < 0.01 * linear(x).norm()
