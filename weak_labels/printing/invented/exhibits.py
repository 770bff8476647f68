"""Makes up tables and figures, with their captions, sources and notes."""

import io

import pymupdf
from PIL import Image, ImageDraw

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.invented.cells import invent_table
from pagefork.weak_labels.printing.invented.charts import Chart
from pagefork.weak_labels.printing.invented.words import Words
from pagefork.weak_labels.printing.look import Look
from pagefork.weak_labels.printing.markup import block, image
from pagefork.weak_labels.printing.tables import table_html
from pagefork.weak_labels.typesetting.fonts import LATIN
from pagefork.weak_labels.typesetting.invented import Inventor


class Exhibits:
    """Each method takes the room that there is, in points."""

    def __init__(self, chance: Chance, look: Look, words: Words) -> None:
        self._chance, self._look, self._words = chance, look, words
        self._caption_share = 0.25 if look.is_slides else chance.pick(0.2, 0.7, 0.95, 0.95)
        self._figure = chance.weighted({"Figure": 12, "Fig.": 3, "FIGURE": 2, "Chart": 1, "Exhibit": 1, "Diagram": 1})
        self._table = chance.weighted({"Table": 12, "TABLE": 2, "Exhibit": 1, "Tabla": 0.5, "Schedule": 0.5})
        number = chance.pick("{}", "{}", "{}", "3.{}", "2-{}", "A{}", "12.{}") + chance.pick(
            ".", ":", "", " –", ".", ":"
        )
        self._form = chance.pick("{} {} ", "{} {} ", "<b>{} {}</b> ", "<b>{} {}</b> ", "<b>{} {}</b><br>").format(
            "{}", number
        )

    def table(self, width: float, height: float) -> str:
        chance, look = self._chance, self._look
        table = invent_table(chance, self._words, width / look.size, int(height / look.size / 1.75))
        markup = table_html(table, self._caption(self._table), chance, look, width)
        return f'<div class="table">{markup}{self._sources(0.3)}</div>'

    def tables(self, width: float, height: float) -> str:
        """One table, or two that are stacked or side by side."""
        chance = self._chance
        if chance.maybe(0.08) and width > 38 * self._look.size:
            return side_by_side([self.table(width * 0.46, height) for _ in "12"], width * chance.uniform(0.03, 0.08))
        count = 1 + chance.maybe(0.2 * (height > 24 * self._look.size))
        return "".join(self.table(width, height / count) for _ in range(count))

    def figure(self, width: float, height: float) -> str:
        chance = self._chance
        is_photo = chance.maybe(0.4)
        height = min(height, width * chance.uniform(0.45, 1.2 if is_photo else 0.8))
        width = min(width, height * 2.6)
        graphic = self.photo(width, height) if is_photo else self._chart(width, height)
        caption = self._caption(self._figure)
        if is_photo and chance.maybe(0.2):
            caption = f"{self._words.sentence(5, 20)} {chance.pick('Photo:', '©', 'Credit:')} {self._words.name()}"
        parts = [graphic, caption and f"<figcaption>{caption}</figcaption>"][:: -1 if chance.maybe(0.3) else 1]
        return f"<figure>{''.join(parts)}</figure>{self._sources(0.1 if is_photo else 0.4)}"

    def figures(self, width: float, height: float) -> str:
        chance = self._chance
        if chance.maybe(0.2) and width > 32 * self._look.size:
            count, gap = chance.pick(2, 2, 2 + (width > 45 * self._look.size)), chance.uniform(8, 30)
            return side_by_side([self.figure((width + gap) / count - gap, height) for _ in range(count)], gap)
        return self.figure(width * chance.pick(1, chance.uniform(0.55, 1)), height)

    def photo(self, width: float, height: float) -> str:
        scale = 420 / max(width, height)
        picture = Inventor(self._chance, [], LATIN).picture(max(int(width * scale), 40), max(int(height * scale), 40))
        return _image(picture, "JPEG", width, height)

    def logo(self, height: float) -> str:
        chance, colour = self._chance, self._chance.pick(self._look.accent, self._chance.colour())
        name = chance.sometimes(0.5, self._words.acronym())
        picture = Image.new("RGB", (100 + 42 * len(name), 100), "white")
        draw = ImageDraw.Draw(picture)
        draw.regular_polygon((50, 50, 48), chance.pick(3, 4, 6, 40, 40), fill=colour)
        draw.regular_polygon((50, 50, chance.randint(10, 30)), chance.randint(3, 8), chance.randint(0, 90), "white")
        draw.text((104, 20), name if name.isascii() else "ORG", colour, font_size=52)
        return _image(picture, "PNG", height * picture.width / 100, height)

    def _chart(self, width: float, height: float) -> str:
        svg = Chart(self._chance, self._words, width, max(height, 70)).svg()
        if self._chance.maybe(0.6):
            return svg
        pixels = pymupdf.open(stream=svg.encode(), filetype="svg")[0].get_pixmap(dpi=self._chance.randint(80, 150))
        return image(pixels.tobytes(), f"width: {width}pt; height: {max(height, 70)}pt")

    def _caption(self, name: str) -> str:
        chance, words = self._chance, self._words
        long = f"{words.phrase(3, 9)}. {words.sentence()}"
        text = chance.weighted({words.phrase(2, 12): 4, words.phrase(5, 16) + chance.pick("", "."): 2, long: 1})
        return chance.sometimes(self._caption_share, self._form.format(name, chance.count(1, 25)) + text)

    def _sources(self, share: float) -> str:
        chance, words = self._chance, self._words
        lines = [
            f"{chance.pick('Note:', 'Notes:', '<i>Note.</i>', '<b>Note:</b>')} {words.sentence(5, 40)}",
            f"{chance.pick('Source:', 'Source:', 'Sources:', '<b>Source:</b>')} {words.phrase(1, 9)}, {words.year()}.",
        ]
        own = chance.pick(lines, lines[:1], lines[1:], lines[1:]) * chance.maybe(share)
        return "".join(block("text", line).replace('class="text"', 'class="source"') for line in own)


def side_by_side(cells: list[str], gap_pt: float, style: str = "") -> str:
    boxes = "".join(f'<div style="flex: 1; min-width: 0; {style}">{cell}</div>' for cell in cells)
    return f'<div style="display: flex; gap: {gap_pt}pt; break-inside: avoid; margin-block: 0.6em">{boxes}</div>'


def _image(picture: Image.Image, encoding: str, width: float, height: float) -> str:
    data = io.BytesIO()
    picture.save(data, encoding)
    return image(data.getvalue(), f"width: {width}pt; height: {height}pt")
