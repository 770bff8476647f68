"""Sets the formulas of labelled pages again, in other orders, fonts and sizes, as LaTeX papers to be labelled.

A real page has few displays, so its sheet is mostly blank, and a model that trains on it seldom has to tell a crop from
its neighbours. A page of these papers has about ten. In every third paper they are set as inline formulas are.
"""

import argparse
import re
from pathlib import Path
from random import Random

from pagefork import Dataset
from pagefork.formats.latex import INLINE_MATH

_FONTS = (
    "amssymb", "amssymb", "lmodern,amssymb", "mathptmx,amssymb", "mathpazo,amssymb", "newtxtext,newtxmath",
    "charter,amssymb", "fourier,amssymb", "kpfonts", "times,amssymb", "newpxtext,newpxmath", "cmbright,amssymb",
    "libertine,amssymb", "helvet,amssymb",
)  # fmt: skip
_PARAGRAPHS = 40
# In characters of LaTeX. A longer display would not fit in its column, and a shorter formula has no structure.
_LONGEST = {"onecolumn": 330, "twocolumn": 110, "inline": 80}
_SHORTEST = 12


def read_pieces(datasets: list[str], left_out: set[str]) -> tuple[list[str], list[str], list[str]]:
    """The distinct displays, inline formulas and words of the verified pages."""
    displays, inline, words = set[str](), set[str](), set[str]()
    for page in (page for dataset in datasets for page in Dataset(dataset).labels()):
        for block in page.blocks if not page.problems and page.name not in left_out else ():
            if block.category == "formula" and block.content:
                displays.add(block.content)
            elif block.category == "text" and block.content:
                inline.update(latex for latex in INLINE_MATH.findall(block.content) if len(latex) >= _SHORTEST)
                words.update(re.findall(r"(?<= )[a-z]+(?= )", INLINE_MATH.sub("", block.content)))
    return sorted(displays), sorted(inline), sorted(words)


def paper(number: int, displays: list[str], inline: list[str], words: list[str]) -> str:
    chance, is_dense = Random(number), number % 3 == 2
    columns = chance.choice(["onecolumn", "twocolumn"])
    short = [latex for latex in displays if len(latex) <= _LONGEST["inline"] and "\\\\" not in latex] + inline
    fitting = short if is_dense else [latex for latex in displays if len(latex) <= _LONGEST[columns]]

    def phrase() -> str:
        return " ".join(chance.choices(words, k=chance.randint(2, 4 if is_dense else 9)))

    def paragraph() -> str:
        prose = [f"{phrase()} ${chance.choice(short)}$" for _ in range(0 if is_dense else chance.randint(0, 3))]
        return f"The {' '.join([*prose, phrase()])}\n\\[ {chance.choice(fitting)} \\]\n"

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
    parser.add_argument("--papers", type=int, default=120, help="each has about four pages (default: %(default)s)")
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
        (args.output / f"recombined-{number}.tex").write_text(paper(number, *pieces))


if __name__ == "__main__":
    main()
