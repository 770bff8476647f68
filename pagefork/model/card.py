"""What serving must know of a model: its markup and its image size, or the design of its detectors."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from pagefork.errors import PageforkError, require_version

DEFAULT_MODEL = "ibm-granite/granite-docling-258M"
FORMAT_VERSION = 1
_FILE = "pagefork.json"


@dataclass(frozen=True)
class Card:
    markup: str
    image_px: int  # every page is scaled until its longer side has this many pixels

    def save(self, folder: Path) -> None:
        _write(folder, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if "markup" in (card := _read(folder)):
            return cls(card["markup"], card["image_px"])
        if writes_doctags(folder):
            return cls("doctags-zero-shot", 2048)
        raise PageforkError(
            f"the markup of {folder} is unknown: it has no {_FILE}, which `pagefork train` writes, "
            f"and it is not a DocTags model such as {DEFAULT_MODEL}"
        )


@dataclass(frozen=True)
class Design:
    """A detector's."""

    subject: str  # pages or tables
    backbone: str
    categories: tuple[str, ...]
    image_px: int  # a page is scaled until its longer side has this many pixels,
    squeeze: float  # and then its width by this: lines of text need height more than width
    sampled: int = 100  # proposals that an image trains on

    @property
    def file(self) -> str:
        return f"{self.subject}.safetensors"


class Detectors(NamedTuple):
    pages: Design | None = None
    tables: Design | None = None

    def save(self, folder: Path) -> None:
        _write(folder, {"detectors": [asdict(design) for design in self if design]})

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None for any other kind of model."""
        listed = _read(folder).get("detectors", [])
        designs = [Design(**design | {"categories": tuple(design["categories"])}) for design in listed]
        return cls(**{design.subject: design for design in designs}) if designs else None


def _write(folder: Path, card: dict[str, Any]) -> None:
    (folder / _FILE).write_text(json.dumps({"format_version": FORMAT_VERSION, **card}, indent=2) + "\n")


def _read(folder: Path) -> dict[str, Any]:
    if not (folder / _FILE).is_file():
        return {}
    card: dict[str, Any] = json.loads((folder / _FILE).read_bytes())
    require_version(folder, card.get("format_version"), FORMAT_VERSION)
    return card


def writes_doctags(folder: Path) -> bool:
    if not (folder / "tokenizer.json").is_file():
        return False
    added = {token["content"] for token in json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]}
    return {"<doctag>", "<otsl>", "<text>", "<section_header_level_1>"} <= added
