"""Composes an invented document, one page at a time.

Chromium cannot set footnotes, and with no scripts nothing can be measured. So each page is a box of fixed height, whose
columns get a little more text than fits. The rest flows into further columns, which are clipped and never printed.
"""

import re
from collections.abc import Callable

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.furniture import furniture
from pagefork.weak_labels.printing.invented.exhibits import Exhibits, side_by_side
from pagefork.weak_labels.printing.invented.passages import Passages
from pagefork.weak_labels.printing.invented.words import Words
from pagefork.weak_labels.printing.look import Look
from pagefork.weak_labels.printing.markup import block, without_tags
from pagefork.weak_labels.printing.stylesheet import frame, stylesheet

_SHEET = """
.sheet { display: flex; flex-direction: column; overflow: hidden; break-before: page }
.sheet > * { flex: none } .sheet > .row { flex: 1; min-height: 0; display: flex }
.flow { flex: 1; min-width: 0; column-fill: auto; overflow: hidden; box-decoration-break: clone }
.flow > :first-child, .sheet > :first-child { margin-top: 0 } .flow > :is(div, ul, pre, figure, h1, h2) { clear: both }
.drop > p::first-letter { initial-letter: 3; margin-right: 0.1em } .drop > p { text-indent: 0; min-height: 3lh }
.term { margin: 0; text-indent: -1em; text-align: start }
.clauses { --marker: 2.8em; padding: 0 } .clauses > li { margin-block: 0.7em }
"""


def invented_html(chance: Chance, look: Look) -> str:
    words = Words(chance)
    composer = _Composer(chance, look, words)
    sheets = (f'<div class="sheet">{composer.sheet()}</div>' for _ in range(chance.randint(5, 8)))
    heads = furniture(chance, look, lambda: chance.pick(words.phrase(1, 5), words.phrase(2, 5), words.date()))
    height = f".sheet {{ height: {look.height - 2}pt }}"
    return f"<style>{stylesheet(chance, look)} {heads} {_SHEET} {height}</style><body>{''.join(sheets)}"


class _Composer:
    def __init__(self, chance: Chance, look: Look, words: Words) -> None:
        self._chance, self._look, self._words = chance, look, words
        self._passages = passages = Passages(chance, look, words)
        self._exhibits = Exhibits(chance, look, words)
        self._mix = {
            passages.paragraph: chance.skewed(5, 30), passages.items: chance.skewed(0.7, 5), passages.look_alike: 0.9,
            passages.box: chance.skewed(0.1, 1.5), passages.quotation: chance.skewed(0.1, 1), passages.lines: 0.3,
            passages.fields: chance.skewed(0.1, 0.8), passages.code: chance.pick(0, 0, 0, 0, 0, 2),
            passages.clauses: 25 * chance.maybe(0.08),
        }  # fmt: skip
        self._heading_share, self._note_share = chance.skewed(0.1, 0.55), chance.pick(0, 0, 0, 0.15, 0.4, 0.9)
        has_side = look.columns == 1 and look.width > 420 and not look.is_slides and chance.maybe(0.14)
        self._side = look.width * chance.uniform(0.22, 0.34) * has_side
        self._logo = self._letterhead() * chance.maybe(0.08)
        self._is_side_first = chance.maybe(0.55)

    def sheet(self) -> str:
        chance, is_slides = self._chance, self._look.is_slides
        return chance.weighted({
            self._slide if is_slides else self._page: 76, self._cover: 3, self._contents: 4, self._references: 2.5,
            self._index: 0.8 * (not is_slides), self._cards_page: 2, self._invoice: 3 * (not is_slides),
            self._tables_page: 10 * (not is_slides), self._figures_page: 2 * (not is_slides),
        })()  # fmt: skip

    def _page(self) -> str:
        chance, look, exhibits = self._chance, self._look, self._exhibits
        columns = look.columns if chance.maybe(0.92) else 1
        width = look.column_width(columns) - self._side
        top = self._logo or (self._letterhead() if chance.maybe(0.03) else "")
        top += self._passages.heading(1) if chance.maybe(0.2) else ""
        foot = self._passages.footnotes(chance.count(1, look.height // 60)) if chance.maybe(self._note_share) else ""
        inserts: list[str] = []
        for make, share, most in ((exhibits.tables, 0.42, 0.9), (exhibits.figures, 0.3, 0.55)):
            if chance.maybe(share):
                room = (
                    look.height
                    - self._height(top + foot, look.width)
                    - sum(self._height(own, width) for own in inserts) / columns
                )
                room *= chance.uniform(0.3, most)
                if room < 70:
                    continue
                if width == look.width or chance.maybe(0.4):
                    inserts.append(make(width, room))
                elif chance.maybe(0.65):
                    top += make(look.width, room)
                else:
                    foot = make(look.width, room * 0.8) + foot
        if chance.maybe(0.09) and width > 300:
            side, own = chance.pick("left", "right"), width * chance.uniform(0.3, 0.5)
            style = f"float: {side}; width: {own}pt; margin-{'left' if side == 'right' else 'right'}: 1.2em"
            inside = exhibits.figure(own, 220) if chance.maybe(0.75) else self._passages.box()
            inserts.append(f'<div style="{style}">{inside}</div>' + "".join(self._passages.paragraph() for _ in "123"))
        room = (look.height - self._height(top + foot, look.width)) * columns
        flow = self._flow(
            width, room * (1.5 if chance.maybe(0.8) else chance.uniform(0.1, 0.9)), room, inserts, bool(top)
        )
        return top + self._row(flow, columns) + foot

    def _tables_page(self) -> str:
        """A page of an appendix or a financial statement."""
        chance, look, passages = self._chance, self._look, self._passages
        count = chance.pick(1, 1, 1, 2, 3)
        parts = (
            chance.sometimes(0.35, passages.heading(chance.randint(1, 3)))
            + chance.sometimes(0.2, passages.paragraph())
            + self._exhibits.table(look.width, look.height * 1.1 / count)
            for _ in range(count)
        )
        return _whole("".join(parts) + chance.sometimes(0.4, passages.paragraph()))

    def _figures_page(self) -> str:
        look, count = self._look, self._chance.randint(1, 3)
        return _whole("".join(self._exhibits.figures(look.width, look.height * 0.8 / count) for _ in range(count)))

    def _flow(self, width: float, amount: float, room: float, inserts: list[str], is_fresh: bool) -> str:
        """Text of about the height `amount`, with each insert early enough to fit in `room`."""
        chance, passages = self._chance, self._passages
        spare = min(amount, room) - sum(self._height(insert, width) for insert in inserts)
        chance.shuffle(inserts)
        places = sorted(spare * chance.uniform(-0.2, 0.75) for _ in inserts)
        pieces, used = list[str](), 0.0
        while inserts or used < spare + max(amount - room, 0):
            level = chance.pick(2, 2, 3, 3, 4)
            piece = chance.sometimes(self._heading_share, passages.heading(level))
            piece += chance.sometimes(0.2 * (bool(piece) and level < 4), passages.heading(min(level + 1, 4)))
            if not pieces and not is_fresh and chance.maybe(0.45):
                text = piece = passages.continuation()
            elif not pieces and is_fresh and chance.maybe(0.1):
                text = piece = f'<div class="drop"><p>{self._words.inline(4)}</p></div>'
            else:
                text = chance.weighted(self._mix)()
                piece += text
            used += self._height(piece, width)
            if inserts and used > places[-len(inserts)]:
                used -= self._height(text, width)
                piece = piece.removesuffix(text) + inserts.pop()
            pieces.append(piece)
        return "".join(pieces)

    def _row(self, flow: str, columns: int = 1) -> str:
        """The part of a page that takes all the height that is left."""
        chance, look = self._chance, self._look
        keep = "<style>@scope { .table { break-inside: avoid } }</style>" * (columns > 1)
        boxes = [f'<div class="flow" style="columns: {columns}; gap: {look.gutter}pt">{flow}{keep}</div>']
        if self._side:
            width = self._side - 18
            makers = (self._passages.paragraph, self._passages.paragraph, lambda: self._exhibits.figure(width, 120))
            heads = (chance.sometimes(0.4, self._passages.heading(4)) for _ in range(chance.randint(0, 3)))
            notes = (
                f'<div style="padding-top: {chance.skewed(4, 150)}pt">{head}{chance.choice(makers)()}</div>'
                for head in heads
            )
            style = f"flex: 0 0 {width}pt; columns: 1; font-size: 0.82em; line-height: 1.25"
            boxes.append(f'<div class="flow plain" style="{style}">{"".join(notes)}</div>')
        return f'<div class="row" style="gap: 18pt">{"".join(boxes[:: -1 if self._is_side_first else 1])}</div>'

    def _slide(self) -> str:
        chance, look, passages, exhibits = self._chance, self._look, self._passages, self._exhibits
        height, half = look.height - 6.5 * look.size, look.width * 0.47

        def text() -> str:
            return (
                chance.sometimes(0.35, passages.heading(3))
                + chance.weighted({passages.items: 3, passages.paragraph: 1})()
            )

        def halves() -> str:
            other = chance.pick(text, lambda: exhibits.figure(half, height), lambda: exhibits.figure(half, height))
            return side_by_side([text(), other()][:: chance.pick(1, -1)], look.width * 0.06).replace("avoid", "auto", 1)

        body = chance.weighted({
            (lambda: "".join(text() for _ in range(chance.count(1, 3)))): 3, halves: 3,
            (lambda: chance.sometimes(0.4, passages.paragraph()) + self._cards() + self._cards()): 2.5,
            (lambda: exhibits.tables(look.width, height)): 4, (lambda: exhibits.figures(look.width, height)): 2,
        })()  # fmt: skip
        foot = passages.footnotes(chance.count(1, 2)).replace(">", ' style="font-size: 0.6em">', 1)
        return passages.heading(1) + self._row(body) + chance.sometimes(0.12, foot)

    def _cards(self) -> str:
        """A row of short headings, each over its own text."""
        chance, look, words = self._chance, self._look, self._words
        count, gap = chance.randint(2, max(min(int(look.width / look.size / 12), 5), 2)), chance.uniform(10, 36)
        width = (look.width + gap) / count - gap - 2.6 * look.size
        picture: Callable[[], str] = chance.pick(
            lambda: "",
            lambda: "",
            lambda: self._exhibits.logo(2.6 * look.size),
            lambda: self._exhibits.photo(width, min(width * 0.6, 110)),
        )
        text = chance.weighted({(lambda: f"<p>{words.sentence(6, 24)}</p>"): 4, (lambda: self._passages.items(2)): 1})
        cards = [f"{picture()}<h3>{words.phrase(1, 4)}</h3>{text()}" for _ in range(count)]
        align = chance.sometimes(
            0.3, "<style>@scope { h3, p { text-align: center !important } img { margin: auto } }</style>"
        )
        style = f"font-size: {chance.uniform(0.75, 1)}em; {chance.sometimes(0.5, frame(chance, look))}"
        return f'<div class="plain">{side_by_side(cards, gap, style)}{align}</div>'

    def _cards_page(self) -> str:
        chance, passages = self._chance, self._passages
        rows = (chance.sometimes(0.4, passages.heading(2) + passages.paragraph()) + self._cards() for _ in range(4))
        return passages.heading(1) + _whole("".join(rows))

    def _cover(self) -> str:
        chance, look, words = self._chance, self._look, self._words
        lines = [
            self._exhibits.logo(chance.uniform(25, 60)) * chance.maybe(0.5),
            f'<div style="height: {look.height * chance.uniform(0.03, 0.3)}pt"></div>',
            block("title", words.phrase(2, 11)),
            chance.sometimes(0.6, block("text", words.phrase(4, 14), "font-size: 1.25em; margin-bottom: 2em")),
            chance.sometimes(0.6, block("author", words.name())),
            chance.sometimes(0.6, block("date", words.date())),
            self._exhibits.photo(look.width, look.height * 0.3) * chance.maybe(0.4),
        ]
        align = chance.pick("left", "center", "center", "right")
        style = f"<style>@scope {{ p {{ text-align: {align} !important; text-indent: 0 }} }}</style>"
        return _whole("".join(lines) + style)

    def _contents(self) -> str:
        title = self._chance.pick(
            "Contents", "Table of Contents", "CONTENTS", "List of Tables", self._words.phrase(1, 2)
        )
        columns = min(self._look.columns, 2)
        entries = self._passages.contents(self._chance.randint(6, 42 * columns))
        return self._chance.sometimes(0.8, f"<h1>{title}</h1>") + self._row(entries, columns)

    def _references(self) -> str:
        title = self._chance.pick("References", "Bibliography", "Works Cited", "Further reading")
        entries = self._passages.references(self._chance.randint(5, 40))
        return self._row(self._chance.sometimes(0.55, f"<h2>{title}</h2>") + entries, self._look.columns)

    def _index(self) -> str:
        return self._chance.sometimes(0.4, "<h1>Index</h1>") + self._row(
            self._passages.index(190), self._chance.pick(2, 3)
        )

    def _invoice(self) -> str:
        """A page of a form, an invoice or a letter."""
        chance, passages, width = self._chance, self._passages, self._look.width - self._side
        parties = side_by_side([chance.pick(passages.lines, passages.fields)() for _ in "12"], 30)
        parts = [
            parties,
            self._exhibits.tables(width, self._look.height * 0.4),
            passages.fields(),
            passages.paragraph(),
        ]
        body = "".join(chance.sometimes(0.3, passages.heading(3)) + part for part in parts) + passages.lines()
        return chance.sometimes(0.6, self._letterhead()) + f"<h1>{self._words.phrase(1, 3)}</h1>" + self._row(body)

    def _letterhead(self) -> str:
        chance = self._chance
        style = f"display: flex; justify-content: {chance.pick('start', 'end', 'center')}; margin-bottom: 1.2em"
        return f'<div style="{style}">{self._exhibits.logo(chance.uniform(20, 55))}</div>'

    def _height(self, markup: str, width: float) -> float:
        """A rough guess, in points."""
        look = self._look
        pictures = re.findall(r'height(?:="|: )([\d.]+)pt', markup)
        ends = len(
            re.findall("<(?:p|li|br|figcaption|caption)[ >]|\n  ", re.sub("<style>.*?</style>", "", markup, flags=re.S))
        )
        characters = len(without_tags(re.sub("<svg.*?</svg>", "", markup)))
        lines = characters * look.size * look.body.width_em / width + 0.8 * ends + 2 * len(re.findall(r"<h\d", markup))
        rows = 1.5 * markup.count("<tr>")
        return (lines * look.leading + rows) * look.size + max(map(float, pictures), default=0)


def _whole(flow: str) -> str:
    """One column that takes all the width, and all the height that is left."""
    return f'<div class="row"><div class="flow" style="columns: 1">{flow}</div></div>'
