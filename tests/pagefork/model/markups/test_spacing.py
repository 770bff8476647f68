"""The spelling in which DocTags teaches formulas."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagefork.evaluation.text.cdm import _for_tex, _render
from pagefork.model.markups.spacing import spaced

SPELLINGS = {
    r"g_W(\omega)=\left[x^\alpha\right],": r"g _ { W } ( \omega ) = \left [ x ^ { \alpha } \right ] ,",
    r"x^23+y_\mathrm{d}+z^\frac12": r"x ^ { 2 } 3 + y _ \mathrm { d } + z ^ \frac 1 2",
    r"a\ b\,\{0.5\}\_c": r"a \ b \, \{ 0 . 5 \} \_ c",
    r"\text{if {\bf a} or \(x_i\)}\textstyle{ab}": r"\text {if {\bf a} or \(x_i\)} \textstyle { a b }",
    r"\begin{array}{lr}a&b\\[2pt]c\hspace{-.5em}d\kern3pt\end{array}": (
        r"\begin{array} { l r } a & b \\[2pt] c \hspace { -.5em } d \kern 3pt \end{array}"
    ),
    r"f'^2g''\operatorname*{max}_x": r"f '^ 2 g '' \operatorname * { m a x } _ { x }",
}


@pytest.mark.parametrize(("latex", "spelling"), SPELLINGS.items())
def test_a_formula_is_spaced_and_prints_the_same(latex, spelling):
    assert spaced(latex) == spelling
    before, after = (_render(_for_tex(source, {})) for source in (latex, spelling))
    assert before and before == after


@given(st.lists(st.sampled_from([*"x1^_{} &", r"\text", r"\mu ", r"\frac", r"\\", r"\{", r"\ x"])).map("".join))
def test_only_spaces_and_braces_are_added(latex):
    def bare(text):
        return [char for char in text if char not in " {}"]

    assert bare(spaced(latex)) == bare(latex)
    assert spaced(latex).count("{") - spaced(latex).count("}") == latex.count("{") - latex.count("}")
