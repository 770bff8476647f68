"""Writes LaTeX papers of nonsense, dense with displays and with tables as scientists set them.

Real papers have too few of either to teach the layout model. Run it as `invent_papers.py FOLDER COUNT`.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from random import Random

_WORDS = """the of and to in a is that for we with as on by this are be an from model data method results which can
using each set number value function training error rate between performance where system given shown two first our
then all also when not has more both these have other case time order large small under approach analysis average
baseline distribution parameters probability temperature representation experimental significantly respectively
accuracy precision sample energy network layer signal control measure estimate observed proposed standard""".split()  # noqa: SIM905
_FONTS = (
    "", "", "lmodern", "mathptmx", "mathpazo", "newtxtext,newtxmath", "charter", "fourier", "kpfonts", "libertine",
    "helvet", "bookman", "times", "newpxtext,newpxmath", "cmbright", "utopia",
)  # fmt: skip
_LETTERS = [*"abcdfgijkmnpqrstuvxyzABCEFHLMNPRSTVX", *r"\alpha \beta \theta \lambda \mu \sigma \phi \Omega".split()]  # noqa: SIM905
_RELATIONS = ("=", "=", "=", "=", r"\leq", r"\approx", r"\in", r"\to", r"\equiv", ">")
_HEADINGS = ("section", "subsection", "section*", "paragraph")


class Inventor(Random):
    def maybe(self, share: float, text: str, otherwise: str = "") -> str:
        return text if self.random() < share else otherwise

    def words(self, least: int, most: int) -> str:
        return " ".join(self.choices(_WORDS, k=self.randint(least, most)))

    def name(self, most: int = 2) -> str:
        acronym = "".join(self.choices("ABCDEGLMNPRSTV", k=self.randint(2, 5))) + self.maybe(
            0.3, f"-{self.randint(1, 99)}"
        )
        return self.maybe(0.35, acronym, self.words(1, most).capitalize())

    def term(self, depth: int) -> str:
        letter = self.choice(_LETTERS)
        if depth <= 0 or self.random() < 0.35:
            script = self.choice(
                ["", "", f"_{{{self.choice('ijknt012')}}}", "^{2}", "_{i}^{(k)}", r"_{\mathrm{max}}", "(x)"]
            )
            return self.maybe(0.15, str(self.randint(1, 120)), letter + script)
        a, b = self.sum(depth - 1), self.sum(depth - 1)
        return self.choice(
            [
                rf"\frac{{{a}}}{{{b}}}",
                rf"\frac{{{a}}}{{{b}}}",
                rf"\frac{{1}}{{{letter}}}",
                rf"\sqrt{{{a}}}",
                rf"\left({a}\right)",
                rf"\sum_{{i=1}}^{{n}} {a}",
                rf"\int_{{0}}^{{\infty}} {a}\,dx",
                rf"\lim_{{n\to\infty}} {a}",
                rf"\log({a})",
                rf"\left[{a}\right]^{{2}}",
                rf"e^{{-{self.term(0)}}}",
                rf"\|{a}\|",
                rf"\text{{{self.words(1, 2)}}}",
                f"{letter}({a}, {b})",
            ]
        )

    def sum(self, depth: int) -> str:
        signs = self.choices(["+", "-", " ", r"\cdot "], k=self.choice([0, 0, 1, 1, 2]))
        return self.term(depth) + "".join(f" {sign} {self.term(depth - 1)}" for sign in signs)

    def display(self) -> str:
        def equation(mark: str = "") -> str:
            left, relation = self.sum(self.randint(0, 1)), self.choice(_RELATIONS)
            return f"{left} {mark}{relation} {self.sum(self.choice([0, 1, 1, 2, 2]))}"

        def rows(row: Callable[[], str]) -> str:
            return r" \\ ".join(row() for _ in range(self.randint(2, 4)))

        width, matrix, star = self.randint(1, 4), self.choice(["pmatrix", "bmatrix", "vmatrix"]), self.maybe(0.55, "*")
        grid = rows(lambda: " & ".join(self.term(0) for _ in range(width)))
        cases = rows(lambda: rf"{self.sum(0)} & \text{{{self.words(1, 2)} }} {self.term(0)} > 0")
        (body,) = self.choices(
            [
                equation(),
                self.sum(2),
                rf"{equation()} \quad \text{{{self.words(1, 3)}}} \quad {self.term(0)} > 0",
                rf"{self.term(0)} = \begin{{{matrix}}} {grid} \end{{{matrix}}}",
                rf"{self.term(0)} = \begin{{cases}} {cases} \end{{cases}}",
                rf"\begin{{aligned}} {rows(lambda: equation('&'))} \end{{aligned}}",
                rf"\text{{{self.name()}}} = \frac{{\text{{{self.words(1, 3)}}}}}{{\text{{{self.words(1, 4)}}}}}",
            ],
            [10, 2, 1, 1.5, 1, 2, 1],
        )
        return f"\n\\begin{{equation{star}}} {body}{self.choice(['', '', ',', '.'])} \\end{{equation{star}}}\n"

    def sentence(self, mathematics: float) -> str:
        inline = f" ${self.sum(self.choice([0, 0, 1]))}{self.maybe(0.5, ' = ' + self.sum(self.choice([0, 1, 1, 2])))}$ "
        return f"{self.words(2, 9).capitalize()}{self.maybe(mathematics, inline, ' ')}{self.words(1, 9)}. "

    def column(self) -> Callable[[], str]:
        """A maker of cells of one kind."""
        digits, scale = self.randint(0, 3), self.choice([1, 1, 100, 100, 5000])

        def number() -> str:
            return f"{self.random() ** 1.5 * scale:.{digits + (scale == 1)}f}"

        makers: list[Callable[[], str]] = [
            number,
            lambda: rf"{number()} $\pm$ {number()}",
            lambda: f"{number()} ({number()})",
            lambda: rf"{number()}\%",
            lambda: rf"${number()}_{{\pm {self.random():.2f}}}$",
            lambda: f"${self.maybe(0.4, '-')}{number()}$",
            lambda: self.maybe(0.6, r"\checkmark", self.choice(["", r"$\times$"])),
            lambda: f"{number()} / {number()}",
            lambda: rf"${self.uniform(1, 9):.1f} \times 10^{{-{self.randint(1, 9)}}}$",
            lambda: f"${self.sum(1)}$",
            self.name,
            lambda: self.words(1, 4),
            lambda: f"{self.randint(1, 900)}{self.choice(['M', 'K', ' ms'])}",
        ]
        return self.choices(makers, [12, 2, 1, 1, 1, 2, 1, 0.5, 1, 1, 2, 1, 1])[0]

    def tabular(self, most: int) -> str:
        stubs, size = self.choice([1, 1, 2, 2]), self.choice([1, 1, 2, 2, 3, 4])
        groups, rules = (
            self.randint(1, max(most // size, 1)),
            self.choice(["book", "book", "book", "lines", "grid", "bars"]),
        )
        count, makers = stubs + groups * size, [self.column()] * groups * size
        makers = makers if self.random() < 0.5 else [self.column() for _ in makers]
        bar, each = ("|" if rules == kind or rules == "grid" else "" for kind in ("bars", "grid"))
        align, has_prose = self.choice("ccccrl"), count < 5 and self.random() < 0.3
        if has_prose:
            makers[-1] = lambda: self.words(2, 16).capitalize()
        kinds = bar.join([each.join(self.choices("llc", k=stubs)), *[each.join(align * size)] * groups])
        kinds = each + (kinds[:-1] + r"p{0.4\linewidth}" if has_prose else kinds) + each
        top, middle, bottom = (r"\toprule", r"\midrule", r"\bottomrule") if rules == "book" else [r"\hline"] * 3
        bold = self.maybe(0.5, r"\textbf")

        def heading() -> str:
            lines = rf"\shortstack{{{self.name(1)}\\{self.words(1, 1)}}}"
            return f"{bold}{{{self.maybe(0.07, lines, self.name() + self.maybe(0.1, ' $' + self.term(0) + '$'))}}}"

        def row(cells: list[str]) -> str:
            return " & ".join(cells) + r" \\"

        lines, names = [top], [self.maybe(0.85, heading()) for _ in range(stubs)]
        if size > 1:
            is_tall = self.random() < 0.6
            over = [rf"\multirow{{2}}{{*}}{{{name}}}" if is_tall and name else "" for name in names]
            lines.append(row(over + [rf"\multicolumn{{{size}}}{{c{bar}}}{{{heading()}}}" for _ in range(groups)]))
            under = "".join(rf"\cmidrule(lr){{{at + 1}-{at + size}}}" for at in range(stubs, count, size))
            lines.append(self.maybe(0.75, under if rules == "book" else rf"\cline{{{stubs + 1}-{count}}}"))
            names = [""] * stubs if is_tall else names
        lines += [row(names + [heading() for _ in makers]), middle]
        has_sections, spans = stubs == 1 and self.random() < 0.25, stubs > 1 and self.random() < 0.7
        section, holes = self.choice("lc"), self.choice([0, 0, 0.05, 0.3])
        for band in range(self.randint(2, 4) if has_sections or spans else self.choice([1, 1, 2])):
            lines.append(self.maybe(0.85, middle) if band else "")
            if has_sections:
                lines.append(row([rf"\multicolumn{{{count}}}{{{each}{section}{each}}}{{\textit{{{self.name(4)}}}}}"]))
            for index in range(height := self.randint(2, 5 if spans else 8)):
                stub = [self.name(3) + self.maybe(0.1, f" [{self.randint(1, 60)}]") for _ in range(stubs)]
                if spans:
                    stub[0] = "" if index else rf"\multirow{{{height}}}{{*}}{{{stub[0]}}}"
                cells = [self.maybe(holes, self.choice(["--", "-", ""]), make()) for make in makers]
                lines.append(row(stub + [self.maybe(0.08, rf"\textbf{{{cell}}}", cell) for cell in cells]))
                lines.append(rf"\cline{{{1 + spans}-{count}}}" if each and index + 1 < height else "")
        return "\n".join([rf"\begin{{tabular}}{{{kinds}}}", *filter(None, lines), bottom, r"\end{tabular}"])

    def table(self, most: int) -> str:
        across, down = self.choice([3, 4, 6, 6, 6, 9]), self.choice([1, 1, 1.15, 1.4])
        spacing = rf"\setlength\tabcolsep{{{across}pt}}\renewcommand\arraystretch{{{down}}}"
        size = self.maybe(0.4, r"\small")
        body = rf"{spacing}{size}\adjustbox{{max width=\linewidth}}{{{self.tabular(most)}}}"
        caption = rf"\caption{{{self.sentence(0.1) * self.randint(1, 2)}}}"
        parts = self.choice([[caption, body], [body, caption], [body], [body]])
        return "\n\n\\begin{table}[H]\\centering\n" + "\n".join(parts) + "\n\\end{table}\n\n"

    def paper(self) -> str:
        columns, font = self.choice(["onecolumn", "twocolumn"]), self.choice(_FONTS)
        options = [
            columns,
            f"{self.choice([9, 10, 10, 11, 12])}pt",
            self.choice(["a4paper", "letterpaper"]),
            self.maybe(0.1, "fleqn"),
        ]
        lines = [
            rf"\documentclass[{','.join(filter(None, options))}]{{extarticle}}",
            r"\usepackage[T1]{fontenc}\usepackage{amsmath,amssymb,booktabs,multirow,adjustbox,float}",
            rf"\usepackage[margin={self.uniform(1.4, 3.2):.1f}cm]{{geometry}}"
            rf"\linespread{{{self.choice([1, 1, 1, 1.15, 1.4])}}}",
            rf"\let\Bbbk\relax\usepackage{{{font}}}" if font else "",
            self.maybe(0.4, r"\usepackage{parskip}") + self.maybe(0.4, r"\pagestyle{empty}"),
            rf"\setlength\columnsep{{{self.choice([10, 10, 18, 28])}pt}}\sloppy\begin{{document}}",
        ]
        mathematics, tables = self.choice([0.05, 0.3, 0.7]), self.choice([0.5, 3, 8])
        for _ in range(self.randint(35, 50)):
            prose = "".join(self.sentence(mathematics) for _ in range(self.randint(1, 5)))
            items = "".join(rf"\item {self.sentence(mathematics)}" for _ in range(self.randint(2, 4)))
            kind = self.choice(["itemize", "enumerate"])
            lines.append(
                self.choices(
                    [
                        prose + "\n",
                        prose + self.display().rstrip(),
                        self.display().strip(),
                        self.table(6 if columns == "twocolumn" else 10),
                        rf"\begin{{{kind}}}{items}\end{{{kind}}}",
                        rf"\{self.choice(_HEADINGS)}{{{self.name(6)}}} {prose}",
                        rf"{prose.strip()}\footnote{{{self.sentence(0.1)}}}" + "\n",
                    ],
                    [4, 4, 0.7, tables, 0.5, 1.2, 0.3],
                )[0]
            )
        return "\n".join([*lines, r"\end{document}", ""])


if __name__ == "__main__":
    for number in range(int(sys.argv[2])):
        (folder := Path(sys.argv[1], f"invented-{number}")).mkdir(parents=True, exist_ok=True)
        (folder / "main.tex").write_text(Inventor(number).paper())
