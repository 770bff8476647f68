"""A run's settings, from a TOML file and the command line's overrides."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from pagefork.dataset.split import VALIDATION_SHARE
from pagefork.errors import PageforkError
from pagefork.model.card import Backbone
from pagefork.model.markups import TRAINABLE
from pagefork.page import BLOCKS, CONTAINERS

_SHIPPED = Path(__file__).with_name("configs")
_ENDLESS = 2**31  # The steps of a run that has only its epochs to end it.
_MOST_SHEETS = 0.95  # The other pages are shown whole.
_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

VerifiedOnly = bool | Literal["auto"]


class Config(BaseModel):
    """What every run has."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    task: Literal["branches", "detector"] = Field(
        "branches", description="what to train: branches, a vision-language model, or detector"
    )
    model: str = Field(description="a folder, such as an earlier OUTPUT/model, or a name on the Hugging Face Hub")
    image_px: int = Field(ge=64, le=4096, description="the longer side of a page's image")

    dataset: Annotated[list[str], _ONE_OR_MORE] = Field(min_length=1, description="a folder or a URL; repeat it to mix")
    weight: Annotated[list[PositiveFloat], _ONE_OR_MORE] = Field(
        [], description="each dataset's share of the pages, in their order; by default, its size"
    )
    verified_only: VerifiedOnly = Field(
        "auto",
        description="of the pages that have problems, true takes none, false all, and auto those with sound boxes",
    )
    exclude_pages: str | None = Field(
        None, min_length=1, description="a file of pages to leave out, one name a line, as the viewer saves it"
    )
    papers: int | None = Field(None, ge=1, description="train on only this many papers of each dataset")
    pages_with: Annotated[list[str], _ONE_OR_MORE] = Field(
        [], description="train only on pages that have a block of this category; repeat it for any of several"
    )
    balance: float = Field(
        0, ge=0, le=1, description="the threshold of repeat-factor sampling, which repeats rare categories' pages"
    )
    augment: float = Field(0, ge=0, le=1, description="the share of pages that are made to look scanned")
    wear: float = Field(
        0, ge=0, le=1, description="the share of pages that get paper, bleed, stains, shadow and perspective"
    )
    turn: float = Field(0, ge=0, le=1, description="the share of pages that are turned by one to three quarters")
    validation_share: float = Field(
        VALIDATION_SHARE, ge=0, lt=1, description="the share of papers that are held out for validation"
    )
    validation_pages: int = Field(256, ge=1, description="the most held-out pages that are scored")
    validate_every: int = Field(100, ge=1, description="steps between validations")
    output: str = Field(description="a folder for metrics, checkpoints and the model")

    device: Literal["cpu", "cuda"] = Field(description="cpu or cuda")
    workers: int = Field(1, ge=1, description="processes over all nodes; with cuda, one a GPU")
    global_batch: int = Field(ge=1, description="the packs in a step over all workers, or a detector's images")
    steps: int = Field(_ENDLESS, ge=1, description="optimiser steps")
    epochs: PositiveFloat | None = Field(
        None, description="passes over the training pages; with steps too, the run ends at whichever comes first"
    )
    learning_rate: float = Field(gt=0, description="the peak learning rate")
    decay_to: float = Field(0.1, gt=0, le=1, description="the final learning rate, as a share of the peak")
    warmup_steps: int = Field(0, ge=0, description="steps of linear warm-up")
    weight_decay: float = Field(0, ge=0, description="weight decay, which applies only to matrices")
    max_grad_norm: float = Field(1, gt=0, description="gradients are clipped to this norm")
    seed: int = Field(0, ge=0, lt=2**63, description="the seed of new weights, of the pages' order and of augmentation")

    checkpoint_every: int = Field(500, ge=1, description="steps between checkpoints; the last two are kept")
    restarts: int = Field(3, ge=0, description="the most restarts in a row that reach no new checkpoint")
    wandb: Literal["offline", "online", "disabled"] = Field("offline", description="offline, online or disabled")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.steps == _ENDLESS and not self.epochs:
            raise ValueError("give steps or epochs")
        if self.global_batch < self.workers:
            raise ValueError(f"global_batch ({self.global_batch}) must be at least workers ({self.workers})")
        if self.weight and len(self.weight) != len(self.dataset):
            raise ValueError(f"weight has {len(self.weight)} values and dataset {len(self.dataset)}; give one for each")
        if unknown := sorted(set(self.pages_with) - set(BLOCKS)):
            raise ValueError(f"pages_with has {unknown[0]!r}, and the categories are {', '.join(BLOCKS)}")
        return self

    @property
    def turns(self) -> int:
        """Every worker runs this many batches in a step, so some may run an empty one."""
        return -(-self.global_batch // self.workers)

    @property
    def resource(self) -> str:
        """Ray's name for what a worker runs on."""
        return "GPU" if self.device == "cuda" else "CPU"


class BranchConfig(Config):
    markup: Literal[TRAINABLE] = Field(  # type: ignore[valid-type]
        description=f"how the model spells a page and where its branches fork: {', '.join(TRAINABLE)}"
    )
    objective: Literal["tree", "sequential"] = Field("tree", description="tree, or sequential for the baseline")
    prose_share: float = Field(
        1, ge=0, le=1, description="the share of branches that are trained, of those that are no table and no formula"
    )
    cropped: float = Field(
        0,
        ge=0,
        description="the share of pages that are shown as a sheet of their formulas and tables, for PDFs",
    )
    squeezed: float = Field(
        0, ge=0, description="the share of pages that are shown without their blank margins and bands, for scans"
    )
    layout_weight: PositiveFloat = Field(1, description="what a token of layout counts in the loss, beside content's 1")
    sequence_tokens: int = Field(ge=16, le=2**20, description="the most tokens in one pack")
    packing: bool = Field(True, description="false gives each page a sequence of its own")
    precision: Literal["fp32", "bf16", "auto"] = Field(
        "fp32", description="the precision of compute: fp32, bf16, or auto, which is bf16 if all workers support it"
    )
    recompute: bool | Literal["auto"] = Field(
        "auto", description="activation checkpointing: auto, for as many layers as memory demands, true or false"
    )
    memory_gb: PositiveFloat | None = Field(
        None, description="the memory of a worker's device; by default what it has, which a plan takes as 80 for a GPU"
    )
    compile: bool | Literal["auto"] = Field(
        "auto", description="compile the layers: auto, which does so on a GPU, true or false"
    )
    attention: Literal["split", "varlen", "flex", "dense"] = Field(
        "split", description="the attention backend: split, varlen, flex or dense"
    )
    sharding: Literal["auto", "node", "full"] = Field(
        "auto", description="node shards within each node, full over all workers, and auto takes node if it fits"
    )
    feature_cache: str | None = Field(None, description="a folder that caches the vision tower's features")
    lora_rank: int = Field(0, ge=0, le=1024, description="the rank of LoRA's adapters; 0 trains the whole decoder")
    lora_alpha: PositiveFloat | None = Field(
        None, description="an adapter's output is scaled by this over its rank; by default, twice the rank"
    )
    train_vision: Literal["none", "projector", "tower"] = Field(
        "none", description="what is trained beside the decoder: none, the projector, or the tower with its projector"
    )
    vision_learning_rate: PositiveFloat | None = Field(
        None, description="the peak learning rate of the projector and the tower; by default, learning_rate"
    )
    read_every: int = Field(
        0, ge=0, description="steps between parses of held-out pages, which choose OUTPUT/best; 0 never parses"
    )
    read_pages: int = Field(8, ge=1, description="the most validation pages that are parsed")

    @model_validator(mode="after")
    def _trains_what_it_sets(self) -> Self:
        if self.prose_share < 1 and self.objective == "sequential":
            raise ValueError("prose_share goes with objective = tree, since a sequence cannot leave out a block")
        if self.cropped and self.objective == "sequential":
            raise ValueError("cropped goes with objective = tree, since each crop is a branch")
        if round(self.cropped + self.squeezed, 6) > _MOST_SHEETS:
            raise ValueError(f"cropped and squeezed may add up to {_MOST_SHEETS}, since some pages fit on no sheet")
        if self.lora_alpha and not self.lora_rank:
            raise ValueError("lora_alpha goes with a lora_rank above 0")
        if self.vision_learning_rate and self.train_vision == "none":
            raise ValueError("vision_learning_rate goes with train_vision = projector or tower")
        if self.feature_cache and self.train_vision != "none":
            raise ValueError(
                f"feature_cache cannot go with training the {self.train_vision}, which changes the features"
            )
        return self

    @model_validator(mode="after")
    def _has_a_kernel(self) -> Self:
        if (self.device, self.precision) == ("cuda", "fp32") and self.attention in ("split", "varlen"):
            raise ValueError("FlashAttention has no fp32: on cuda, set precision to bf16, or attention to flex")
        if (self.device, self.attention) == ("cpu", "flex"):
            raise ValueError("attention cannot be flex on a cpu, where torch has no gradients for it")
        return self

    @property
    def compiles(self) -> bool:
        return self.device == "cuda" if self.compile == "auto" else self.compile


class DetectorConfig(Config):
    subject: Literal["pages", "tables"] = Field(
        "pages", description="what a detector reads: pages, or tables for their structure"
    )
    backbone: Backbone = Field(description=f"the detector's backbone: {' or '.join(get_args(Backbone))}")
    categories: Annotated[list[str], _ONE_OR_MORE] = Field(
        list(BLOCKS), min_length=1, description="what a detector of pages finds; repeat it. By default, every block"
    )
    squeeze: float = Field(1, ge=0.25, le=1, description="the factor by which a detector's image is narrowed")
    sampled: int = Field(100, ge=4, description="the region proposals of each image that a detector trains on")
    mask_weight: float = Field(0.5, ge=0, description="the weight of a detector's mask loss")
    optimizer: Literal["sgd", "adamw"] = Field("sgd", description="a detector's optimiser: sgd with momentum, or adamw")
    frozen_until: int = Field(0, ge=0, description="the last step with the whole backbone frozen")
    partly_frozen_until: int = Field(0, ge=0, description="the last step with its first three stages frozen")
    patience: int = Field(0, ge=0, description="stop after this many validations with no better mAP; 0 never does")
    table_model: str | None = Field(None, description="a detector of tables, to export beside this one of pages")

    @model_validator(mode="after")
    def _is_a_detector(self) -> Self:
        if unknown := sorted(set(self.categories) - {*BLOCKS, *CONTAINERS}):
            raise ValueError(f"categories has {unknown[0]!r}, which is neither a block nor a container")
        if self.table_model and self.subject == "tables":
            raise ValueError("table_model goes with subject = pages")
        if self.turn and self.subject == "tables":
            raise ValueError("turn goes with subject = pages, since a table's rows and columns are learned upright")
        return self


SETTINGS = BranchConfig.model_fields | DetectorConfig.model_fields
LISTS = ("dataset", "weight", "pages_with", "categories")
_LENGTHS = {"steps", "epochs"}


def read_config(name: str, overrides: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Config:
    shipped = {file.stem: file for file in _SHIPPED.glob("*.toml")}
    file = Path(name) if Path(name).is_file() else shipped.get(name.removesuffix(".toml"))
    if file is None:
        raise PageforkError(f"{name} is not a file, nor one of {', '.join(sorted(shipped))}")
    try:
        settings = dict(defaults or {}) | tomllib.loads(file.read_text("utf-8-sig"))
        if overrides.keys() & _LENGTHS:  # The length that the user asks for is not cut short by the file's other one.
            settings = {name: value for name, value in settings.items() if name not in _LENGTHS}
        settings |= overrides
        return (DetectorConfig if settings.get("task") == "detector" else BranchConfig).model_validate(settings)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PageforkError(f"{file} is not TOML in UTF-8: {error}") from error
    except ValidationError as error:
        faults = (": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
        message = "; ".join(faults).replace("Extra inputs are not permitted", "no such setting")
        raise PageforkError(message.replace("Value error, ", "")) from error
