"""Draws the CSS of a document's paragraphs, headings, lists, captions and notes."""

from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.look import Look

_FIXED = """
* { box-sizing: border-box; print-color-adjust: exact }
body, p, ul, figure, blockquote, pre { margin: 0; padding: 0 }
sup, sub { line-height: 0; font-size: 0.68em }
ul { list-style: none } li * { text-indent: 0 } li > p { display: inline } li > p + p { display: block }
img, svg { display: block; max-width: 100% } figure { break-inside: avoid } figure > * { margin-inline: auto }
.plain, .plain p { text-indent: 0; text-align: start }
.entry { display: flex; align-items: last baseline; gap: 0.3em; text-align: start; text-indent: 0 }
.dots { flex: 1; min-width: 1em; height: 1lh; overflow: hidden; word-break: break-all; contain: inline-size }
"""


def stylesheet(chance: Chance, look: Look) -> str:
    top, right, bottom, left = look.margins
    return f"""{_FIXED}
@page {{ size: {look.paper[0]}pt {look.paper[1]}pt; margin: {top}pt {right}pt {bottom}pt {left}pt;
  background: {_backdrop(chance, look)} }}
body {{ font: {look.size}pt/{look.leading} '{look.body.family}', 'DejaVu Sans'; color: {look.ink};
  overflow-wrap: break-word; font-variant-ligatures: {chance.pick("none", "none", "normal")} }}
tt, pre, code {{ font-family: '{look.mono.family}', monospace }}
.link {{ color: {chance.pick("#0563c1", "#00e", look.accent, "inherit")};
  {chance.sometimes(0.6, "text-decoration: underline")} }}
{_prose(chance, look)} {_headings(chance, look)} {_captions(chance, look)} {_notes(chance, look)}"""


def frame(chance: Chance, look: Look) -> str:
    """The declarations of a box that sets text apart."""
    rule = f"{chance.skewed(0.5, 2.5):.1f}pt solid {chance.pick(look.accent, look.ink, '#aaa')}"
    tint = f"background: {chance.tint(look.accent)}"
    edges = chance.pick(
        tint, tint, f"border: {rule}", f"{tint}; border: {rule}", f"border-block: {rule}",
        f"border-left: 4pt solid {look.accent}; {chance.sometimes(0.6, tint)}",
        f"background: {look.accent}; color: #fff; --heading: #fff",
    )  # fmt: skip
    return f"{edges}; padding: {chance.uniform(0.3, 1.3):.2f}em; {chance.sometimes(0.2, 'border-radius: 0.6em;')}"


def _backdrop(chance: Chance, look: Look) -> str:
    """The page's colour, and perhaps a strip of another along one edge."""
    if not chance.maybe(0.45 if look.is_slides else 0.1):
        return look.background
    colour, depth = chance.pick(look.accent, look.accent, look.tint), chance.uniform(3, 16)
    place = chance.pick(*(f"{edge} / {depth}pt 100%" for edge in ("left", "right")), f"top / 100% {depth / 2}pt")
    return f"linear-gradient({colour}, {colour}) {place} no-repeat {look.background}"


def _prose(chance: Chance, look: Look) -> str:
    has_indents = not look.is_slides and chance.maybe(0.33)
    gap = 0 if has_indents and chance.maybe(0.75) else chance.uniform(0.35, 1.1) * look.leading
    indent = chance.uniform(0.9, 3.4 if look.columns == 1 else 1.8) * has_indents
    align = "justify" if chance.maybe(0.08 if look.is_slides else 0.45) else "start"
    hang = chance.uniform(1.1, 2.6)
    hanging = f"padding-inline-start: max({hang}em, var(--marker)); text-indent: min(-{hang}em, -1 * var(--marker))"
    return f"""
p, li {{ text-align: {align}; orphans: {chance.pick(1, 2)}; widows: {chance.pick(1, 2)} }}
p {{ margin-bottom: {gap}em; text-indent: {indent}em }}
{chance.sometimes(0.6, ":is(h1, h2, h3, h4) + p { text-indent: 0 }")}
ul {{ --marker: 0em; margin: {chance.pick(0, gap, 0.4)}em 0 {max(gap, chance.uniform(0, 0.8))}em;
  padding-inline-start: {chance.pick(0, chance.uniform(0, 3 / look.columns))}em }}
li {{ margin-block: {chance.pick(0, gap, chance.uniform(0.1, 0.7))}em; {chance.sometimes(0.9, hanging)} }}
li ul {{ margin-block: 0.1em; {chance.sometimes(0.8 * look.is_slides, "font-size: 0.85em")} }}
.marker {{ display: inline-block; min-width: max({hang}em, var(--marker)); white-space: pre;
  {chance.sometimes(0.25, f"color: var(--heading, {look.accent});")} {chance.sometimes(0.1, "font-weight: bold")} }}
blockquote {{ margin: 0.8em {chance.pick(0, 2)}em 0.8em {chance.uniform(1, 4 / look.columns)}em;
  font-size: {chance.pick(1, 0.92, 0.85)}em; {chance.sometimes(0.4, "font-style: italic;")}
  {chance.sometimes(0.2, f"border-left: 2pt solid {look.accent}; padding-left: 1em")} }}
blockquote p {{ text-indent: 0 }}
pre {{ font-size: {chance.uniform(0.75, 0.95)}em; line-height: 1.25; margin-block: 0.8em; white-space: pre-wrap;
  {frame(chance, look) if chance.maybe(0.6) else "padding-left: 2em"} }}"""


def _headings(chance: Chance, look: Look) -> str:
    largest = chance.skewed(1.25, 2.2) if look.is_slides else chance.pick(1, *(chance.skewed(1.1, 2.6) for _ in "123"))
    is_coloured, is_light = chance.maybe(0.7), chance.maybe(0.25)
    rules = []
    for level, scale in enumerate((largest, largest**0.55, largest ** chance.pick(0, 0.25), 1), 1):
        # A heading that is hardly larger than the text needs something else to show what it is.
        marks: dict[str, float] = {
            "font-weight: bold": 12,
            "font-style: italic": 1 + level,
            "text-transform: uppercase": 2,
        }
        marks |= {"font-variant: small-caps": 0.5, "text-decoration: underline": 1}
        light = f"font-weight: {chance.pick(300, 400, 400, 500)}"
        declarations = [light if is_light and scale > 1.2 else chance.weighted(marks)]
        declarations += [chance.weighted(marks)] * chance.maybe(0.35)
        declarations += [f"color: var(--heading, {look.accent})"] * (is_coloured and chance.maybe(0.85))
        declarations += ["text-align: center"] * chance.maybe(0.3 / level**1.3)
        declarations += [f"letter-spacing: {chance.uniform(0.02, 0.09)}em"] * chance.maybe(0.07)
        rule = f"{chance.skewed(0.5, 2.5)}pt solid {chance.pick(look.accent, '#999')}"
        declarations += [chance.pick(
            f"border-bottom: {rule}; padding-bottom: 0.15em", f"border-bottom: {rule}",
            f"border-top: {rule}; padding-top: 0.3em", f"background: {look.tint}; padding: 0.2em 0.4em",
            f"background: {look.accent}; color: #fff; padding: 0.25em 0.5em",
            f"border-left: 0.3em solid {look.accent}; padding-left: 0.5em",
        )] * chance.maybe(0.3 / level)  # fmt: skip
        after = chance.pick(0, chance.uniform(0.1, 0.6), chance.uniform(0.3, 1.3)) + 0.5 * (level == 1)
        rules.append(f"""h{level} {{ font: {scale}em/{chance.uniform(1.05, 1.35)} '{look.display.family}', sans-serif;
  margin: {chance.uniform(0.7, 2) / scale**0.5}em 0 {after / scale}em; break-after: avoid; break-inside: avoid;
  {"; ".join(declarations)} }}""")
    return "\n".join(rules)


def _captions(chance: Chance, look: Look) -> str:
    gap = chance.uniform(0.5, 1.6)
    return f"""
figure, .table {{ margin-block: {gap}em }}
figcaption, caption {{ font: {chance.pick(1, 1, 0.9, 0.85, 0.78, 1.08)}em/1.22 '{chance.pick(*look.faces[:2]).family}';
  text-align: {chance.pick("start", "start", "center")}; padding-block: {chance.uniform(0.2, 0.9)}em;
  {chance.pick("", "", "font-weight: bold", "font-weight: bold", "font-style: italic")};
  {chance.sometimes(0.3, f"color: {look.accent}")} }}
figure:has(+ .source) {{ margin-bottom: 0 }}
figure ~ .source:not(:has(+ .source)) {{ margin-bottom: {gap}em }}
.source {{ font-size: {chance.uniform(0.7, 0.95)}em; line-height: 1.2; margin: {chance.uniform(0.2, 0.7)}em 0 0;
  text-indent: 0; text-align: start; {chance.sometimes(0.3, "font-style: italic")} }}"""


def _notes(chance: Chance, look: Look) -> str:
    hang = chance.uniform(1, 3.5)
    indent = chance.pick(
        "text-indent: 0", "text-indent: 0", "text-indent: 1.5em", "padding-left: 2em; text-indent: -2em"
    )
    rule = f"content: ''; display: block; width: {chance.pick('144pt', '72pt', '30%', '100%')}; margin-bottom: 0.4em"
    return f"""
.notes {{ padding-top: {chance.uniform(0.6, 1.6)}em }}
{chance.sometimes(0.7, f".notes::before {{ {rule}; border-top: 0.5pt solid }}")}
.footnote {{ font-size: {chance.uniform(0.68, 0.92)}em; line-height: {chance.uniform(1.15, 1.35)}; {indent};
  margin: 0 0 {chance.pick(0, 0, 0.3, 0.6)}em }}
.reference {{ font-size: {chance.pick(1, 1, 0.9, 0.8)}em; padding-left: {hang}em; text-indent: -{hang}em;
  margin-bottom: {chance.pick(0, 0.3, 0.6, 1)}em }}
.title {{ font: {chance.pick("bold", "bold", "normal", 300)} {chance.uniform(1.6, 3.4 - look.is_slides)}em/1.15
  '{look.display.family}'; color: {look.accent}; text-indent: 0; text-align: inherit; margin-bottom: 0.5em;
  {chance.sometimes(0.2, "text-transform: uppercase")} }}"""
