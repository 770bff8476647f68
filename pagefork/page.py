"""`Page` and `Region`, the one representation of labels, predictions and other projects' truth."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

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
WATERMARK = "watermark"  # A kind of furniture among a PDF's words. Its block is a header.
DPI = 144  # The resolution at which a PDF is drawn.
MAX_LEVEL = 6
ASCENT = 0.8
OCR_FONT = "(unpainted)"  # Text that is never painted is an OCR program's reading of a scan.

_OF_LABELS = ("has_sound_layout", "doubtful_blocks")

Route = Literal["text_layer", "glance", "model"]  # Only results that were stored earlier have "glance".


class Box(NamedTuple):
    """A rectangle, measured from the top left."""

    x0: float
    y0: float
    x1: float
    y1: float

    # A page calls these a hundred thousand times, and a comparison costs a third of what `min` or `max` does.
    @property
    def width(self) -> float:
        return self.x1 - self.x0 if self.x1 > self.x0 else 0

    @property
    def height(self) -> float:
        return self.y1 - self.y0 if self.y1 > self.y0 else 0

    @property
    def area(self) -> float:
        x0, y0, x1, y1 = self
        return (x1 - x0) * (y1 - y0) if x1 > x0 and y1 > y0 else 0

    def __and__(self, other: "Box") -> "Box":
        (a, b, c, d), (e, f, g, h) = self, other
        return Box(e if e > a else a, f if f > b else b, g if g < c else c, h if h < d else d)

    def __or__(self, other: "Box") -> "Box":
        (a, b, c, d), (e, f, g, h) = self, other
        return Box(e if e < a else a, f if f < b else b, g if g > c else c, h if h > d else d)

    def cover(self, other: "Box") -> float:
        """The share of this box that lies in the other."""
        return (self & other).area / self.area if self.area else float(self | other == other)

    def iou(self, other: "Box") -> float:
        shared = (self & other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.x0 * across, self.y0 * down, self.x1 * across, self.y1 * down)

    def turned(self, turns: int) -> "Box":
        """This box, in fractions of a page, after that many quarter turns of the page clockwise."""
        box = self
        for _ in range(turns % 4):
            box = Box(1 - box.y1, box.x0, 1 - box.y0, box.x1)
        return box


WHOLE_PAGE = Box(0, 0, 1, 1)


def bounds(boxes: Iterable[Box]) -> Box:
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return Box(min(x0), min(y0), max(x1), max(y1))


class Span(NamedTuple):
    """The part of a word that is set in one font, at one size, on one baseline."""

    text: str
    bbox: Box  # Its em box, which begins `ASCENT` of its size above the baseline, whatever the font's metrics say.
    font: str = ""  # For an OCR layer this is `OCR_FONT`.
    is_bold: bool = False
    is_italic: bool = False
    link: str | None = None
    is_doubtful: bool = False  # Whether its font's glyphs do not look like the characters that the layer names.
    is_misnamed: bool = False  # Whether it has a character that may stand for another digit.
    is_struck: bool = False


class Word(NamedTuple):
    """A word of a PDF's text layer."""

    text: str
    bbox: Box  # In fractions of the page as displayed.
    height_pt: float  # The line height of its font, which does not depend on its letters.
    ends_line: bool
    spans: tuple[Span, ...] = ()  # In the order in which they were typed.
    turns: int = 0  # The quarter turns of the page, clockwise, that set the word upright.
    is_field: bool = False  # Whether it is part of the value of a form's field.
    furniture: str | None = None  # If it is proven to be furniture: its block's category, or `WATERMARK`.
    is_vertical: bool = False  # Whether it is a column of upright characters, which is read as a turned line is.

    def turned(self, turns: int) -> "Word":
        if not turns:
            return self
        spans = tuple(span._replace(bbox=span.bbox.turned(turns)) for span in self.spans)
        return self._replace(bbox=self.bbox.turned(turns), spans=spans, turns=(self.turns - turns) % 4)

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
class Mark:
    """A stretch of a block's content that is emphasised, struck out or a link. Marks of one kind never overlap."""

    start: int
    end: int
    kind: Literal["bold", "italic", "struck", "link"]
    url: str | None = None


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
    # The rest are not in the repr, whose hash identifies an imported dataset's labels.
    marks: tuple[Mark, ...] = field(default=(), repr=False)
    # Only parse results have these two.
    words_from: Literal["text_layer", "model", "both"] | None = field(default=None, repr=False)
    alt_text: str | None = field(default=None, repr=False)  # The words within a graphic, where the PDF has them.

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        fields = {name: value for name, value in data.items() if value is not None}
        fields["bbox"] = Box(*fields["bbox"])
        fields |= {name: tuple(fields[name]) for name in ("rows", "columns") if name in fields}
        fields |= {
            name: kind(**fields[name]) for name, kind in (("source", Source), ("timing", Timing)) if name in fields
        }
        fields["marks"] = tuple(Mark(**mark) for mark in fields.get("marks", ()))
        return cls(**fields)


@dataclass(frozen=True)
class Page:
    name: str
    page_index: int
    width: float  # In points for a PDF, and in pixels for an image.
    height: float
    regions: tuple[Region, ...] = ()
    problems: tuple[str, ...] = ()  # Why the page is doubtful or incomplete, if it is.
    # Only labels have these two. A page with problems can still train if its boxes, categories and order are sound.
    has_sound_layout: bool = field(default=False, repr=False)
    doubtful_blocks: tuple[int, ...] = field(default=(), repr=False)  # The ids of those whose content is not taught.
    # Only parse results have the rest: how much of the model the page took, and why the text layer was not enough.
    route: Route | None = field(default=None, repr=False)
    route_reason: str | None = field(default=None, repr=False)

    @property
    def blocks(self) -> list[Region]:
        """The regions that have a place in reading order, in that order."""
        return sorted((region for region in self.regions if region.order is not None), key=lambda r: r.order or 0)

    @property
    def can_train(self) -> bool:
        return self.has_sound_layout or not self.problems

    def turned(self, turns: int) -> Self:
        """The page after that many quarter turns clockwise."""
        width, height = (self.height, self.width) if turns % 2 else (self.width, self.height)
        regions = tuple(replace(region, bbox=region.bbox.turned(turns)) for region in self.regions)
        return replace(self, width=width, height=height, regions=regions)

    def to_dict(self) -> dict[str, Any]:
        """The page as a parse result has it."""
        return {name: value for name, value in asdict(self).items() if name not in _OF_LABELS}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Reads a page of a parse result or a row of a dataset."""
        regions = tuple(map(Region.from_dict, data["regions"]))
        page = cls(data["name"], data["page_index"], data["width"], data["height"], regions, tuple(data["problems"]))
        return replace(
            page,
            has_sound_layout=bool(page.problems and data.get("can_train")),
            doubtful_blocks=tuple(data.get("doubtful_blocks") or ()),
            route=data.get("route"),
            route_reason=data.get("route_reason"),
        )
