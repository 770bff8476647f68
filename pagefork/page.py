"""`Page` and `Region`, the one representation of labels, predictions and other projects' truth."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

# Everything that is printed on a page is in exactly one block.
BLOCKS = (
    "title", "author", "affiliation", "date", "keywords", "heading", "text", "item", "formula", "formula_number",
    "tabular", "graphic", "figure_caption", "table_caption", "code", "footnote", "reference", "header", "footer",
    "page_number",
)  # fmt: skip
CONTAINERS = ("section", "abstract", "list", "equation", "figure", "table", "bibliography")
PARTS = ("table_row", "table_column", "table_cell")  # The parts of a `tabular` block.
# The category of the caption of each kind of block.
CAPTIONS = {"graphic": "figure_caption", "tabular": "table_caption"}
FURNITURE = {"header", "footer", "page_number"}  # The blocks that belong to the page, and not to the document's text.
MAX_LEVEL = 6


class Box(NamedTuple):
    """A rectangle, measured from the top left."""

    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def width(self) -> float:
        return max(self.x1 - self.x0, 0)

    @property
    def height(self) -> float:
        return max(self.y1 - self.y0, 0)

    @property
    def area(self) -> float:
        return self.width * self.height

    def __and__(self, other: "Box") -> "Box":
        return Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))

    def __or__(self, other: "Box") -> "Box":
        return Box(min(self.x0, other.x0), min(self.y0, other.y0), max(self.x1, other.x1), max(self.y1, other.y1))

    def cover(self, other: "Box") -> float:
        """The share of this box that lies in the other."""
        return (self & other).area / self.area if self.area else float(self | other == other)

    def iou(self, other: "Box") -> float:
        shared = (self & other).area
        return shared / (self.area + other.area - shared) if shared else 0.0


class Word(NamedTuple):
    """A word of a PDF's text layer."""

    text: str
    bbox: Box  # In fractions of the page as displayed.
    height_pt: float  # The line height of its font, which does not depend on its letters.
    ends_line: bool

    def is_in(self, box: Box) -> bool:
        return (self.bbox & box).area > 0.4 * self.bbox.area


@dataclass(frozen=True, order=True)
class Source:
    file: str
    line: int


@dataclass(frozen=True)
class Timing:
    """When a block's branch ran, in seconds after its page's trunk began."""

    start_s: float
    end_s: float
    tokens: int


@dataclass(frozen=True)
class Region:
    id: int
    category: str
    bbox: Box  # In fractions of the page as displayed.
    order: int | None = None  # The position in reading order. Containers and parts have none.
    content: str | None = None
    parent: int | None = None
    level: int | None = None
    continues: bool = False
    rows: tuple[int, int] | None = None  # A cell's first and last row. `columns` is the same.
    columns: tuple[int, int] | None = None
    source: Source | None = None
    score: float | None = None
    timing: Timing | None = None

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        fields = {name: value for name, value in data.items() if value is not None}
        fields["bbox"] = Box(*fields["bbox"])
        fields |= {name: tuple(fields[name]) for name in ("rows", "columns") if name in fields}
        fields |= {
            name: kind(**fields[name]) for name, kind in (("source", Source), ("timing", Timing)) if name in fields
        }
        return cls(**fields)


@dataclass(frozen=True)
class Page:
    name: str
    page_index: int
    width: float  # In points for a PDF, and in pixels for an image.
    height: float
    regions: tuple[Region, ...] = ()
    problems: tuple[str, ...] = ()  # Why the page is doubtful or incomplete, if it is.

    @property
    def blocks(self) -> list[Region]:
        """The regions that have a place in reading order, in that order."""
        return sorted((region for region in self.regions if region.order is not None), key=lambda r: r.order or 0)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Reads a page of a parse result or a row of a dataset."""
        regions = tuple(map(Region.from_dict, data["regions"]))
        return cls(data["name"], data["page_index"], data["width"], data["height"], regions, tuple(data["problems"]))
