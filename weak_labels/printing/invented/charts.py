"""Draws charts and diagrams as SVG, whose labels are real text."""

import math
from itertools import accumulate, pairwise

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.invented.words import Words


class Chart:
    def __init__(self, chance: Chance, words: Words, width: float, height: float) -> None:
        self._chance, self._words, self._width, self._height = chance, words, width, height
        self._size = min(chance.uniform(6, 11) * max(width / 500, 1), width / 24, height / 11)
        self._ink = chance.pick("#000", "#333", "#595959")
        is_grey = chance.maybe(0.12)
        self._colours = ["#" + f"{chance.randint(40, 210):02x}" * 3 if is_grey else chance.colour() for _ in range(8)]
        self._shapes: list[str] = []

    def svg(self) -> str:
        chance, width, height = self._chance, self._width, self._height
        if chance.maybe(0.35):
            self._box(1, 1, width - 2, height - 2, chance.pick("#fff", "#fff", chance.tint(self._colours[0])), "#bbb")
        top = self._size * 1.5
        if chance.maybe(0.3):
            self._text(width / 2, top, self._words.phrase(2, int(width / self._size / 7)), scale=1.2)
            top *= 2
        chance.weighted({self._plot: 6, self._bars: 2, self._pie: 1.6, self._diagram: 2})(top)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="chart" width="{width:.0f}pt" '
            f'height="{height:.0f}pt" viewBox="0 0 {width:.0f} {height:.0f}">{"".join(self._shapes)}</svg>'
        )

    def _plot(self, top: float) -> None:
        chance, size = self._chance, self._size
        kind, series = chance.pick("bars", "bars", "stacks", "lines", "lines", "dots"), chance.count(1, 4)
        left, right, bottom = 6 * size, self._width - size, self._legend(series) - 2.2 * size
        count = chance.randint(3, max(min(int((right - left) / size / 3), 16), 3))
        step, ticks, unit = (right - left) / count, chance.randint(3, 8), chance.pick(1, 5, 10, 20, 0.5, 500, 2000)
        suffix, has_grid, has_values = chance.sometimes(0.3 * (unit < 50), "%"), chance.maybe(0.65), chance.maybe(0.4)
        for tick in range(ticks + 1):
            y = bottom - (bottom - top) * tick / ticks
            self._text(left - size / 2, y + size / 3, f"{tick * unit:,g}{suffix}", "end")
            self._line([(left, y), (right if has_grid or not tick else left + 3, y)], "#ccc" if tick else "#555", 0.6)
        if chance.maybe(0.5):
            self._line([(left, top), (left, bottom)], "#555", 0.6)
        if chance.maybe(0.4):
            self._text(size * 1.4, (top + bottom) / 2, self._words.phrase(1, 2), angle=-90)
        year, has_words = int(self._words.year()), step > 5 * size and chance.maybe(0.7)
        for n in range(count):
            label = self._words.phrase(1, 1)[: int(1.7 * step / size)] if has_words else str(year + n)
            self._text(left + (n + 0.5) * step, bottom + 1.4 * size, label)
        floors, bar = [bottom] * count, step * chance.uniform(0.45, 0.85)
        for index, colour in enumerate(self._colours[:series]):
            reach = (bottom - top) / (series if kind == "stacks" else 1)
            points = [(left + (n + 0.5) * step, bottom - reach * chance.uniform(0.1, 0.9)) for n in range(count)]
            if kind == "lines":
                self._line(points, colour, chance.uniform(1, 2.5))
            for n, (x, y) in enumerate(points):
                if kind == "bars":
                    x += bar * ((index + 0.5) / series - 0.5)
                    self._box(x - bar / series / 2, y, bar / series, bottom - y, colour)
                elif kind == "stacks":
                    floors[n] -= bottom - y
                    self._box(x - bar / 2, floors[n], bar, bottom - y, colour)
                    y = floors[n] + (bottom - y + size) / 2
                for _ in range(4 * (kind == "dots")):
                    spot = f'cx="{x + chance.uniform(-0.5, 0.5) * step}" cy="{chance.triangular(top, bottom, y)}"'
                    self._shapes.append(f'<circle {spot} r="2" fill="{colour}"/>')
                if has_values and kind != "dots" and bar > 1.5 * size * (series if kind == "bars" else 1):
                    self._text(x, y - 2, f"{chance.randint(2, 99)}{suffix}", ink="#fff" * (kind == "stacks"))

    def _bars(self, top: float) -> None:
        chance, size, series = self._chance, self._size, self._chance.pick(1, 1, 2, 4)
        left, bottom = self._width * chance.uniform(0.3, 0.45), self._legend(series) - 2 * size
        count = chance.randint(3, max(int((bottom - top) / size / 1.5), 3))
        step, reach, suffix = (bottom - top) / count, self._width - left - 4 * size, chance.pick("", "%", ".0")
        for n in range(count):
            x, y = left, top + (n + 0.5) * step
            self._text(left - 4, y + size / 3, self._words.phrase(1, 5)[: int(1.6 * left / size)], "end")
            for colour in self._colours[:series]:
                self._box(x, y - step * 0.33, length := reach * chance.uniform(0.2, 1) / series, step * 0.66, colour)
                x += length
                place = x + 1.6 * size if series == 1 else x - length / 2
                self._text(place, y + size / 3, f"{100 * length / reach:.0f}{suffix}", ink="#fff" * (series > 1))
        for tick in range(6 * chance.maybe(0.6)):
            self._text(left + reach * tick / 5, bottom + 1.3 * size, str(20 * tick))

    def _pie(self, top: float) -> None:
        chance, size = self._chance, self._size
        shares = [chance.skewed(1, 6) for _ in range(chance.randint(2, 7))]
        has_legend = chance.maybe(0.6)
        radius = min((self._height - top) / 2 - 1.8 * size, self._width / 4.5)
        x, y = self._width * (0.33 if has_legend else 0.5), (top + self._height) / 2 - size / 2

        def rim(share: float, reach: float = radius) -> tuple[float, float]:
            return x + reach * math.sin(math.tau * share), y - reach * math.cos(math.tau * share)

        for n, (start, end) in enumerate(pairwise(accumulate((share / sum(shares) for share in shares), initial=0.0))):
            arc = "L{},{} A{r},{r} 0 {large} 1 {},{}".format(
                *rim(start), *rim(end), r=radius, large=int(end - start > 0.5)
            )
            self._shapes.append(f'<path d="M{x},{y} {arc}Z" fill="{self._colours[n]}" stroke="#fff"/>')
            name, middle = self._words.phrase(1, 1), (start + end) / 2
            label = f"{'' if has_legend else name} {end - start:.0%}"
            self._text(*rim(middle, radius + size), label, "start" if middle < 0.5 else "end")
            if has_legend:
                self._key(self._width * 0.7, y + (n - len(shares) / 2) * 1.5 * size, n, name)
        if chance.maybe(0.35):
            self._shapes.append(f'<circle cx="{x}" cy="{y}" r="{radius * 0.55}" fill="#fff"/>')

    def _diagram(self, top: float) -> None:
        chance, size = self._chance, self._size
        rows = max(min(int((self._height - top) / size / chance.uniform(5, 8)), 6), 1)
        down, is_dark, corner = (self._height - top) / rows, chance.maybe(0.4), chance.pick(0, 0, 5, 20)
        centres = []
        for row in range(rows):
            count = chance.randint(1 + (row > 0 or rows == 1), max(min(int(self._width / size / 10), 5), 2))
            centres += [((n + 0.5) * self._width / count, top + (row + 0.45) * down, row) for n in range(count)]
        for n, (x, y, row) in enumerate(centres[1:], 1):
            before = chance.choice([own for own in centres if own[2] == row - 1] or [centres[n - 1]])
            self._line([before[:2], (before[0], (y + before[1]) / 2), (x, (y + before[1]) / 2), (x, y)], "#444", 1)
        for x, y, row in centres:
            lines, colour = chance.randint(1, 3), self._colours[row]
            fill, height = colour if is_dark else chance.pick("#fff", chance.tint(colour)), (lines + 1) * 1.15 * size
            self._box(x - 4.3 * size, y - height / 2, 8.6 * size, height, fill, colour, corner)
            for line in range(lines):
                self._text(
                    x, y + (line - lines / 2 + 0.8) * 1.15 * size, self._words.phrase(1, 2)[:15], ink="#fff" * is_dark
                )

    def _legend(self, series: int) -> float:
        """Draws a legend or the axis's name at the foot, or neither, and gives the height that is left above."""
        y, step = self._height - self._size, min(self._width / (series + 0.5), 10 * self._size)
        if series > 1:
            for n in range(series):
                name = self._words.phrase(1, 2)[: int(1.5 * step / self._size) - 2]
                self._key(self._width / 2 + (n - series / 2) * step, y, n, name)
        elif self._chance.maybe(0.5):
            self._text(self._width / 2, y, self._words.phrase(1, 3))
        else:
            return self._height
        return y - self._size

    def _key(self, x: float, y: float, index: int, name: str) -> None:
        self._box(x, y - 0.7 * self._size, 0.7 * self._size, 0.7 * self._size, self._colours[index])
        self._text(x + self._size, y, name, "start")

    def _text(
        self, x: float, y: float, text: str, anchor: str = "middle", ink: str = "", scale: float = 1, angle: int = 0
    ) -> None:
        self._shapes.append(
            f'<text transform="translate({x:.1f},{y:.1f}) rotate({angle})" font-size="{self._size * scale:.1f}" '
            f'font-weight="{"bold" if scale > 1 else "normal"}" text-anchor="{anchor}" fill="{ink or self._ink}">'
            f"{text}</text>"
        )

    def _box(
        self, x: float, y: float, width: float, height: float, fill: str, edge: str = "none", corner: int = 0
    ) -> None:
        self._shapes.append(
            f'<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="{corner}" fill="{fill}" stroke="{edge}"/>'
        )

    def _line(self, points: list[tuple[float, float]], colour: str, width: float) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self._shapes.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>')
