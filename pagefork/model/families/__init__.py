"""The model families. To add one, write its module in this folder and register it in `FAMILIES`."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

from pagefork.errors import PageforkError
from pagefork.model.families.family import Family

# Each name is a `model_type` of transformers, and a module here that defines `FAMILY`.
FAMILIES = (
    "idefics3",
    "qwen2_5_vl",
    "qwen3_vl",
)


def family_named(model_type: str) -> Family:
    return import_module(f"{__name__}.{model_type}").FAMILY


def family_of(model: Any) -> Family:
    return family_named(model.config.model_type)


def family_in(folder: Path) -> Family:
    """The family of the model that is saved in this folder."""
    if not (folder / "config.json").is_file():
        raise PageforkError(f"{folder} is not a model: it has no config.json")
    model_type = json.loads((folder / "config.json").read_bytes()).get("model_type")
    if model_type not in FAMILIES:
        raise PageforkError(f"{folder} is a {model_type} model; supported are {', '.join(FAMILIES)}")
    return family_named(model_type)
