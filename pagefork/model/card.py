"""What serving must know of a model: its markup and its image size."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from pagefork.errors import PageforkError, require_version

DEFAULT_MODEL = "ibm-granite/granite-docling-258M"
FORMAT_VERSION = 1
_FILE = "pagefork.json"


@dataclass(frozen=True)
class Card:
    markup: str
    image_px: int  # every page is scaled until its longer side has this many pixels

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        if (folder / _FILE).is_file():
            card = json.loads((folder / _FILE).read_bytes())
            require_version(folder, card.get("format_version"), FORMAT_VERSION)
            return cls(card["markup"], card["image_px"])
        if writes_doctags(folder):
            return cls("doctags-zero-shot", 2048)
        raise PageforkError(
            f"the markup of {folder} is unknown: it has no {_FILE}, which `pagefork train` writes, "
            f"and it is not a DocTags model such as {DEFAULT_MODEL}"
        )


def writes_doctags(folder: Path) -> bool:
    if not (folder / "tokenizer.json").is_file():
        return False
    added = {token["content"] for token in json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]}
    return {"<doctag>", "<otsl>", "<text>", "<section_header_level_1>"} <= added
