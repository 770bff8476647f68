"""The file `pagefork.json`, which tells serving how to run an exported model or detector."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pagefork.errors import require_version

DEFAULT_MODEL = "ibm-granite/granite-docling-258M"
FORMAT_VERSION = 1
CARD_FILE = "pagefork.json"

Backbone = Literal["resnet18", "resnet50"]  # The smaller of these detector backbones also gets smaller heads.


@dataclass(frozen=True)
class Card:
    """How a vision-language model reads and writes a page."""

    markup: str
    image_px: int  # Every page is scaled until its longer side has this many pixels.

    def save(self, folder: Path) -> None:
        _write(folder, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for a detector, and for a model that pagefork did not export."""
        card = _read(folder)
        return cls(card["markup"], card["image_px"]) if "markup" in card else None


@dataclass(frozen=True)
class DetectorSpec:
    """The architecture of one detector, and how it scales its input."""

    subject: str  # What it looks at: `pages`, or the structure of `tables`.
    backbone: str
    categories: tuple[str, ...]
    image_px: int  # A page is scaled until its longer side has this many pixels.
    squeeze: float  # Its width is then scaled by this, since lines of text need height more than width.
    sampled: int = 100  # How many region proposals of each image are trained on.

    @property
    def file(self) -> str:
        return f"{self.subject}.safetensors"


class Detectors(NamedTuple):
    """The detectors in an exported folder: one of pages, one of tables, or both."""

    pages: DetectorSpec | None = None
    tables: DetectorSpec | None = None

    def save(self, folder: Path) -> None:
        _write(folder, {"detectors": [asdict(spec) for spec in self if spec]})

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for any other kind of model."""
        listed = _read(folder).get("detectors", [])
        specs = [DetectorSpec(**spec | {"categories": tuple(spec["categories"])}) for spec in listed]
        return cls(**{spec.subject: spec for spec in specs}) if specs else None


def _write(folder: Path, card: dict[str, Any]) -> None:
    (folder / CARD_FILE).write_text(json.dumps({"format_version": FORMAT_VERSION, **card}, indent=2) + "\n")


def _read(folder: Path) -> dict[str, Any]:
    if not (folder / CARD_FILE).is_file():
        return {}
    card: dict[str, Any] = json.loads((folder / CARD_FILE).read_bytes())
    require_version(folder, card.get("format_version"), FORMAT_VERSION)
    return card
