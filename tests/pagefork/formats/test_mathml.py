"""A formula is typeset with the characters that TeX would print."""

import pytest

from pagefork.formats.mathml import typeset
from pagefork.viewer.content import formula


def printed(node):
    return node if isinstance(node, str) else "".join(map(printed, node[2]))


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"\mathbb{RE1} \Bbb Z \mathds{1}", "ℝ𝔼𝟙ℤ𝟙"),
        (r"\mathcal{LA} {\cal F} \mathscr{g}", "ℒ𝒜ℱℊ"),
        (r"\mathfrak{gZ} \mathsf{T} \mathtt{a} \mathit{dh}", "𝔤ℨ𝖳𝚊𝑑ℎ"),
        (r"\mathbf{x_1 \Gamma \alpha} {\bf v}", "𝐱𝟏𝚪𝛼𝐯"),
        (r"\boldsymbol{x \epsilon \Gamma 2} \bm{\mathcal{A}} \boldsymbol{\mathrm{x}} \pmb{\mathsf{y}}", "𝒙𝝐𝚪𝟐𝓐𝐱𝘆"),
        (r"\text{a\_b{c}$x^2$\textbf{d}}", "a_bcx2𝐝"),
        (r"\bigl\{ \Big\langle a \not= b \not\equiv c", "{⟨a≠b≢c"),
        (r"\begin{aligned} a &= b \\[2pt] c &= d \end{aligned}", "a=bc=d"),
        (r"\begin{alignedat}{2} a &= b \end{alignedat} \begin{array}{@{}l@{}} c \end{array}", "a=bc"),
        (r"\begin{rcases} a & b \end{rcases} \begin{pmatrix} c \end{pmatrix}", "ab}(c)"),
        (r"\arg\min \operatorname{\mathrm{tr}} \Set{0}", "argmintr{0}"),
    ],
)
def test_a_formula_prints_its_alphabets_and_no_source(latex, expected):
    assert printed(typeset(latex, "block")) == expected


@pytest.mark.parametrize("latex", [r"x^", r"\left(", "x" * 20_001, "{" * 2000])
def test_a_formula_that_cannot_be_typeset_shows_its_source(latex):
    assert formula(latex, "inline")[2] == [["code", {"class": "latex"}, [latex]]]
