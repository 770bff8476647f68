"""A run's settings: a TOML file, and what the command line says over it."""

import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pagefork.errors import PageforkError

_SHIPPED = Path(__file__).with_name("configs")


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str = Field(description="a folder, a name on the Hugging Face Hub, or tiny")
    markup: Literal["compact", "doctags"] = Field(description="how the model spells a page: compact or doctags")
    image_px: int = Field(ge=64, le=4096, description="the longer side of a page's image")

    dataset: str = Field(description="a folder or a URL that `pagefork label` wrote")
    verified_only: bool = Field(True, description="leave out pages that have problems")
    output: str = Field(description="a folder for metrics, checkpoints and the model")

    device: Literal["cpu", "cuda"] = Field(description="cpu or cuda")
    workers: int = Field(1, ge=1, description="FSDP ranks; with cuda, one a GPU")
    precision: Literal["fp32", "bf16"] = Field("fp32", description="of compute only: fp32 or bf16")
    attention: Literal["varlen", "dense"] = Field("varlen", description="varlen, or its reference, dense")

    sequence_tokens: int = Field(ge=16, description="the budget of one packed sequence")
    global_batch: int = Field(ge=1, description="sequences a step, over all workers")
    steps: int = Field(ge=1, description="optimiser steps")
    learning_rate: float = Field(gt=0, description="the peak; a cosine takes it to a tenth")
    warmup_steps: int = Field(0, ge=0, description="steps to reach the peak")
    weight_decay: float = Field(0, ge=0, description="AdamW's, on matrices only")
    max_grad_norm: float = Field(1, gt=0, description="gradients are clipped to this norm")
    seed: int = Field(0, ge=0, description="of new weights and of the order of pages")

    checkpoint_every: int = Field(500, ge=1, description="steps between checkpoints; the last two are kept")
    wandb: Literal["offline", "online", "disabled"] = Field("offline", description="offline, online or disabled")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.global_batch % self.workers:
            raise ValueError(f"global_batch ({self.global_batch}) must be a multiple of workers ({self.workers})")
        if (self.device, self.attention, self.precision) == ("cuda", "varlen", "fp32"):
            raise ValueError("FlashAttention has no fp32: on cuda, set precision to bf16 or attention to dense")
        return self

    @property
    def resource(self) -> str:
        """Ray's name for what a worker runs on."""
        return "GPU" if self.device == "cuda" else "CPU"


def read_config(name: str, overrides: dict[str, str]) -> Config:
    shipped = {file.stem: file for file in _SHIPPED.glob("*.toml")}
    file = Path(name) if Path(name).is_file() else shipped.get(name.removesuffix(".toml"))
    if file is None:
        raise PageforkError(f"{name} is not a file, nor one of {', '.join(sorted(shipped))}")
    try:
        return Config.model_validate(tomllib.loads(file.read_text("utf-8-sig")) | overrides)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PageforkError(f"{file} is not TOML in UTF-8: {error}") from error
    except ValidationError as error:
        faults = (": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
        raise PageforkError("; ".join(faults).replace("Extra inputs are not permitted", "no such setting")) from error
