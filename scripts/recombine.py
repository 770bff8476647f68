"""Makes new formulas from those of labelled pages, and sets them in many fonts as LaTeX papers to be labelled.

A real page has few displays, so its sheet is mostly blank, and a model that trains on it seldom has to tell a crop from
its neighbours. A page of these papers has about ten. In every third paper they are set as inline formulas are.
A formula seldom comes twice, so a model cannot learn it by heart, and has to read it.
"""

import argparse
import re
from functools import cache
from pathlib import Path
from random import Random
from string import ascii_lowercase, ascii_uppercase, digits
from typing import NamedTuple

from pagefork import Dataset
from pagefork.formats.latex import INLINE_MATH

_FONTS = (
    "amssymb", "amssymb", "lmodern,amssymb", "mathptmx,amssymb", "mathpazo,amssymb", "newtxtext,newtxmath",
    "charter,amssymb", "fourier,amssymb", "kpfonts", "times,amssymb", "newpxtext,newpxmath", "cmbright,amssymb",
    "libertine,amssymb", "helvet,amssymb",
)  # fmt: skip
_GREEK = r"""\alpha \beta \gamma \delta \epsilon \varepsilon \zeta \eta \theta \kappa \lambda \mu \nu \xi \pi \rho
\sigma \tau \phi \varphi \chi \psi \omega \Gamma \Delta \Theta \Lambda \Pi \Sigma \Phi \Psi \Omega"""
_ALPHABETS = (list(ascii_lowercase), list(ascii_uppercase), list(digits), _GREEK.split())
# The first two choices match names, words and lengths, whose letters are no symbols.
_SYMBOL = re.compile(
    r"\\(?:begin|end|text[a-z]*|[mh]box|mathrm|operatorname\*?|[hv]space|color)\{[^{}]*\}(?:\{[lcr|]+\})?"
    r"|[\d.]+(?:pt|em|ex|mu|cm|mm)|\\[A-Za-z]+|\\.|\w"
)
_RENAMED = 0.4  # The share of a formula's symbols that become others.
# In these forms, ? stands for a term of a real formula and # for a term or another form.
_FORMS = (
    r"\frac{#}{#}", r"\frac{1}{#}", r"\frac{?}{2}#", r"\sqrt{#}", r"\left(#\right)^{2}", r"\left[#\right]", "#+#",
    "#-#", r"#\cdot ?", r"\left|#\right|", r"\sum_{i=1}^{n}#", r"\sum_{k=0}^{\infty}#", r"\prod_{j}#",
    r"\int_{a}^{b}#\,dx", r"\int #\,dt", r"\lim_{x\to\infty}#", r"\frac{\partial ?}{\partial t}", r"\frac{d}{dx}#",
    "e^{-?}", r"\overline{?}", r"\exp\left(#\right)", r"\sin(?)", r"\cos\theta ?", r"\ln #", r"\binom{n}{k}?",
    r"\langle ?,?\rangle", r"?+\cdots+?", r"\mathbf{v}_{?}", r"\hat{a}?", r"\dot{q}?", r"\vec{F}", r"\nabla\times ?",
    r"\|?\|", r"\operatorname{tr}(?)",
)  # fmt: skip
_ARRAYS = (
    r"?=\begin{pmatrix}?&0\\1&?\end{pmatrix}", r"?=\begin{bmatrix}a&?&0\\?&1&b\\0&c&?\end{bmatrix}",
    r"?=\begin{cases}#&\text{if }x>0\\?&\text{otherwise}\end{cases}", r"\begin{aligned}?&=#\\&=#\end{aligned}",
)  # fmt: skip
_RELATIONS = ("=", "=", "=", "=", r"\leq ", r"\approx ", r"\equiv ")
_NOT_A_TERM = re.compile(r"[=<>&^]$|^[-+_^]|[=<>&:]|\\\\|\\(in|[lg]eq|to|sim|approx|subset|subseteq|\w*arrow)\b")
_PARAGRAPHS = 40
# In characters of LaTeX. A longer display would not fit in its column, and a shorter formula has no structure.
_LONGEST = {"onecolumn": 260, "twocolumn": 120, "inline": 70, "term": 20}
_SHORTEST = 12


class Pieces(NamedTuple):
    """What the verified pages hold, each once."""

    formulas: list[str]
    displays: list[str]
    terms: list[str]
    words: list[str]


def read_pieces(datasets: list[str], left_out: set[str]) -> Pieces:
    displays, inline, words = set[str](), set[str](), set[str]()
    for page in (page for dataset in datasets for page in Dataset(dataset).labels()):
        for block in page.blocks if not page.problems and page.name not in left_out else ():
            if block.category == "formula" and block.content:
                displays.add(block.content)
            elif block.category == "text" and block.content:
                inline.update(INLINE_MATH.findall(block.content))
                words.update(re.findall(r"(?<= )[a-z]+(?= )", INLINE_MATH.sub("", block.content)))
    terms = (latex for latex in inline if len(latex) <= _LONGEST["term"] and not _NOT_A_TERM.search(latex))
    return Pieces(sorted(inline | displays), sorted(displays), sorted(terms), sorted(words))


def renamed(latex: str, chance: Random) -> str:
    """The formula with other letters and digits. A symbol becomes the same other one wherever it stands."""

    @cache
    def other(symbol: str) -> str:
        alphabet = next((each for each in _ALPHABETS if symbol in each), [symbol])
        return chance.choice(alphabet) if chance.random() < _RENAMED else symbol

    return _SYMBOL.sub(lambda symbol: other(symbol[0]), latex)


def filled(form: str, terms: list[str], chance: Random, depth: int = 3) -> str:
    def part(hole: re.Match[str]) -> str:
        is_nested = hole[0] == "#" and depth and chance.random() < 0.25 * depth
        return f" {filled(chance.choice(_FORMS), terms, chance, depth - 1) if is_nested else chance.choice(terms)} "

    return re.sub("[#?]", part, form)


def formula(pieces: Pieces, place: str, chance: Random) -> str:
    """A formula that suits its place, which is a line of prose or one kind of column. Half are real ones, renamed."""
    is_inline, lot = place == "inline", chance.random()
    for _ in range(100):
        if lot < 0.5:
            latex = chance.choice(pieces.formulas if is_inline else pieces.displays)
        else:
            form = chance.choice(_RELATIONS).join("?###"[: chance.randint(2, 4)])
            latex = filled(chance.choice(_ARRAYS) if lot > 0.9 and not is_inline else form, pieces.terms, chance)
        if _SHORTEST <= len(latex.replace(" ", "")) <= _LONGEST[place] and not (is_inline and "\\\\" in latex):
            break
    return renamed(latex, chance)


def paper(number: int, pieces: Pieces) -> str:
    chance, is_dense = Random(number), number % 3 == 2
    columns = chance.choice(["onecolumn", "twocolumn"])

    def phrase() -> str:
        return " ".join(chance.choices(pieces.words, k=chance.randint(2, 4 if is_dense else 9)))

    def paragraph() -> str:
        count = 0 if is_dense else chance.randint(0, 3)
        prose = [f"{phrase()} ${formula(pieces, 'inline', chance)}$" for _ in range(count)]
        sentence = " ".join([*prose, phrase()])
        return f"The {sentence}\n\\[ {formula(pieces, 'inline' if is_dense else columns, chance)} \\]\n"

    return "\n".join(
        [
            rf"\documentclass[{chance.choice([10, 11, 12])}pt,{columns}]{{article}}",
            rf"\usepackage[{chance.choice(['a4paper', 'letterpaper'])},margin={chance.randint(18, 30)}mm]{{geometry}}",
            rf"\usepackage{{amsmath,{chance.choice(_FONTS)},bm,mathrsfs}}",
            r"\begin{document}\sloppy",
            r"\everydisplay\expandafter{\the\everydisplay\textstyle}" * is_dense,
            *(paragraph() for _ in range(_PARAGRAPHS * (1 + is_dense))),
            r"\end{document}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", metavar="DATASET")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    parser.add_argument("--papers", type=int, default=60, help="each has about four pages (default: %(default)s)")
    parser.add_argument("--exclude-pages", type=Path, help="a file of pages to take nothing from, one name a line")
    args = parser.parse_args()
    left_out = args.exclude_pages.read_text().splitlines() if args.exclude_pages else []
    pieces = read_pieces(args.datasets, set(left_out))
    if not all(pieces):
        parser.error("these datasets have no verified page with displays, inline formulas and prose")
    if args.output.exists():
        parser.error(f"{args.output} exists; give a new folder")
    args.output.mkdir(parents=True)
    for number in range(args.papers):
        (args.output / f"recombined-{number}.tex").write_text(paper(number, pieces))


if __name__ == "__main__":
    main()
