"""A parse result: the pages of one file."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pagefork.errors import require_version
from pagefork.events import PageDone
from pagefork.formats.chunks import Chunk, chunks
from pagefork.formats.coco import to_coco
from pagefork.formats.docling import to_document
from pagefork.formats.docparser import to_annotations
from pagefork.formats.entity import Entity
from pagefork.formats.html import to_html
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passages import Figures, passages
from pagefork.hierarchy.outline import Heading, Relation, document_tree, outline, relations
from pagefork.hierarchy.tree import Hierarchy
from pagefork.page import CONTAINERS, Page

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...]
    # These two are the defaults of `to_markdown` and `to_html`, as a parse was asked for them. They are not stored.
    figures: Figures = field(default_factory=dict, compare=False, repr=False)
    furniture: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def of(cls, parsed: Sequence[PageDone], *, furniture: bool = False) -> Self:
        """The document of a parse's pages, with their crops of graphics as `data:` URLs."""
        figures = {
            (done.page.page_index, number): f"data:image/png;base64,{b64encode(png).decode()}"
            for done in parsed
            for number, png in done.figures.items()
        }
        return cls(tuple(done.page for done in parsed), figures, furniture)

    def to_markdown(self, figures: Figures | None = None, *, furniture: bool = False) -> str:
        """With `furniture`, headers, footers and page numbers are kept."""
        return to_markdown(passages(self.pages, figures or self.figures, furniture=furniture or self.furniture))

    def to_html(self, figures: Figures | None = None, *, furniture: bool = False) -> str:
        return to_html(passages(self.pages, figures or self.figures, furniture=furniture or self.furniture))

    def chunks(self, max_chars: int = 2000) -> list[Chunk]:
        """The Markdown in parts that follow the sections. Only a row or a formula makes one longer than `max_chars`."""
        return list(chunks(passages(self.pages, {}, furniture=self.furniture), max_chars))

    @cached_property
    def tree(self) -> Entity:
        """The document's tree. A section or a paragraph that runs over several pages is one entity in it."""
        return document_tree(self._nested)

    def outline(self) -> list[Heading]:
        return list(outline(self.tree.children))

    def relations(self) -> list[Relation]:
        return list(relations(self.tree))

    def to_coco(self, pixels_per_unit: float = 1) -> dict[str, Any]:
        return to_coco(self._nested, pixels_per_unit)

    def to_docparser(self, pixels_per_unit: float = 1) -> list[dict[str, Any]]:
        return to_annotations(self.tree, self.pages, pixels_per_unit)

    def to_docling(self, name: str = "document") -> dict[str, Any]:
        return to_document(self.tree, self.pages, name)

    @cached_property
    def _nested(self) -> tuple[Page, ...]:
        """The pages with their trees. Pages that have only blocks get the containers that those imply."""
        is_flat = not any(region.category in CONTAINERS for page in self.pages for region in page.regions)
        return tuple(map(Hierarchy().add, self.pages)) if is_flat else self.pages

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
