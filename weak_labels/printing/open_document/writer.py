"""Makes up a report for LibreOffice Writer, in the styles that its users choose from."""

from collections import Counter

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.open_document.document import BOLD, ITALIC, Document, of, paragraph
from pagefork.weak_labels.printing.open_document.tables import table_xml

_KEEP = 'fo:keep-with-next="always"'
_TAB = "<text:tab/>"


class TextDocument(Document):
    def __init__(self, chance: Chance) -> None:
        super().__init__(chance)
        self._paper = chance.weighted({(595, 842): 10, (612, 792): 10, (432, 648): 1, (842, 595): 1})
        self._margin = chance.pick(72, 57, chance.uniform(40, 95)) * min(self._paper[0] / 595, 1)
        self._columns = chance.weighted({1: 3, 2: self._paper[0] > 500})
        self._gutter, self._width = chance.uniform(14, 36), self._paper[0] - 2 * self._margin
        self._measure = (self._width + self._gutter) / self._columns - self._gutter
        self._size = chance.pick(10, 10.5, 11, 11, 12, 12) - 1.5 * (self._columns - 1)
        self._counts, self._sections = Counter[str](), list[int]()
        self._is_numbered, self._note_share = chance.maybe(0.45), chance.pick(0, 0, 0.15, 0.4)
        self._name_styles()

    def xml(self) -> str:
        chance = self.chance
        front = self._front() if chance.maybe(0.6) else ""
        kinds = {self._prose: 10, self._list: 3, self._table: chance.pick(1, 3, 6), self._figure: 2, self._quote: 0.6}
        kinds[self._code] = chance.pick(0, 0, 1.5)
        body = ""
        for index in range(chance.randint(4, 7) + 2 * (self._columns - 1)):
            body += self._heading(chance.pick(1, 2, 2, 3) if index else 1) + self._prose()
            body += "".join(chance.weighted(kinds)() for _ in range(chance.count(1, 5)))
        if chance.maybe(0.25):
            entries = (
                paragraph("Bibliography 1", self.spans(self.words.citation())) for _ in range(chance.count(3, 16))
            )
            body += self._heading(1) + "".join(entries)
        if self._columns > 1:
            columns = f'<style:columns fo:column-count="{self._columns}" fo:column-gap="{self._gutter:.0f}pt"/>'
            style = self.style("section", f"<style:section-properties>{columns}</style:section-properties>")
            body = f'<text:section text:name="columns" text:style-name="{style}">{body}</text:section>'
        sides = f'fo:margin-left="{self._margin:.0f}pt" fo:margin-right="{self._margin:.0f}pt"'
        edge, gap = chance.uniform(26, 44), chance.uniform(10, 26)
        layout = f"""<style:page-layout-properties fo:page-width="{self._paper[0]}pt" {sides}
fo:page-height="{self._paper[1]}pt" fo:margin-top="{edge}pt" fo:margin-bottom="{edge}pt">
<style:footnote-sep style:width="0.5pt"
style:rel-width="25%" style:color="#000000" style:line-style="solid" style:distance-before-sep="6pt"
style:distance-after-sep="4pt"/></style:page-layout-properties>
<style:header-style>{of(header_footer=f'fo:margin-bottom="{gap}pt"')}</style:header-style>
<style:footer-style>{of(header_footer=f'fo:margin-top="{gap}pt"')}</style:footer-style>"""
        return self.whole("text", layout, self._furniture(), front + body)

    def _name_style(self, name: str, scale: float, look: str, layout: str, face: str = "", tabs: str = "") -> None:
        self.named.append(
            f'<style:style style:name="{name}" style:family="paragraph"><style:paragraph-properties {layout}>'
            f"<style:tab-stops>{tabs}</style:tab-stops></style:paragraph-properties>"
            f"{of(text=f'{self.font(self._size * scale, face)} {look}')}</style:style>"
        )

    def _name_styles(self) -> None:
        chance, size, name = self.chance, self._size, self._name_style

        def space(above: float, below: float, align: str = "start") -> str:
            return (
                f'fo:margin-top="{above * size:.1f}pt" fo:margin-bottom="{below * size:.1f}pt" fo:text-align="{align}"'
            )

        def hanging(ems: float) -> str:
            return f'fo:margin-left="{ems * size:.1f}pt" fo:text-indent="{-ems * size:.1f}pt"'

        indent = chance.pick(0, 0, 0, chance.uniform(1, 3)) * size
        gap, align = 0 if indent and chance.maybe(0.6) else chance.uniform(0.45, 1.1), chance.pick("start", "justify")
        leading = f'fo:line-height="{chance.pick(100, 100, 108, 115, 115, 130, 150)}%" fo:orphans="2" fo:widows="2"'
        name("Text body", 1, "", f'{space(0, gap, align)} {leading} fo:text-indent="{indent:.1f}pt"')
        name("List Paragraph", 1, "", f"{space(0, chance.pick(0.1, 0.3, gap), align)} {leading}")
        name(
            "Quotations",
            0.95,
            chance.pick("", ITALIC),
            f'{space(0.5, 0.8, align)} fo:margin-left="28pt" fo:margin-right="28pt"',
        )
        shade = chance.sometimes(0.5, f'fo:background-color="{chance.tint(self.accent)}" fo:padding="3pt"')
        name("Preformatted Text", 0.85, "", f"{space(0.5, 0.8)} {shade}", self.mono_face)
        name("Footnote", chance.uniform(0.75, 0.9), "", hanging(chance.pick(0.8, 1.4)))
        name(
            "Bibliography 1",
            chance.pick(1, 0.9),
            "",
            f"{space(0, chance.uniform(0, 0.7))} {hanging(chance.uniform(1, 3))}",
        )
        caption = chance.pick(0.82, 0.9, 1), chance.pick("", BOLD, ITALIC, f'{ITALIC} fo:color="{self.accent}"')
        layout = space(0.5, 0.7, chance.pick("start", "center"))
        name("Caption", *caption, layout)
        name("Table Caption", *caption, f"{layout} {_KEEP}")
        colour, largest = chance.sometimes(0.55, f'fo:color="{self.accent}"'), chance.skewed(1.15, 1.8)
        for level, scale in enumerate((largest, largest**0.55, largest ** chance.pick(0, 0.2)), 1):
            look = chance.weighted({BOLD: 6, f"{BOLD} {ITALIC}": level - 1, ITALIC: level - 1, "": 3 * (scale > 1.2)})
            look += chance.sometimes(0.12, ' fo:text-transform="uppercase"')
            rule = chance.sometimes(0.2 / level, f'fo:border-bottom="1pt solid {self.accent}" fo:padding-bottom="2pt"')
            layout = space(
                chance.uniform(0.8, 1.8), chance.uniform(0.1, 0.8), "center" if chance.maybe(0.1) else "start"
            )
            name(f"Heading {level}", scale, f"{look} {colour}", f"{layout} {rule} {_KEEP}", self.display_face)
        align = chance.pick("start", "center")
        name(
            "Title",
            largest * chance.uniform(1.2, 1.7),
            f"{chance.pick('', BOLD)} {colour}",
            space(1, 1, align),
            self.display_face,
        )
        name("Author", chance.pick(1, 1.15), "", space(0, 0.4, align))
        name("Date", 1, chance.pick("", ITALIC), space(0, 1.5, align))
        right = f'<style:tab-stop style:position="{self._width:.0f}pt" style:type="right" %s/>'
        dots = chance.sometimes(0.8, 'style:leader-style="dotted" style:leader-text="."')
        name("Contents 1", 1, chance.pick("", BOLD), space(0, chance.uniform(0.1, 0.6)), tabs=right % dots)
        look = chance.pick("", "", ITALIC, 'fo:color="#777777"')
        for style, inner in (("Header", "bottom"), ("Footer", "top")):
            rule = chance.sometimes(0.25, f'fo:border-{inner}="0.5pt solid #888888" fo:padding-{inner}="3pt"')
            align = chance.pick("start", "center", "end")
            name(style, chance.uniform(0.75, 1), look, f"{space(0, 0, align)} {rule}", tabs=right % "")

    def _furniture(self) -> str:
        chance = self.chance
        number = chance.pick("%s", "%s", "%s", "Page %s", "Page %s of 24", "- %s -") % "<text:page-number/>"
        head, foot = (chance.sometimes(share, self.words.phrase(2, 5)) for share in (0.55, 0.35))
        if chance.maybe(0.25):
            head += _TAB * bool(head) + number
        elif chance.maybe(0.9):
            foot += _TAB * bool(foot) + number
        head, foot = paragraph("Header", head), paragraph("Footer", foot)
        return f"<style:header>{head}</style:header><style:footer>{foot}</style:footer>"

    def _front(self) -> str:
        chance, words = self.chance, self.words
        front = paragraph("Title", words.phrase(3, 12)) + chance.sometimes(0.7, paragraph("Author", words.name()))
        front += chance.sometimes(0.6, paragraph("Date", words.date()))
        entries = (f"{words.phrase(1, 6)}{_TAB}{2 * n + chance.randint(1, 2)}" for n in range(chance.count(5, 20)))
        return front + chance.sometimes(0.25, self._heading(1) + "".join(paragraph("Contents 1", e) for e in entries))

    def _heading(self, level: int) -> str:
        self._sections = [*[*self._sections, 1, 1][: level - 1], [*self._sections, 0, 0, 0][level - 1] + 1]
        number = ".".join(map(str, self._sections))
        text = f"{number} " * self._is_numbered + self.words.phrase(1, 7)
        return f'<text:h text:style-name="Heading {level}" text:outline-level="{level}">{text}</text:h>'

    def _prose(self) -> str:
        body = f"<text:note-body>{paragraph('Footnote', self.words.sentence(4, 40))}</text:note-body>"
        note = f'<text:note text:note-class="footnote"><text:note-citation/>{body}</text:note>'
        text = self.spans(self.words.inline(self.chance.count(1, 8)))
        return paragraph("Text body", text + self.chance.sometimes(self._note_share, note))

    def _quote(self) -> str:
        return paragraph("Quotations", self.spans(self.words.inline(self.chance.count(1, 3))))

    def _code(self) -> str:
        word, chance = self.words.word, self.chance
        indents = ["", *(chance.sometimes(0.6, '<text:s text:c="4"/>') for _ in range(chance.count(1, 9)))]
        lines = (f"{indent}{word()} = {word()}({chance.count(1, 99)})" for indent in indents)
        return "".join(paragraph("Preformatted Text", line) for line in lines)

    def _list(self) -> str:
        return self.items("List Paragraph", self._size, self.chance.pick(5, 9, 20, 45), self.chance.count(2, 8))

    def _caption(self, word: str, style: str) -> str:
        self._counts[word] += 1
        label = f"{word} {self._counts[word]}{self.chance.pick(':', '.')}"
        return self.chance.sometimes(0.7, paragraph(style, f"{label} {self.words.phrase(3, 16)}"))

    def _table(self) -> str:
        chance = self.chance
        width = self._measure * chance.pick(1, 1, chance.uniform(0.7, 1))
        place = f'style:width="{width:.0f}pt" table:align="{chance.pick("center", "left")}"'
        place += ' fo:margin-top="4pt" fo:margin-bottom="12pt"'
        table = table_xml(self, width, self._size * chance.pick(1, 0.9, 0.8), chance.count(6, 30), place)
        return self._caption("Table", "Table Caption") + table

    def _figure(self) -> str:
        width = self._measure * self.chance.uniform(0.45 if self._columns == 1 else 0.8, 0.98)
        height = min(width * self.chance.uniform(0.4, 0.75), self._paper[1] / 3)
        frame = f'<draw:frame text:anchor-type="as-char" svg:width="{width:.0f}pt" svg:height="{height:.0f}pt">'
        style = self.style(
            "paragraph", paragraph=f'fo:text-align="center" fo:margin-top="8pt" fo:margin-bottom="6pt" {_KEEP}'
        )
        return paragraph(style, f"{frame}{self.picture(width, height)}</draw:frame>") + self._caption(
            "Figure", "Caption"
        )
