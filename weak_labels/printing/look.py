"""Draws a document's page, type and colours. Each choice is made on its own, so there are no templates to learn."""

from dataclasses import dataclass

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.faces import MONO, SANS, SERIF, Face

_PAPERS_PT = {
    (595, 842): 30, (612, 792): 30, (432, 648): 6, (420, 595): 3, (482, 680): 4, (504, 720): 3, (396, 612): 2,
    (612, 1008): 1, (842, 595): 4, (792, 612): 3, (1190, 842): 1, (960, 540): 7, (720, 405): 2, (720, 540): 3,
}  # fmt: skip


@dataclass(frozen=True)
class Look:
    """Lengths are in points."""

    paper: tuple[int, int]
    margins: tuple[int, int, int, int]  # Top, right, bottom and left, as in CSS.
    is_slides: bool
    columns: int
    gutter: float
    body: Face
    display: Face
    mono: Face
    size: float
    leading: float
    ink: str
    accent: str
    tint: str
    background: str

    @property
    def width(self) -> int:
        return self.paper[0] - self.margins[1] - self.margins[3]

    @property
    def height(self) -> int:
        return self.paper[1] - self.margins[0] - self.margins[2]

    @property
    def faces(self) -> tuple[Face, ...]:
        return self.body, self.display, self.mono

    def column_width(self, columns: int) -> float:
        return (self.width + self.gutter) / columns - self.gutter


def draw_look(chance: Chance) -> Look:
    width, height = paper = chance.weighted(_PAPERS_PT)
    is_slides = height <= 540
    side = min(width, 640) * chance.triangular(0.04, 0.17, 0.11)
    left, right = side * chance.pick(1, 1, 1, 0.8, 1.25), side * chance.pick(1, 1, 1, 0.8, 1.25)
    top, bottom = (chance.uniform(24, 48) if is_slides else chance.uniform(40, height * 0.125) for _ in range(2))
    columns = 1 if is_slides or width < 480 else chance.weighted({1: 70 if width < 700 else 30, 2: 25, 3: 4})
    size = chance.pick(10, 10.5, 11, 11, 12, 12, chance.uniform(8, 11), chance.uniform(9, 14))
    if width < 510:
        size = chance.uniform(8.5, 11.5)
    if columns > 1:
        size = chance.uniform(7.5, 11.5 if columns == 2 else 10)
        left, right = left * 0.75, right * 0.75
    body = chance.choice(chance.weighted({SERIF: 15 if is_slides else 48, SANS: 50, MONO: 1.5}))
    accent = chance.colour() if is_slides or chance.maybe(0.7) else "#000000"
    return Look(
        paper=paper,
        margins=(round(top), round(right), round(bottom), round(left)),
        is_slides=is_slides,
        columns=columns,
        gutter=size * chance.skewed(0.9, 3.8),
        body=body,
        display=body if chance.maybe(0.5) else chance.choice(chance.pick(SANS, SANS, SERIF)),
        mono=chance.choice(MONO),
        size=round(chance.skewed(10, 24) * height / 540 if is_slides else size, 1),
        leading=chance.weighted({chance.uniform(1.12, 1.45): 7, chance.uniform(1, 1.75): 3, 2: 0.3 * (columns == 1)}),
        ink=chance.pick("#000", "#000", "#000", "#231f20", "#333", "#4d4d4f"),
        accent=accent,
        tint=chance.tint(accent),
        background=chance.tint(accent) if chance.maybe(0.25 if is_slides else 0.03) else "transparent",
    )
