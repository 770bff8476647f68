"""Loads styles, which are Jinja templates of LaTeX, and gives one all that it may use to arrange a document."""

import hashlib
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from pagefork.errors import PageforkError
from pagefork.weak_labels.typesetting.fonts import FACES, scripts_in
from pagefork.weak_labels.typesetting.invented import Inventor
from pagefork.weak_labels.typesetting.parts import Part
from pagefork.weak_labels.typesetting.pictures import Pictures
from pagefork.weak_labels.typesetting.tables import Look, tabulars
from pagefork.weak_labels.typesetting.text import Span, Text, TextWriter, plain

_FOLDER = Path(__file__).with_name("styles")
# Jinja's usual braces would clash with TeX's.
_JINJA = SandboxedEnvironment(
    "<%", "%>", "<<", ">>", "<#", "#>", "%%",
    loader=jinja2.FileSystemLoader([_FOLDER, _FOLDER / "shared"]),
    undefined=jinja2.StrictUndefined,
)  # fmt: skip


class Style(NamedTuple):
    name: str
    template: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.template.encode()).hexdigest()[:12]


BROWSER = Style("browser", "")  # Chromium prints this one, so it has no template.


class Typeset(NamedTuple):
    latex: str
    text: str  # All the words in that LaTeX, as plain text.


def load_styles(names: Sequence[str] | None) -> list[Style]:
    """Each name is one of our styles, or the path of a template. With none, it gives all of ours for TeX."""
    ours = {file.stem: file for file in sorted(_FOLDER.glob("*.tex"))}
    styles: dict[str, Style] = {}
    for name in names or ours:
        if name.lower() == BROWSER.name:
            if styles.setdefault(BROWSER.name, BROWSER) != BROWSER:
                raise PageforkError(f"two styles are named {BROWSER.name}; rename yours")
            continue
        file = ours.get(name.lower(), Path(name).expanduser())
        if not file.is_file():
            raise PageforkError(f"{name} is neither a file nor one of the styles {', '.join(ours)}, {BROWSER.name}")
        try:
            style = Style(re.sub(r"[^\w-]", "-", file.stem), file.read_text("utf-8-sig"))
            _JINJA.parse(style.template)
        except UnicodeDecodeError as error:
            raise PageforkError(f"{file} is not UTF-8 text") from error
        except jinja2.TemplateSyntaxError as error:
            raise PageforkError(f"line {error.lineno} of {file}: {error.message}") from error
        if styles.setdefault(style.name, style) != style:
            raise PageforkError(f"two styles are named {style.name}; rename {file}")
    return sorted(styles.values())


def set_in(style: Style, title: Text, parts: list[Part], pictures: Pictures, chance: random.Random) -> Typeset:
    texts = [text for part in parts for text in part.texts()]
    scripts = scripts_in([plain(title), *texts])
    prose = [text for part in parts if part.kind != "code" for text in part.texts()]
    writer, inventor = TextWriter(scripts), Inventor(chance, prose, scripts[0])
    words = dict(zip(("figure", "table", "contents"), map(writer.words, scripts[0].words.split()), strict=True))
    names: dict[str, Any] = {
        # The document. Only `line`, `paragraph`, `code` and `tabulars` make LaTeX of its text.
        "title": writer.line(title or (Span(inventor.phrase(4)),)),
        "parts": parts,
        "script": scripts[0],
        "scripts": scripts,
        "has_both_directions": writer.has_both_directions,
        "words": words,
        "line": writer.line,
        "paragraph": writer.paragraph,
        "code": lambda text: [writer.code(line) for line in text[0].text.split("\n")],
        "tabulars": lambda table, look, measure, lines: tabulars(table, look, writer, int(measure), int(lines)),
        "Look": Look,
        "faces": FACES,
        # Choices by seed.
        "pick": lambda *options: chance.choice(options),
        "between": chance.randint,
        "maybe": lambda share: chance.random() < share,
        "colour": inventor.colour,
        # What is made up.
        "phrase": lambda most_words: writer.words(inventor.phrase(most_words)),
        "sentence": lambda: writer.words(inventor.sentence()),
        "formula": inventor.formula,
        "figures": inventor.figures,
        "facts": inventor.facts,
        "picture": lambda: pictures.save(inventor.picture(480, chance.randint(200, 420))),
    }
    try:
        latex = _JINJA.from_string(style.template).render(names)
    except (jinja2.TemplateError, TypeError) as error:
        raise PageforkError(f"the style {style.name} fails: {error}") from error
    return Typeset(latex, "\n".join(writer.written))
