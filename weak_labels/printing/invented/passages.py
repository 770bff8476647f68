"""Makes up headings, paragraphs and lists, and the many kinds of text that look like one of those and are not."""

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.invented.words import Words
from pagefork.weak_labels.printing.look import Look
from pagefork.weak_labels.printing.markers import draw_bullet, draw_numbering, numbered
from pagefork.weak_labels.printing.markup import block, item
from pagefork.weak_labels.printing.stylesheet import frame

_PLAIN = "text-indent: 0; text-align: start;"
_NUMBERINGS = {
    ("", "", "", ""): 10, ("{n}", "3.{n}", "3.2.{n}", ""): 3, ("{n}.", "2.{n}.", "2.1.{n}.", "{a})"): 3,
    ("Chapter {n}", "4.{n}", "", ""): 2, ("{I}.", "{A}.", "{n}.", "({a})"): 1.5, ("", "{n}.", "", ""): 1,
    ("PART {I}", "Article {n}", "§ {n}", ""): 1, ("Section {n}:", "", "Step {n}:", ""): 1, ("0{n}", "", "", ""): 0.5,
}  # fmt: skip


class Passages:
    def __init__(self, chance: Chance, look: Look, words: Words) -> None:
        self._chance, self._look, self._words = chance, look, words
        self._numbering = chance.weighted(_NUMBERINGS)
        self._after_number = chance.pick(" ", " ", '<span style="margin-right: 0.6em"> </span>')
        self._sentences = 2 if look.is_slides else chance.pick(3, 5, 7, 10)
        self._lead = chance.pick("<b>{}.</b> ", "<b>{}:</b> ", "<b>{}</b> – ", "<i>{}.</i> ", "<b><i>{}.</i></b> ")
        self._lead_share, self._frame = chance.pick(0, 0.03, 0.08, 0.4), frame(chance, look)
        self._note_mark = chance.weighted(
            {"<sup>{}</sup> ": 6, "<sup>{}</sup>": 1, "{} ": 2, "{}. ": 2, "[{}] ": 0.4, "* ": 0.5}
        )
        self._clause = chance.pick("{}.", "{}.", "({})", "4.{}", "2.{}.")
        self._next_note = chance.count(1, 150)

    def heading(self, level: int) -> str:
        chance, words = self._chance, self._words
        text = chance.weighted({
            words.phrase(1, 6): 14, words.phrase(6, 16): 3, f"{words.sentence(3, 11)[:-1]}?": 1.3,
            f"{words.phrase(1, 4)}:": 0.5 * level, f"{words.phrase(1, 3)}: {words.phrase(2, 7)}": 1.5,
        })  # fmt: skip
        number = numbered(self._numbering[level - 1], chance.count(1, 9))
        joint = "<br>" if (level == 1 or " " in number) and chance.maybe(0.4) else self._after_number
        return f"<h{level}>{number and number + joint}{text}</h{level}>"

    def paragraph(self) -> str:
        chance = self._chance
        lead = chance.sometimes(self._lead_share, self._lead.format(self._words.phrase(1, 5)))
        return f"<p>{lead}{self._words.inline(chance.randint(1, self._sentences))}</p>"

    def continuation(self) -> str:
        """The end of a paragraph that began on the page before."""
        text = f"{self._words.sentence(2, 30).lower()} {self._words.inline(self._chance.randint(0, 4))}"
        return f'<p style="text-indent: 0">{text}</p>'

    def items(self, depth: int = 0) -> str:
        chance, words = self._chance, self._words
        is_numbered = chance.maybe(0.2 if self._look.is_slides else 0.42)
        marker = draw_numbering(chance) if is_numbered else draw_bullet(chance)
        longest, end = chance.pick(4, 8, 14, 25, 40), chance.pick("", "", ".", ".", ";", "?")
        has_leads, more_share, nested_share = (
            chance.maybe(0.2),
            chance.pick(0, 0, 0.5),
            chance.pick(0, 0, 0.4) * (depth < 2),
        )
        first, items = chance.weighted({1: 5, chance.count(2, 20): 1}), []
        for number in range(first, first + chance.count(2, 4 if depth else 9)):
            text = self._lead.format(words.phrase(1, 4)) * has_leads + words.sentence(longest // 3 + 1, longest)[:-1]
            text += f". {words.inline(chance.count(1, 3))}" if chance.maybe(more_share) else end
            items.append(item(marker(number), text + (self.items(depth + 1) if chance.maybe(nested_share) else "")))
        opening = chance.sometimes(0.5 * (not depth), f"<p>{words.sentence(3, 22)[:-1]}:</p>")
        return f'{opening}<ul style="--marker: {0.55 * len(marker(first + 7)) + 0.3}em">{"".join(items)}</ul>'

    def clauses(self) -> str:
        """The numbered paragraphs of a law, a contract or an official report."""
        chance, first = self._chance, self._chance.count(1, 90)
        texts = (self._words.inline(chance.count(1, 4)) + chance.sometimes(0.2, self.items(1)) for _ in "123")
        items = "".join(item(self._clause.format(number), text) for number, text in enumerate(texts, first))
        return f'<ul class="clauses">{items}</ul>'

    def look_alike(self) -> str:
        """Text that stands out as a heading does."""
        chance, words, look = self._chance, self._words, self._look
        emphasis = chance.pick("font-weight: bold", "font-style: italic", f"font-weight: bold; color: {look.accent}")
        pulled = (
            f"font: {chance.pick('', 'italic', 'bold')} {chance.uniform(1.15, 1.7)}em/1.25 '{look.display.family}';"
            f"color: {look.accent}; text-indent: 0; text-align: {chance.pick('start', 'center')}; margin-block: 0.8em;"
        )
        credit = block("text", f"— {words.name()}, {words.phrase(1, 4)}", "text-align: right; margin-bottom: 1em")
        return chance.pick(
            block("text", words.sentence(6, 30), emphasis),
            block("text", words.sentence(3, 9)),
            block("text", f"“{words.sentence(10, 28)}”", pulled) + chance.sometimes(0.4, credit),
            block("text", words.sentence(16, 40), pulled),
            block("text", f"{chance.pick('By ', '')}{words.name()}, {words.date()}", f"{_PLAIN} margin-block: 0.7em"),
            block("text", f'<span class="link">{words.url()}</span>', _PLAIN),
            block("text", words.sentence(14, 40).upper()),
        )

    def lines(self) -> str:
        """An address, a signature or a verse."""
        chance, words = self._chance, self._words
        street = f"{chance.count(1, 999)} {words.name()}"
        phone = f"Tel: +{chance.randint(1, 99)} {chance.randint(100, 999)} {chance.randint(1000, 9999)}"
        lines = chance.pick(
            [chance.pick("{}", "<b>{}</b>").format(words.name()), street, words.phrase(1, 2), phone, words.url()],
            [words.name(), words.phrase(2, 5), words.date()],
            [words.sentence(4, 8)[:-1] + chance.pick(",", "", ";") for _ in range(chance.randint(3, 8))],
        )
        place = chance.pick("", "", "margin-left: 3em", "text-align: right", "text-align: center")
        return block("text", "<br>".join(lines), f"{_PLAIN} margin-block: 1em; {place}")

    def fields(self) -> str:
        """Lines of a label and a value, or of a label and a blank."""
        chance, words = self._chance, self._words
        form, has_blanks = chance.pick("<b>{}:</b> {}", "{}: {}"), chance.maybe(0.3)
        style = f"{_PLAIN} margin-bottom: {chance.uniform(0, 0.6) + 0.4 * has_blanks}em"
        values = (
            "_" * chance.randint(8, 26) if has_blanks else chance.pick(words.date(), words.name(), words.phrase(1, 9))
            for _ in range(chance.randint(2, 7))
        )
        lines = (block("text", form.format(words.phrase(1, 3), value), style) for value in values)
        return f'<div style="margin-block: 0.8em">{"".join(lines)}</div>'

    def quotation(self) -> str:
        return f"<blockquote><p>{self._words.inline(self._chance.count(1, 4))}</p></blockquote>"

    def box(self) -> str:
        chance = self._chance
        inside = chance.sometimes(0.65, self.heading(chance.pick(3, 4)).replace(">", ' style="margin-top: 0">', 1))
        inside += "".join(chance.pick(self.paragraph, self.paragraph, self.items)() for _ in range(chance.count(1, 2)))
        return f'<div style="{self._frame} margin-block: 1em; font-size: {chance.pick(1, 0.9)}em">{inside}</div>'

    def code(self) -> str:
        chance, word = self._chance, self._words.word
        forms = (
            "{} = {}({})",
            "if ({}.{} &gt; {}) {{",
            "$ {} --{} {}",
            "# {} {} {}",
            '"{}": "{}_{}",',
            "}}",
            "{}.{}({});",
        )
        lines = (
            "  " * chance.pick(0, 0, 1, 2) + chance.choice(forms).format(word(), word(), word())
            for _ in range(chance.count(2, 14))
        )
        return "<pre><code>{}</code></pre>".format("\n".join(lines))

    def references(self, count: int) -> str:
        form = self._chance.pick("", "", "", "[{}] ", "{}. ")
        return "".join(block("reference", form.format(n + 1) + self._words.citation()) for n in range(count))

    def footnotes(self, count: int) -> str:
        chance, words = self._chance, self._words
        self._next_note += count
        texts = (
            chance.pick(words.citation(), words.inline(chance.count(1, 3)), words.sentence(3, 14), words.url(), "Ibid.")
            for _ in range(count)
        )
        notes = (block("footnote", self._note_mark.format(n) + text) for n, text in enumerate(texts, self._next_note))
        return f'<div class="notes">{"".join(notes)}</div>'

    def contents(self, count: int) -> str:
        chance, words = self._chance, self._words
        dots, page = chance.pick(".", ".", ". ", "", ""), chance.count(1, 40)
        has_numbers, is_inline, nested_share = chance.maybe(0.55), chance.maybe(0.12), chance.pick(0, 0.6, 0.75)
        top = chance.pick("", "font-weight: bold", "font-weight: bold; margin-top: 0.9em", "text-transform: uppercase")
        label, gap, indent = (
            chance.pick("{}", "{}.", "Chapter {}", "Table {}."),
            chance.uniform(0, 0.8),
            chance.pick(0, 1, 2),
        )
        chapter, section, entries = 0, 0, list[str]()
        for _ in range(count):
            is_nested = bool(entries) and chance.maybe(nested_share)
            chapter, section = (chapter, section + 1) if is_nested else (chapter + 1, 0)
            number = f"{chapter}.{section}" if is_nested else label.format(chapter)
            page += chance.count(1, 12) - 1
            filler = f'<span class="dots">{dots * 260}</span>' * (not is_inline)
            style = f"padding: 0 0 0 {indent * is_nested}em; margin-block: {gap}em; {top * (not is_nested)}"
            title = f"{number * has_numbers} {words.phrase(1, chance.pick(5, 7, 13))}"
            entries.append(f'<li class="entry" style="{style}"><span>{title} </span>{filler}<span> {page}</span></li>')
        return f"<ul>{''.join(entries)}</ul>"

    def index(self, count: int) -> str:
        chance = self._chance
        entries = (
            f'<li class="term" style="padding-left: {chance.pick(1, 1, 2)}em">{term}, '
            f"{', '.join(str(chance.randint(1, 400)) for _ in range(chance.count(1, 5)))}</li>"
            for term in sorted(self._words.phrase(1, 3).lower() for _ in range(count))
        )
        return f'<ul style="padding: 0">{"".join(entries)}</ul>'
