"""Writes a table as HTML, and draws its rules, shading, padding and alignment."""

import re
from collections import defaultdict

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.look import Look
from pagefork.weak_labels.printing.markup import inline
from pagefork.weak_labels.typesetting.tables import Placed, Table
from pagefork.weak_labels.typesetting.text import plain

_SMALLEST_PT = 5.5
_WIDE_EM = 1.25  # Digits, capitals and bold type are this much wider than prose.


def table_html(table: Table, caption: str, chance: Chance, look: Look, width_pt: float) -> str:
    """`caption` is HTML. The type is made as small as the table needs to fit the width."""
    name = f"t{chance.getrandbits(32):x}"
    placed, columns = list(table.placed()), table.columns
    face, padding_em = chance.pick(*look.faces[:2]), chance.skewed(0.25, 1 if columns < 6 else 0.55)
    least_em = [characters * face.width_em * _WIDE_EM + 2 * padding_em for characters in _least(placed, columns)]
    narrowest_em = sum(least_em)
    size = min(look.size * chance.pick(1, chance.uniform(0.72, 1)), width_pt / narrowest_em)
    texts = defaultdict(list)
    for own in placed:
        if own.rows.start >= table.header_rows and len(own.columns) == 1 and (text := plain(own.cell.text)):
            texts[own.columns.start].append(text)
    rows = [""] * len(table.rows)
    for own in placed:
        rows[own.rows.start] += _cell(own, table.header_rows, columns)
    share = chance.pick(1, 1, chance.uniform(0.6, 1))
    width = "auto" if chance.maybe(0.2) else f"{max(share, min(1.4 * narrowest_em * size / width_pt, 1)):.0%}"
    is_even = width == "100%" and max(least_em) * size * columns < width_pt
    is_even = is_even and all(len(own.columns) == 1 for own in placed[:columns])
    has_stubs = width != "auto" and max(map(len, texts[0]), default=0) > 20
    layout = chance.weighted(
        {"": 1, "table-layout: fixed;": 0.7 * is_even, f"td.c0 {{ width: {chance.randint(22, 50)}% }}": has_stubs}
    )
    head = caption and f"<caption>{caption}</caption>"
    return f"""<style>#{name} {{ border-collapse: collapse; width: {width}; margin-inline: {chance.pick("auto", 0)};
  font: {max(size, _SMALLEST_PT)}pt/{chance.uniform(1.08, 1.4)} '{face.family}', 'DejaVu Sans';
  {"overflow-wrap: anywhere;" * (size < _SMALLEST_PT)} {layout}
  tr {{ break-inside: avoid }} caption {{ caption-side: {chance.pick("top", "top", "top", "bottom")};
    font-size: {look.size * chance.uniform(0.82, 1.05)}pt }}
  td, th {{ padding: {chance.skewed(0.04, 0.65)}em {padding_em}em; height: 1.3em; box-sizing: content-box }}
  .paragraph + .paragraph {{ margin-top: {chance.uniform(0.3, 1)}em }}
  .sign {{ float: left; white-space: pre }}
  .bullet {{ padding-left: 0.7em; text-indent: -0.7em }} .indent {{ padding-left: {chance.uniform(0.6, 1.8)}em }}
  .dots::before {{ content: '{chance.pick(". ", ".") * 150}' }}
  {_alignment(chance, texts, columns)} {_rules(chance, look)} }}</style>
<table id="{name}" role="table">{head}<tr>{"</tr><tr>".join(rows)}</tr></table>"""


def _least(placed: list[Placed], columns: int) -> list[float]:
    """For each column, the fewest characters in a line that hold its amounts, and its prose in not too many lines."""
    least = [2.0] * columns
    for cell, _, own in placed:
        text = plain(cell.text)
        longest = len(text) if _is_amount(text) else max(map(len, re.findall(r"[^\s\u3000-\u9fff]*", text)))
        for column in own:
            least[column] = max(least[column], max(longest, 1.7 * len(text) ** 0.5) / len(own))
    return least


def _cell(own: Placed, header_rows: int, columns: int) -> str:
    text, element = plain(own.cell.text), "th" if own.rows.start < header_rows else "td"
    classes = {
        f"c{own.columns.start}": True,
        "group" if len(own.columns) == columns else "span": len(own.columns) > 1,
        "last": own.rows.stop == header_rows,
        "amount": element == "td" and _is_amount(text),
        "sum": element == "td" and _is_amount(text) and "textbf" in own.cell.text[-1].commands,
    }
    names = " ".join(name for name, applies in classes.items() if applies)
    spans = f'rowspan="{len(own.rows)}" colspan="{len(own.columns)}"'
    content = inline(own.cell.text) if text else "&nbsp;"  # Chromium gives no tag to a cell with nothing in it.
    return f'<{element} class="{names}" {spans}>{content}</{element}>'


def _is_amount(text: str) -> bool:
    return 0 < len(text) < 18 and not re.search(r"[^\W\d]{2}", text)


def _alignment(chance: Chance, texts: dict[int, list[str]], columns: int) -> str:
    amounts, words = (
        chance.pick("right", "right", "right", "center", "center", "left"),
        chance.pick("left", "left", "center"),
    )
    heads = chance.pick("", "", "", "center", "center", "left")
    vertical = chance.pick("top", "top", "middle", "middle", "bottom" if amounts == "right" else "top")
    rules = [
        f"td {{ vertical-align: {vertical} }}",
        f"th {{ vertical-align: {chance.pick('top', 'middle', 'middle', 'bottom', 'bottom')} }}",
        f"th {{ font-weight: {chance.pick(700, 700, 700, 400)}; {chance.sometimes(0.07, 'font-style: italic')} }}",
        chance.sometimes(0.08, "th { text-transform: uppercase; font-size: 0.85em }"),
        chance.sometimes(0.15, "td.c0 { font-weight: bold }"),
        ".amount { white-space: nowrap }",
        # Amounts that end short of their cell's edge look as if they were aligned on the decimal point.
        chance.sometimes(0.25 * (amounts == "right" and columns < 7), "td.amount:not(.c0) { padding-right: 1.4em }"),
    ]
    for column in range(columns):
        own = texts[column]
        if own and sum(map(_is_amount, own)) > 0.7 * len(own):
            align = amounts if column else chance.pick("left", "center")
        elif max(map(len, own), default=0) > 40 or not column:
            align = chance.weighted({"left": 12, "justify": 0.6, words: 1.5})
        else:
            align = words
        head = heads if heads and (column or chance.maybe(0.5)) else align
        rules.append(f"td.c{column} {{ text-align: {align} }} th.c{column} {{ text-align: {head} }}")
    groups = chance.pick("left", "left", "center")
    return " ".join([*rules, f"tr > .span {{ text-align: center }} tr > .group {{ text-align: {groups} }}"])


def _rules(chance: Chance, look: Look) -> str:
    colour, tint = chance.pick("#000", "#000", look.accent, "#888", "#ccc"), chance.tint(look.accent)
    thin, thick = f"{chance.pick(0.5, 0.5, 1)}pt solid {colour}", f"{chance.pick(0.75, 1.5, 2.25)}pt solid {colour}"
    under = f".last, th.span {{ border-bottom: {chance.pick(thin, thick)} }}"
    ends = f"& {{ border-block: {thick} }}"
    stripes = f"tr:nth-child({chance.pick('even', 'odd')}) td {{ background: {tint} }}"
    rules = chance.weighted({
        f"td, th {{ border: {thin} }} {chance.sometimes(0.2, f'& {{ border: {thick} }} {under}')}": 34,
        f"td, th {{ border-bottom: {thin} }} {chance.sometimes(0.5, ends)} {chance.sometimes(0.5, under)}": 16,
        f"td {{ border-bottom: 0.5pt dotted {colour} }} {under}": 2,
        f"{ends} {under}": 14,
        under: 7,
        f"td, th {{ border-inline: {thin} }} {ends} {under}": 5,
        f"td + td, th + th {{ border-left: {thin} }} {under}": 1.5,
        f"td + td, th + th {{ border-left: {thin} }} {under} td {{ border-top: {thin} }}": 1.5,
        f"& {{ border: {thin} }} {under}": 3,
        f"td, th {{ border: {chance.skewed(0.7, 3)}pt solid #fff; background: {chance.tint(look.accent)} }}": 7,
        stripes: 5,
        "": 7,
    })  # fmt: skip
    header = chance.weighted({
        "": 10, f"background: {tint}": 4, f"background: {look.accent}; color: #fff": 5, f"color: {look.accent}": 1,
    })  # fmt: skip
    return f"""{rules} {chance.sometimes(0.12, stripes)} th {{ {header} }}
  {chance.sometimes(0.5, f"tr > .group {{ background: {tint} }}")}
  {chance.sometimes(0.07, f"td.c0 {{ background: {tint} }}")}
  {chance.sometimes(0.6, f".sum {{ border-top: {thin}; {chance.sometimes(0.4, 'border-bottom: 2.5pt double')} }}")}"""
