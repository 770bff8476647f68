"""Makes up, by seed, what a style adds to a document: phrases in its words, figures, formulas and pictures."""

import colorsys
import random
import re
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from pagefork.weak_labels.typesetting.fonts import Script
from pagefork.weak_labels.typesetting.tables import Cell, Table
from pagefork.weak_labels.typesetting.text import Span

_VARIABLES = (*"abcfghkmnprstuvxyzABCEFPQRTV", r"\alpha", r"\beta", r"\theta", r"\lambda", r"\mu", r"\sigma")
# In each of these, <E> becomes an expression, <V> a variable, <i> an index and <N> a digit.
_TERMS = (
    "<V>", "<V>_{<N>}", "<V>_{<i>}", "<V>^{<N>}", "<N> <V>", "<V> <V>", "<V>(<V>)", r"\frac{<E>}{<E>}", r"\sqrt{<E>}",
    r"\frac{<V>}{<E>}", r"\left(<E>\right)^{2}", r"\sum_{i=1}^{n} <E>", r"\int_{0}^{<V>} <E> \, d <V>", r"\sin <V>",
    r"\ln <V>", "e^{-<V>}", r"\frac{\partial <V>}{\partial <V>}", r"\bar{<V>}", "<N>.<N><N>",
)  # fmt: skip


class Inventor:
    def __init__(self, chance: random.Random, texts: Sequence[str], script: Script) -> None:
        self._chance = chance
        word = f"[{script.letters}]{{2}}" if script.is_unspaced else f"[{script.letters}]+"
        self._joint = "" if script.is_unspaced else " "
        letters_only = (re.sub("[\u3000-\u303f\uff00-\uffef\u060c\u061b\u061f]", ",", text) for text in texts)
        runs = (run for text in letters_only for run in re.findall(rf"\b(?:{word}{self._joint}?)+\b", text))
        self._runs = [words for run in runs if (words := re.findall(word, run))] or [script.words.split()]
        self._sentences = [
            sentence
            for text in texts
            for sentence in re.split(r"(?<=[.!?]) |(?<=。)", text)
            if 25 < len(sentence) < 220 and re.match(word, sentence)
        ]

    def phrase(self, most_words: int) -> str:
        """A few words that follow each other in the document."""
        words = max(self._chance.choices(self._runs, k=4), key=lambda run: min(len(run), most_words))
        starts = range(max(len(words) - most_words, 0) + 1)
        start = max(self._chance.choices(starts, k=3), key=lambda start: min(len(words[start]), 5))
        phrase = self._joint.join(words[start : start + most_words])
        return phrase[0].upper() + phrase[1:]

    def sentence(self) -> str:
        return self._chance.choice(self._sentences) if self._sentences else self.phrase(9)

    def colour(self) -> str:
        """A colour that is dark enough for white text, in hexadecimal."""
        shade = colorsys.hsv_to_rgb(self._chance.random(), self._chance.uniform(0.4, 1), self._chance.uniform(0.3, 0.7))
        return "".join(f"{round(255 * channel):02X}" for channel in shade)

    def figures(self, rows: int, columns: int) -> Table:
        """A table of amounts. It may have a header of two rows, and groups of rows that each end with their sum."""
        chance = self._chance
        year, scale = chance.randint(1995, 2030), 10 ** chance.randint(1, 6)
        form = chance.choice(["{:,.0f}", "{:,.0f}", "{:,.1f}", "{:.2f}", "${:,.0f}"] + ["{:.1f}%"] * (scale < 200) * 4)
        is_by_year = chance.random() < 0.5
        names = [_cell(str(year + n) if is_by_year else self.phrase(chance.randint(1, 2))) for n in range(columns)]
        corner = _cell(self.phrase(1) if chance.random() < 0.7 else "")
        header = [[corner, *names]]
        if columns > 3 and chance.random() < 0.5:
            spans = (_cell(self.phrase(2))._replace(colspan=span) for span in (columns // 2, columns - columns // 2))
            header = [[corner._replace(rowspan=2 if corner.text[0].text else 1), *spans], names]
            header[1] = names if corner.text[0].text else [corner, *names]
        body: list[list[Cell]] = []
        has_groups = rows > 7 and chance.random() < 0.7
        while len(body) < rows:
            count = chance.randint(2, 6) if has_groups else rows
            amounts = [[round(chance.uniform(-0.15, 1) * scale, 1) for _ in names] for _ in range(count)]
            body += [[_cell(self.phrase(3), "textbf")._replace(colspan=columns + 1)]] * has_groups
            body += [[_cell(self.phrase(chance.randint(1, 4))), *_amounts(row, form)] for row in amounts]
            sums = [sum(column) for column in zip(*amounts, strict=True)]
            body += [[_cell(self.phrase(2), "textbf"), *_amounts(sums, form, "textbf")]] * has_groups
        return Table(header + body, len(header))

    def facts(self, rows: int, columns: int, blank_share: float = 0) -> Table:
        """A table of words. Some cells of its first column span rows, and a share of the others is left blank."""
        chance = self._chance
        lengths = [chance.choice((1, 2, 3, 8)) for _ in range(columns - 1)]
        body: list[list[Cell]] = []
        has_spans = chance.random() < 0.3
        while len(body) < rows:
            span = chance.randint(1, 3) if has_spans else 1
            for row in range(span):
                is_blank = [row == 0 and chance.random() < blank_share for _ in lengths]
                cells = [_cell("" if blank else self.phrase(n)) for n, blank in zip(lengths, is_blank, strict=True)]
                body.append([_cell(self.phrase(2))._replace(rowspan=span)] * (row == 0) + cells)
        return Table([[_cell(self.phrase(chance.randint(1, 2))) for _ in range(columns)], *body], 1)

    def formula(self) -> str:
        sides = [self._expression(1 if side else 3) for side in range(self._chance.choice((2, 2, 3)))]
        return " = ".join(sides)

    def picture(self, width_px: int, height_px: int) -> Image.Image:
        """Patches of colour at many scales and a few shapes, which from afar are like a photograph."""
        chance, noise = self._chance, np.random.default_rng(self._chance.getrandbits(32))
        size = (width_px, height_px)

        def patches(cells: int) -> np.ndarray:
            coarse = noise.normal(0, 1, (cells, cells, 1)) + noise.normal(0, 0.5, (cells, cells, 3))
            image = Image.fromarray((128 + 45 * coarse).clip(0, 255).astype(np.uint8))
            return np.asarray(image.resize(size, Image.Resampling.BICUBIC), np.float32) - 128

        image = Image.fromarray((135 + patches(3)).clip(0, 235).astype(np.uint8))
        draw = ImageDraw.Draw(image, "RGBA")
        for _ in range(chance.randint(5, 60)):
            x, y, reach = chance.randrange(width_px), chance.randrange(height_px), chance.randint(8, width_px // 4)
            corners = [(x + chance.randint(-reach, reach), y + chance.randint(-reach, reach)) for _ in range(5)]
            grey = chance.randint(30, 210)
            colour = (*(grey + chance.randint(-30, 40) for _ in range(3)), chance.randint(90, 255))
            if chance.random() < 0.3:
                draw.ellipse((x, y, x + reach, y + chance.randint(4, reach)), colour)
            else:
                draw.polygon(corners, colour)
        pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(chance.uniform(0.5, 2))), np.float32)
        pixels = pixels + sum(chance.uniform(0.05, 0.4) * patches(cells) for cells in (9, 30, 110))
        image = Image.fromarray(pixels.clip(0, 240).astype(np.uint8))
        return image.convert("L") if chance.random() < 0.2 else image

    def _expression(self, depth: int) -> str:
        chance = self._chance
        terms = _TERMS if depth < 3 else [term for term in _TERMS if "<E>" not in term]
        count = chance.randint(1, 3 if depth == 1 else 2 if depth == 2 else 1)
        signs = ["", *chance.choices((" + ", " - ", r" \cdot ", r" \times "), (4, 3, 1, 1), k=count - 1)]
        fill = {
            "E": lambda: self._expression(depth + 1),
            "V": lambda: chance.choice(_VARIABLES),
            "N": lambda: str(chance.randint(2, 9)),
            "i": lambda: chance.choice("ijkt"),
        }
        return re.sub("<(.)>", lambda found: fill[found[1]](), "".join(sign + chance.choice(terms) for sign in signs))


def _cell(text: str, *commands: str) -> Cell:
    return Cell((Span(text, commands),))


def _amounts(values: Sequence[float], form: str, *commands: str) -> list[Cell]:
    """A loss stands in brackets, as accountants write it."""
    return [_cell(f"({form.format(-value)})" if value < 0 else form.format(value), *commands) for value in values]
