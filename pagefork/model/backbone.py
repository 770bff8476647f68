"""Loads and runs a vision-language model of any family, with pagefork's attention in its decoder.

Tensors are named by shape, as in `families/family.py`.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText

from pagefork.model.attention import IMPLEMENTATION, Attend
from pagefork.model.families import family_in, family_of
from pagefork.model.families.family import Vision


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


def image_features(model: Any, vision: Vision) -> Tensor:
    """The vision tower's features for one image, L by T by D."""
    on_device = {name: tensor.to(model.device) for name, tensor in vision.items()}
    on_device["pixel_values"] = on_device["pixel_values"].to(next(vision_modules(model)[0].parameters()).dtype)
    return family_of(model).image_features(model, on_device)


def hidden_states(
    model: Any, tokens_S: Tensor, positions_AS: Tensor, features_LTD: Tensor | None, attend: Attend
) -> Tensor:
    """The decoder's last hidden states for one sequence. `attend` decides which tokens each token sees."""
    tokens_S, positions_AS = tokens_S.to(model.device), positions_AS.to(model.device)
    embeddings_SD, image_inputs = model.get_input_embeddings()(tokens_S), {}
    if features_LTD is not None:
        is_image_S = tokens_S == model.config.image_token_id
        first_TD, *later = features_LTD.to(embeddings_SD)
        embeddings_SD = embeddings_SD.index_put((is_image_S,), first_TD)
        image_inputs = family_of(model).decoder_inputs(is_image_S, later)
    position_ids = positions_AS if len(positions_AS) == 1 else positions_AS[:, None]
    output = model.get_decoder()(
        inputs_embeds=embeddings_SD[None], position_ids=position_ids, use_cache=False, attend=attend, **image_inputs
    )
    return output.last_hidden_state[0]
