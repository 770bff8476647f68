"""Checks a model without loading it, and loads it in this process when the first page needs it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pagefork import extras
from pagefork.api.options import Options
from pagefork.errors import MachineError, PageforkError, UnfitModelError
from pagefork.model.card import DEFAULT_MODEL, Card, Detectors
from pagefork.model.markups import find_card
from pagefork.page import Region
from pagefork.serving.page_parser import Models
from pagefork.storage.hub import Weights, find_model

if TYPE_CHECKING:
    from pagefork.serving.decoding.model import Model
    from pagefork.serving.handover import ModelAnswer, ModelTask

_WITHOUT = "`--effort fast` parses without it"


def checked_model(model: str | None, engine: str | None) -> str:
    """The model's name in a form that any node can find. Raises if it is missing, or if its markup is unknown."""
    extras.require("serve", _WITHOUT)
    model = model or DEFAULT_MODEL
    if not Detectors.load(folder := find_model(model)):
        find_card(folder)
    elif engine:
        raise PageforkError(f"{model} is a detector, which has its own engine; leave out --engine")
    return str(Path(model).resolve()) if Path(model).is_dir() else model


def is_detector(model: str) -> bool:
    return model != DEFAULT_MODEL and bool(Detectors.load(find_model(model)))


def models_of(model: str, layout: bytes | None) -> Models:
    card = None if model == DEFAULT_MODEL else Card.load(find_model(model))
    return Models(is_detector(model), layout, bool(card and card.reads_crops))


def layout_weights(location: str | Path | None) -> bytes | None:
    """The checked file of a user's layout model. It is small, so it goes to other processes and nodes by value."""
    if location is None:
        return None
    from pagefork.layout.network import read

    return read(str(location) if "://" in str(location) else str(Path(location).expanduser().absolute()))


class LocalModel:
    def __init__(self, name: str, engine: str | None, fingerprint: str | None = None) -> None:
        """If there is a `fingerprint`, the weights under that name must still have it when they are loaded."""
        self._name, self._engine, self._fingerprint = name, engine, fingerprint
        self._model: Model | None = None

    def pages_at_once(self) -> int:
        return self._model.engine.pages_at_once if self._model else 0

    async def __call__(
        self, task: "ModelTask", options: Options, on_region: Callable[[Region], None] = lambda _: None
    ) -> "ModelAnswer":
        model = self._model = self._model or self._load()
        try:
            return await model(task, options, on_region)
        except Exception as error:
            if self._model is model:  # The next page will load a new engine.
                with suppress(Exception):
                    self.close()
            raise MachineError(f"the engine died: {error!r}") from error

    def close(self) -> None:
        model, self._model = self._model, None
        if model:
            model.engine.close()

    def _load(self) -> "Model":
        try:
            extras.require("serve", _WITHOUT)
            from pagefork.serving.decoding.model import Model, load_engine

            if self._fingerprint and Weights.of(self._name).fingerprint != self._fingerprint:
                raise PageforkError(f"this node has other weights under the name {self._name} than the job began with")
            return Model(load_engine(self._engine, find_model(self._name)))
        except Exception as error:
            raise UnfitModelError(f"the model cannot be loaded: {error}") from error
