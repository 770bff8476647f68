"""A parse result: the pages of one file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pagefork.errors import require_version
from pagefork.formats.html import to_html
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passages import Figures, passages
from pagefork.page import Page

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...]

    def to_markdown(self, figures: Figures | None = None) -> str:
        return to_markdown(passages(self.pages, figures or {}))

    def to_html(self, figures: Figures | None = None) -> str:
        return to_html(passages(self.pages, figures or {}))

    def to_json(self, **more: object) -> str:
        result = {"format_version": FORMAT_VERSION, **more, "pages": [page.to_dict() for page in self.pages]}
        return json.dumps(result, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        return cls.from_dict(json.loads(text))

    @classmethod
    def from_dict(cls, result: Mapping[str, Any]) -> Self:
        require_version("this result", result.get("format_version"), FORMAT_VERSION)
        return cls(tuple(map(Page.from_dict, result["pages"])))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.from_json(Path(path).read_bytes())
