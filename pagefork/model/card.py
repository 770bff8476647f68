"""The file `pagefork.json`, which tells serving how to run an exported model or detector."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pagefork.errors import require_version

DEFAULT_MODEL = "ibm-granite/granite-docling-258M"
CARD_FILE = "pagefork.json"
# The versions of the file's format. A model that needs no sheets has the first, which every release can serve.
_PLAIN, _WITH_SHEETS = 1, 2

SheetKind = Literal["cropped", "squeezed"]
Backbone = Literal["resnet18", "resnet50"]  # The smaller of these detector backbones also gets smaller heads.


@dataclass(frozen=True)
class Card:
    """How a vision-language model reads and writes a page."""

    markup: str
    image_px: int  # Every page is scaled until its longer side has this many pixels.
    sheets: tuple[SheetKind, ...] = ()  # Those that it was taught, beside whole pages.

    @property
    def reads_crops(self) -> bool:
        return "cropped" in self.sheets

    def save(self, folder: Path) -> None:
        card = {name: value for name, value in asdict(self).items() if value}
        _write(folder, card, _WITH_SHEETS if self.sheets else _PLAIN)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for a detector, and for a model that pagefork did not export."""
        card = _read(folder)
        return cls(card["markup"], card["image_px"], tuple(card.get("sheets", ()))) if "markup" in card else None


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
        _write(folder, {"detectors": [asdict(spec) for spec in self if spec]}, _PLAIN)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for any other kind of model."""
        listed = _read(folder).get("detectors", [])
        specs = [DetectorSpec(**spec | {"categories": tuple(spec["categories"])}) for spec in listed]
        return cls(**{spec.subject: spec for spec in specs}) if specs else None


def _write(folder: Path, card: dict[str, Any], version: int) -> None:
    (folder / CARD_FILE).write_text(json.dumps({"format_version": version, **card}, indent=2) + "\n")


def _read(folder: Path) -> dict[str, Any]:
    if not (folder / CARD_FILE).is_file():
        return {}
    card: dict[str, Any] = json.loads((folder / CARD_FILE).read_bytes())
    if card.get("format_version") != _PLAIN:
        require_version(folder, card.get("format_version"), _WITH_SHEETS)
    return card
