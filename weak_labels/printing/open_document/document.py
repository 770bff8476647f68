"""What a text document and a presentation share: styles, lists and pictures."""

import base64
import io
import re
from collections.abc import Iterator

import pymupdf

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.faces import MONO, SANS, SERIF
from pagefork.weak_labels.printing.invented.charts import Chart
from pagefork.weak_labels.printing.invented.words import Words
from pagefork.weak_labels.typesetting.fonts import LATIN
from pagefork.weak_labels.typesetting.invented import Inventor

_NAMESPACES = {
    **{name: name for name in ("office", "style", "text", "table", "presentation")},
    "draw": "drawing", "fo": "xsl-fo-compatible", "svg": "svg-compatible",
}  # fmt: skip
BOLD, ITALIC = 'fo:font-weight="bold"', 'fo:font-style="italic"'
_EMPHASES = {"<b>": BOLD, "<i>": ITALIC, "<sup>": 'style:text-position="super 60%"'}
_LINK = 'fo:color="#0563c1" style:text-underline-style="solid"'


class Document:
    """Lengths are in points."""

    def __init__(self, chance: Chance) -> None:
        self.chance, self.words = chance, Words(chance)
        serif, sans, mono = ([face.family for face in kind if not face.tex_files] for kind in (SERIF, SANS, MONO))
        self.body_face, self.mono_face = chance.choice(chance.pick(serif, sans)), chance.choice(mono)
        self.display_face = chance.pick(self.body_face, chance.choice(sans), chance.choice(serif + sans))
        self.accent = chance.colour()
        self.named: list[str] = []  # The styles whose names reach the PDF's tags.
        self._automatic: dict[str, str] = {}

    def whole(self, kind: str, layout: str, master: str, body: str) -> str:
        spaces = (
            f'xmlns:{own}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for own, name in _NAMESPACES.items()
        )
        styles = "".join(xml.replace("NAME", name, 1) for xml, name in self._automatic.items())
        return f"""<?xml version="1.0" encoding="UTF-8"?><office:document {" ".join(spaces)} office:version="1.3"
office:mimetype="application/vnd.oasis.opendocument.{kind}"><office:styles>{"".join(self.named)}</office:styles>
<office:automatic-styles><style:page-layout style:name="page">{layout}</style:page-layout>{styles}
</office:automatic-styles><office:master-styles><style:master-page style:name="Standard" style:page-layout-name="page">
{master}</style:master-page></office:master-styles><office:body><office:{kind}>{body}</office:{kind}></office:body>
</office:document>"""

    def style(self, family: str, inside: str = "", **properties: str) -> str:
        """The name of a style with these attributes for each kind of property, such as `text` or `table_cell`."""
        return self._name(
            f'<style:style style:name="NAME" style:family="{family}">{of(**properties)}{inside}</style:style>'
        )

    def font(self, size: float, face: str = "") -> str:
        sizes = f'fo:font-size="{size:.1f}pt" style:font-size-asian="{size:.1f}pt"'
        return f'fo:font-family="{face or self.body_face}" {sizes}'

    def spans(self, html: str) -> str:
        def opening(found: re.Match[str]) -> str:
            return f'<text:span text:style-name="{self.style("text", text=_EMPHASES.get(found[0], _LINK))}">'

        return re.sub(r"</\w+>", "</text:span>", re.sub(r"<\w[^>]*>", opening, html))

    def items(self, style: str, size: float, longest: int, count: int) -> str:
        """A list whose paragraphs have that style."""
        chance, levels = self.chance, ""
        hang, margin, is_numbered = size * chance.uniform(1.5, 2.4), size * chance.pick(0, 1, 1.6), chance.maybe(0.35)
        for level in (1, 2):
            digits, suffix = chance.choice(("111Aa", "aai")[level - 1]), chance.choice("..)")
            kind, mark = "number", f'style:num-format="{digits}" style:num-suffix="{suffix}"'
            if not is_numbered:
                kind, mark = "bullet", f'text:bullet-char="{chance.choice("••••–▪◦➢-")}"'
            levels += f"""<text:list-level-style-{kind} text:level="{level}" {mark}><style:list-level-properties
text:space-before="{margin + hang * (level - 1)}pt" text:min-label-width="{hang}pt"/>
<style:text-properties fo:font-size="100%"/></text:list-level-style-{kind}>"""

        def entries(count: int, may_nest: bool) -> Iterator[str]:
            for _ in range(count):
                text = self.words.sentence(3, longest) if longest > 9 else self.words.phrase(2, longest)
                inner = "".join(entries(chance.count(1, 3), False)) if may_nest and chance.maybe(0.25) else ""
                nested = inner and f"<text:list>{inner}</text:list>"
                yield f"<text:list-item>{paragraph(style, text)}{nested}</text:list-item>"

        name = self._name(f'<text:list-style style:name="NAME">{levels}</text:list-style>')
        return f'<text:list text:style-name="{name}">{"".join(entries(count, chance.maybe(0.4)))}</text:list>'

    def picture(self, width: float, height: float) -> str:
        """What a frame holds: a photograph, or a chart as a drawing or as pixels."""
        chance = self.chance
        if chance.maybe(0.35):
            Inventor(chance, [], LATIN).picture(int(width), int(height)).save(file := io.BytesIO(), "JPEG")
            data = file.getvalue()
        else:
            data = Chart(chance, self.words, width, height).svg().encode()
            if chance.maybe(0.4):
                data = pymupdf.open(stream=data, filetype="svg")[0].get_pixmap(dpi=130).tobytes()
        return f"<draw:image><office:binary-data>{base64.b64encode(data).decode()}</office:binary-data></draw:image>"

    def _name(self, xml: str) -> str:
        return self._automatic.setdefault(xml, f"S{len(self._automatic)}")


def of(**properties: str) -> str:
    return "".join(f"<style:{kind.replace('_', '-')}-properties {own}/>" for kind, own in properties.items())


def paragraph(style: str, inside: str) -> str:
    return f'<text:p text:style-name="{style}">{inside}</text:p>'
