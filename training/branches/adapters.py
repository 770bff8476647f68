"""LoRA, through peft: adds adapters to the decoder, and merges them for the export."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from pagefork.model.codec import Codec

_NAME = "default"  # peft's name for a model's only adapter.


class Adapters:
    def __init__(self, model: Any, codec: Codec, rank: int, alpha: float, compute: torch.dtype) -> None:
        """Freezes the model, and gives each linear layer of its decoder an adapter from torch's global generator.

        The embeddings of a markup's added tokens are trained too, since no adapter could tell those tokens apart.
        """
        from peft import LoraConfig, inject_adapter_in_model

        names = {module: name for name, module in model.named_modules()}
        linears = [module for module in model.get_decoder().layers.modules() if isinstance(module, nn.Linear)]
        self._linears, self._scale = [names[linear] for linear in linears], alpha / rank
        self.plain_names, self._tokens = list(model.state_dict()), codec.added_tokens
        self._embeddings = [names[model.get_input_embeddings()], names[model.lm_head]] if self._tokens else []
        # peft itself gives a tied head the rows of the input embedding.
        untied = self._embeddings[:1] if model.config.tie_word_embeddings else self._embeddings
        config = LoraConfig(
            r=rank,
            lora_alpha=alpha,
            target_modules=self._linears,
            trainable_token_indices=dict.fromkeys(untied, self._tokens) or None,
        )
        inject_adapter_in_model(config, model, _NAME)
        # A frozen weight is only ever multiplied, so it needs no fp32 copy. The adapters stay in fp32.
        for weight in (*model.get_decoder().parameters(), *model.lm_head.parameters()):
            if not weight.requires_grad:
                weight.data = weight.data.to(compute)

    def merged(self, name: str, read: Callable[[str], Tensor]) -> Tensor:
        """One of the plain model's weights. `read` gives a whole weight of the adapted model by its name.

        peft's own merge works in place, which sharded weights do not allow, and the run may have to go on.
        """
        layer, _, kind = name.rpartition(".")
        if layer in self._embeddings:
            rows = read(f"{layer}.token_adapter.trainable_tokens_delta.{_NAME}")
            tokens = torch.tensor(self._tokens, device=rows.device)
            return read(f"{layer}.token_adapter.base_layer.weight").index_copy(0, tokens, rows)
        if layer not in self._linears:
            return read(name)
        base = read(f"{layer}.base_layer.{kind}")
        if kind == "bias":
            return base
        down, up = (read(f"{layer}.lora_{side}.{_NAME}.weight") for side in "AB")
        return torch.addmm(base, up, down, alpha=self._scale)
