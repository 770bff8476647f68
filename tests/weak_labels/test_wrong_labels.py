"""Labels that could be wrong on a verified page, or right on one that is not. Each document has a case on each page."""

import pytest

from pagefork.page import FURNITURE
from tests.support.samples import document, label

PREAMBLE = r"""\usepackage{times,amsmath,amssymb,amsthm,mathtools,nicefrac,float,graphicx,subcaption}
\usepackage[T1]{fontenc}
\newenvironment{resumo}{\list{}{\leftmargin=8mm \labelwidth=0pt}\item[\hskip\labelsep\bfseries Resumo.]}{\endlist}
\newenvironment{points}{\list{$\bullet$}{}}{\endlist}
\DeclarePairedDelimiter\abs{\lvert}{\rvert}
\DeclarePairedDelimiterX{\inp}[2]{\langle}{\rangle}{#1, #2}
\providecommand\given{}
\DeclarePairedDelimiterXPP\Prob[1]{\mathbb{P}}(){_0}{\renewcommand\given{\nonscript\delimsize\vert}#1}
\NewDocumentCommand{\norm}{s O{2} m o}{\IfBooleanT{#1}{-}\|#3\|_{#2}\IfValueTF{#4}{^{#4}}{}}
\expandafter\def\csname hidden\endcsname{\hat{q}}
\title{Snails\thanks{A note.}}\date{}
\author{Ann\thanks{North.}, Bo\thanks{South.}, Cy\thanks{East.}, Di\thanks{West.}, and Ed$^\dagger$}"""
TABLE = r"\begin{table}[H]\centering\begin{tabular}{ll}a&b\end{tabular}\end{table}"
CELLS = "tabular: <table><tr><td>a</td><td>b</td></tr></table>"
# A `+` marks a block that continues, and a `?` one whose content is in doubt.
CASES = {
    "the signs of notes": (
        r"\maketitle",
        [
            "title: Snails$^{*}$",
            r"author: Ann$^{\dagger}$, Bo$^{\ddagger}$, Cy$^{\S}$, Di$^{\P}$, and Ed$^{\dagger}$",
            "footnote: $^{*}$A note.",
            r"footnote: $^{\dagger}$North.",
            r"footnote: $^{\ddagger}$South.",
            r"footnote: $^{\S}$East.",
            r"footnote: $^{\P}$West.",
        ],
    ),
    "a second abstract": (
        r"\begin{resumo}Contamos.\par Achamos.\end{resumo}",
        ["text: Resumo. Contamos.", "text: Achamos."],
    ),
    "lists of one item": (
        r"\begin{description}\item[Snail] Slow.\end{description}\begin{points}\item Wet.\end{points}",
        ["item: Snail Slow.", "item: • Wet."],
    ),
    "the end of a proof": (
        r"\begin{proof}Count.\end{proof} Done.\hfill$\Box$\par So.\hfill$\blacksquare$",
        ["text: Proof. Count. □", "text: Done. □", "text: So. ■"],
    ),
    "a proof that ends in a display": (
        r"\begin{proof}\[a=b\qedhere\]\end{proof}\begin{proof}\begin{align*}c&=d\qedhere\end{align*}\end{proof}",
        ["text: Proof.", "formula: a=b", "text: □", "text: Proof.", "formula: c=d", "text: □"],
    ),
    "numbers on the left": (
        r"\begin{equation}a+b=c\end{equation}\begin{align}d&=f\\g&=i\end{align}",
        [
            *("formula: a+b=c", "formula_number: (1)", "formula: d=f", "formula_number: (2)"),
            *("formula: g=i", "formula_number: (3)"),
        ],
    ),
    "a table in a sentence": (
        rf"To be sure of {TABLE} the totals, we counted. {TABLE} pH was low.",
        ["text: To be sure of", CELLS, "+text: the totals, we counted.", CELLS, "text: pH was low."],
    ),
    "slanted fractions": (
        r"So $\nicefrac{\sqrt{a_i}}{b}$: \[r(\nicefrac{\hat{d}}{2})>0\]",
        [r"text: So $\sqrt{a_{i}}/b$:", r"formula: r(\hat{d}/2)>0"],
    ),
    "references that are not resolved": (r"See \cite{none} and \ref{none}.", ["text: See [?] and ??."]),
    "declared commands": (
        r"\[\inp*{\frac{u}{2}}{v}+\abs{\hat{w}}+\Prob[\big]{A\given B}+\norm{\bar{x}}+\norm*[1]{y}[3]\]",
        [
            r"formula: \left\langle\frac{u}{2},v\right\rangle+|\hat{w}|+\mathbb{P}\big(A\big|B\big)_{0}"
            r"+\|\bar{x}\|_{2}+-\|y\|_{1}^{3}"
        ],
    ),
    "two ways to type one print": (
        r"Of $0.5$ and $x^2_i,$ or 0.5 and $x_{i}^{2}$, all.",
        ["text: Of 0.5 and $x_{i}^{2}$, or 0.5 and $x_{i}^{2}$, all."],
    ),
    "the first rows of a broken display": (
        r"\begin{align*}k&=\sqrt{m+n+o+p}\\&=\sqrt{r+s}\displaybreak\\&=\sqrt{t+u+v+w+x+y+z+\hidden}\end{align*}",
        [r"formula: \begin{aligned}k&=\sqrt{m+n+o+p}\\&=\sqrt{r+s}\end{aligned}"],
    ),
    "its last row, whose source is not found": (None, [r"+?formula: =\sqrt{t+u+v+w+x+y+z+\hidden}"]),
    "a label on its graphic": (
        r"""\begin{figure}[H]\begin{subfigure}{\linewidth}\centering\includegraphics{example-image}\vspace{-1cm}
        \caption{}\end{subfigure}\end{figure}""",
        ["graphic: None", "?figure_caption: (a)"],
    ),
}
BIDI = r"""\documentclass{article}\usepackage{polyglossia}\setotherlanguage{arabic}
\newfontfamily\arabicfont[Script=Arabic]{Amiri}\begin{document}
New Delta \textarabic{ماء} Old River\par
\begin{Arabic}\LR{North Basin} نهر \LR{South Harbour}\end{Arabic}\end{document}"""


def said(page):
    return [
        f"{'+' * b.continues}{'?' * (b.id in page.doubtful_blocks)}{b.category}: {b.content}"
        for b in page.blocks
        if b.category not in FURNITURE
    ]


@pytest.fixture(scope="module")
def pages():
    body = "\n\\clearpage\n".join(latex for latex, _ in CASES.values() if latex)
    return dict(zip(CASES, (page for page, _ in label(document(body, PREAMBLE, "leqno")).pages), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_the_page_is_right_and_can_train(pages, case):
    page = pages[case]
    assert said(page) == CASES[case][1]
    assert page.can_train and bool(page.problems) == bool(page.doubtful_blocks)


def test_a_second_abstract_is_in_no_list(pages):
    assert "list" not in {region.category for region in pages["a second abstract"].regions}


def test_words_in_two_directions_are_as_typed_or_in_doubt():
    ((page, _),) = label(BIDI).pages
    assert said(page) == ["text: New Delta ماء Old River", "?text: South Harbour نهر North Basin"]
    assert page.problems


@pytest.mark.parametrize(
    ("preamble", "body", "right"),
    [
        (
            r"\usepackage{mathtools}",
            r"\begin{align*} a&=b \\ \intertext{if $x$ is} c&=d \shortintertext{or \(z\) is} e&=f \end{align*}",
            ["formula: a=b", "text: if $x$ is", "formula: c=d", "text: or $z$ is", "formula: e=f"],
        ),
        (
            r"\usepackage{amsmath}",
            r"\begin{align} a\overset{\eqref{a}}{=}b \label{a}\end{align}",
            [r"formula: a\overset{\text{(1)}}{=}b", "formula_number: (1)"],
        ),
        (
            r"\usepackage[leqno]{amsmath}\usepackage[amsmath,thmmarks]{ntheorem}",
            r"So \begin{align} a&=b \end{align}",
            ["text: So", "formula: a=b", "formula_number: (1)"],
        ),
        (
            r"\usepackage{mathabx}",
            r"So $f(x)=[-1,1]$ and \[\sum_i x\leq 2\]",
            ["text: So $f(x)=[-1,1]$ and", r"formula: \sum_{i}x\leq2"],
        ),
        (
            r"\usepackage{listings}\lstset{columns=fullflexible,mathescape}",
            "\\begin{lstlisting}\nlet f x y = g $\\lambda$ in h x\n\\end{lstlisting}",
            [r"code: let f x y = g $\lambda$ in h x"],
        ),
        (
            r"\DeclareMathAlphabet{\pazocal}{OMS}{zplm}{m}{n}\renewcommand{\mathcal}[1]{\pazocal{#1}}",
            r"So $\mathcal V(x)$ and $\pazocal{R}_1$.",
            [r"text: So $\mathcal{V}(x)$ and $\mathcal{R}_{1}$."],
        ),
        (
            r"\usepackage{amssymb}\expandafter\def\csname lead\endcsname{$\blacktriangleright$}",
            r"The type $\lozenge$ is rare. \par\lead{} Theorem follows.",
            [r"text: The type $\lozenge$ is rare.", "text: ▶ Theorem follows."],
        ),
        (
            r"\usepackage{amssymb}",
            r"In $\mathbb{R}_+^{N^K}$, or $V_J^\perp$, a $P$-time run.",
            [r"text: In $\mathbb{R}_{+}^{N^{K}}$, or $V_{J}^{\perp}$, a $P$-time run."],
        ),
    ],
    ids=["intertext", "eqref", "ntheorem", "mathabx", "flexible columns", "an alphabet", "a lone sign", "spaces"],
)
def test_what_a_package_sets_in_its_own_way(preamble, body, right):
    ((page, _),) = label(document(body, preamble + r"\pagestyle{empty}")).pages
    assert ([f"{block.category}: {block.content}" for block in page.blocks], page.problems) == (right, ())


def test_each_panel_has_its_own_centred_label():
    panel = (
        r"\begin{minipage}{.4\linewidth}\centerline{\includegraphics[width=3cm]{example-image}}\centerline{(%s) Silt}"
    )
    panels = "".join(panel % name + r"\end{minipage}" for name in "ab")
    ((page, _),) = label(document(rf"\begin{{figure}}[h]{panels}\end{{figure}} So.", r"\usepackage{graphicx}")).pages
    assert [block.content for block in page.blocks if "Silt" in (block.content or "")] == ["(a) Silt", "(b) Silt"]
