"""Loads and runs a vision-language model of any family, with pagefork's attention in its decoder.

Tensors are named by shape, as in `families/family.py`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText, GradientCheckpointingLayer

from pagefork.model.attention import IMPLEMENTATION, Attend, Opaque
from pagefork.model.families import family_in, family_of
from pagefork.model.families.family import Vision
from pagefork.model.fast_paths import WHOLE_MODEL, compile_if_right
from pagefork.model.transfer import upload


def load_model(folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    family_in(folder)  # This refuses an unsupported model before its weights are read.
    return with_ancestor_attention(AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype))


def with_ancestor_attention(model: Any) -> Any:
    model.set_attn_implementation({"text_config": IMPLEMENTATION})
    family_of(model).adapt(model)
    return model


def vision_modules(model: Any) -> list[torch.nn.Module]:
    """The vision tower, and then any module that projects its features for the decoder."""
    return [module for module in model.model.children() if module is not model.get_decoder()]


def head_size(model: Any) -> int:
    """The channels of each attention head in the decoder. Not every family's configuration states it."""
    return model.get_decoder().layers[0].self_attn.head_dim


def tower_layers(model: Any) -> list[torch.nn.Module]:
    return [module for module in vision_modules(model)[0].modules() if isinstance(module, GradientCheckpointingLayer)]


def image_features(model: Any, *images: Vision) -> Tensor:
    """The features of the images, end to end, from one pass of the vision tower. They are L by T by D."""
    return family_of(model).image_features(model, images)


def features_of_each(model: Any, images: Sequence[Vision]) -> Sequence[Tensor]:
    """Each image's own part of `image_features`. Every image token stands for the same number of pixels."""
    features_LTD, pixels = image_features(model, *images), [image["pixel_values"].numel() for image in images]
    return features_LTD.split([own * features_LTD.shape[1] // sum(pixels) for own in pixels], dim=1)


def compile_tower(model: Any, image: Vision) -> bool:
    """Compiles the frozen tower for images of any size, if it then gives this image the same features."""
    return compile_if_right(
        "the compiled tower", tower_layers(model), lambda: [image_features(model, image)], WHOLE_MODEL, dynamic=True
    )


def hidden_states(
    model: Any, tokens_S: Tensor, positions_AS: Tensor, features_LTD: Tensor | None, attend: Attend
) -> Tensor:
    """The decoder's last hidden states for one sequence. `attend` decides which tokens each token sees.

    With features, the tokens must be on the host. The layers are called from here because the decoder's own loop finds
    the image tokens by a mask, for which the host must wait for the GPU.
    """
    decoder, device = model.get_decoder(), model.device
    hidden_1SD = decoder.embed_tokens(upload(tokens_S, device)[None])
    later: Sequence[Tensor] = ()
    if features_LTD is not None:
        is_image_S = tokens_S == model.config.image_token_id
        places_T = upload(is_image_S.nonzero_static(size=features_LTD.shape[1])[:, 0], device)
        first_1TD, *later = features_LTD.to(hidden_1SD.dtype)[:, None]
        hidden_1SD = hidden_1SD.index_copy(1, places_T, first_1TD)
    rotations = rotations_at(model, hidden_1SD, upload(positions_AS, device))
    given = Opaque(attend)
    for number, layer in enumerate(decoder.layers):
        hidden_1SD = layer(hidden_1SD, position_embeddings=rotations, given=given)
        if number < len(later):
            hidden_1SD = hidden_1SD.index_add(1, places_T, later[number])
    return decoder.norm(hidden_1SD).squeeze(0)


def rotations_at(model: Any, hidden_1SD: Tensor, positions_AS: Tensor) -> tuple[Tensor, Tensor]:
    """RoPE's cosines and sines, which every layer takes."""
    return model.get_decoder().rotary_emb(hidden_1SD, family_of(model).position_ids(positions_AS))
