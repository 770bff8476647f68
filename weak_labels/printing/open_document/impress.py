"""Makes up a presentation for LibreOffice Impress."""

from pagefork.page import Box
from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.open_document.document import BOLD, Document, of, paragraph
from pagefork.weak_labels.printing.open_document.tables import table_xml


class Presentation(Document):
    def __init__(self, chance: Chance) -> None:
        super().__init__(chance)
        self._width, self._height = chance.pick(960, 960, 720), 540
        self._margin, self._size = chance.uniform(30, 70), chance.uniform(14, 24)
        self._has_band, self._has_number = chance.maybe(0.3), chance.maybe(0.7)
        self._ink = chance.pick("#000000", "#000000", "#404040")
        colour = "#ffffff" if self._has_band else chance.pick(self.accent, self._ink)
        self._title_look = f'fo:color="{colour}" {chance.pick("", BOLD)}'
        self._title_size, self._align = chance.uniform(27, 38), chance.pick("start", "start", "center")
        self._foot = chance.sometimes(0.4, self.words.phrase(2, 5))

    def xml(self) -> str:
        chance = self.chance
        slides = [self._opening()] * chance.maybe(0.5) + [self._slide() for _ in range(chance.randint(3, 5))]
        paper = chance.tint(self.accent) if chance.maybe(0.25) else "#ffffff"
        style = self.style("drawing-page", drawing_page=f'draw:fill="solid" draw:fill-color="{paper}"')
        pages = (
            f'<draw:page draw:style-name="{style}" draw:master-page-name="Standard">{s}</draw:page>' for s in slides
        )
        band = (
            Box(0, 0, self._width, 108) if self._has_band else Box(self._margin, 108, self._width - self._margin, 110)
        )
        paint = self.style("graphic", graphic=f'draw:fill="solid" draw:fill-color="{self.accent}" draw:stroke="none"')
        master = f'<draw:rect draw:style-name="{paint}" {_place(band)}/>' * (self._has_band or chance.maybe(0.3))
        layout = of(page_layout=f'fo:page-width="{self._width}pt" fo:page-height="{self._height}pt" fo:margin="0pt"')
        return self.whole("presentation", layout, master, "".join(pages))

    def _opening(self) -> str:
        left, right = self._margin, self._width - self._margin
        look = f'fo:color="{self.accent}" {BOLD}'
        title = paragraph(
            self._type(self._title_size * 1.2, self._align, look, self.display_face), self.words.phrase(2, 8)
        )
        below = paragraph(self._type(self._size, self._align), self.words.sentence(4, 12))
        return self._frame(Box(left, 150, right, 310), title, "title") + self._frame(Box(left, 340, right, 420), below)

    def _slide(self) -> str:
        chance, left, right = self.chance, self._margin, self._width - self._margin
        style = self._type(self._title_size, self._align, self._title_look, self.display_face)
        shapes = self._frame(Box(left, 18, right, 100), paragraph(style, self.words.phrase(1, 6)), "title")
        body = Box(left, chance.uniform(122, 145), right, 485)
        split = left + body.width * chance.pick(0.5, 0.5, 0.4, 0.6)
        halves = [body._replace(x1=split - 14), body._replace(x0=split + 14)]
        for box in chance.pick([body], halves):
            shapes += chance.weighted({self._list: 5, self._prose: 1.5, self._picture: 2, self._table: 2.5})(box)
        if self._foot:
            shapes += self._frame(Box(left, 505, split, 530), paragraph(self._type(11), self._foot))
        if self._has_number:
            number = paragraph(self._type(11, "end"), "<text:page-number/>")
            shapes += self._frame(Box(right - 80, 505, right, 530), number)
        return shapes

    def _list(self, box: Box) -> str:
        longest = self.chance.pick(5, 9, 16)
        size = self._size * (0.85 if box.width < self._width / 2 else 1)
        room = box.height / (size * (1.2 * (1 + longest * 3 * size // box.width) + 0.6))
        items = self.items(self._type(size), size, longest, max(int(room * self.chance.uniform(0.45, 0.75)), 2))
        return self._frame(box, items, "outline")

    def _prose(self, box: Box) -> str:
        sentences = (self.words.sentence(8, 26) for _ in range(self.chance.randint(2, 3)))
        return self._frame(box, "".join(paragraph(self._type(self._size * 0.85), text) for text in sentences))

    def _picture(self, box: Box) -> str:
        box = box._replace(y1=box.y0 + min(box.height, box.width * self.chance.uniform(0.6, 1)))
        paint = self.style("graphic", graphic='draw:fill="none" draw:stroke="none"')
        return f'<draw:frame draw:style-name="{paint}" {_place(box)}>{self.picture(box.width, box.height)}</draw:frame>'

    def _table(self, box: Box) -> str:
        size = self._size * self.chance.uniform(0.6, 0.8)
        table = table_xml(self, box.width, size, int(box.height / size / 2.6))
        return f"<draw:frame {_place(box._replace(y1=box.y0 + 40))}>{table}</draw:frame>"

    def _type(self, size: float, align: str = "start", look: str = "", face: str = "") -> str:
        layout = f'fo:text-align="{align}" fo:margin-bottom="{size / 2:.0f}pt"'
        return self.style(
            "paragraph", paragraph=layout, text=self.font(size, face) + " " + (look or f'fo:color="{self._ink}"')
        )

    def _frame(self, box: Box, inside: str, role: str = "") -> str:
        """Only the text of a frame with a role is tagged as a heading."""
        anchor = "middle" if role == "title" else "top"
        graphic = f'draw:fill="none" draw:stroke="none" draw:textarea-vertical-align="{anchor}"'
        family, prefix = ("presentation", "presentation") if role else ("graphic", "draw")
        names = f'{prefix}:style-name="{self.style(family, graphic=graphic)}"' + f' presentation:class="{role}"' * bool(
            role
        )
        return f"<draw:frame {names} {_place(box)}><draw:text-box>{inside}</draw:text-box></draw:frame>"


def _place(box: Box) -> str:
    return (
        f'svg:x="{box.x0:.0f}pt" svg:y="{box.y0:.0f}pt" svg:width="{box.width:.0f}pt" svg:height="{box.height:.0f}pt"'
    )
