"""Mathematics that prints the same is spelled the same."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagefork.formats.spelling import spelled, spelled_block, spelled_prose
from pagefork.page import WHOLE_PAGE, Mark, Region


@pytest.mark.parametrize(
    ("spelling", "others"),
    [
        ("x_{i}^{2}", ["x^2_i", "x _ i ^ {2}", "{x}^{2}_{i}"]),
        (r"\frac{1}{2}\hat{x}\sqrt[3]{y}", [r"\frac12 \hat x \sqrt [3] y", r"\frac {1} 2\hat{ x }\sqrt[3]{{y}}"]),
        (r"f_{a}^{\prime\prime}", ["f''_a", "f_a''", r"f^{\prime \prime}_a"]),
        (r"x_{\mathrm{eff}}^{*}", [r"x_\text{eff}^\ast", r"x^*_{\mathrm {eff}}"]),
        (r"f(x,\alpha)|y|", [r"f\left( x, \alpha \right) \lvert y \rvert"]),
        (r"\left(\frac{a}{b}\right)\left.x\right|", [r"\left( \frac ab \right) \left. x \right|"]),
        (r"\sum_{i}\alpha x\ y", [r"\sum\limits_i \alpha  x~y", r"\sum_i\alpha{x}\ y"]),
        (r"\text{if \(x_{i}\) is }a\\ [b]", [r"\text{if \(x_i\) is } a \\  [ b ]"]),
        (r"A+\mathbf{B}_{0}", [r"\mathop{A + {\mathbf B}_0}\nolimits \mathrm{}"]),
        ("^{a}b", ["{}^ab"]),
        (r"1{,}5\mine{a}{b}", [r"1{,}5 \mine {a} {b}"]),
    ],
)
def test_a_formula_has_one_spelling(spelling, others):
    assert {spelled(latex, is_display=True) for latex in (spelling, *others)} == {spelling}


@pytest.mark.parametrize("latex", ["{a + b", "a } b", "a ^", r"x ^\mathsfit{a}", "{ " * 2000 + "}" * 2000])
def test_what_cannot_be_read_stays(latex):
    assert spelled(latex, is_display=True) == latex


@given(
    st.lists(st.sampled_from([*"x1^_{} &'[]", r"\text", r"\mu ", r"\frac", r"\sqrt", r"\\", r"\right"])).map("".join)
)
def test_no_letter_is_lost_or_run_into_a_command(latex):
    spelling = spelled(latex, is_display=False).replace(r"\mathrm", r"\text")
    assert [spelling.count(char) for char in "x1&"] == [latex.count(char) for char in "x1&"]
    assert r"\mux" not in spelling


def test_only_a_number_that_prints_as_text_loses_its_dollar_signs():
    assert spelled_prose(r"$0.75$ or $9\%$ of $1,024$, $2.4(2)$, $1{,}000.$") == "0.75 or 9% of 1,024, 2.4(2), 1,000."
    assert spelled_prose(kept := r"$-3$, $2z$, $10^{3}$, $1,2$, \$5\$ and $x$1$y$") == kept


def test_a_sentence_keeps_its_own_stops_and_dollar_signs():
    assert spelled_prose(r"$x,$ $\left\{y^2\right.$ $z\,$") == r"$x$, $\left\{y^{2}\right.$ $z\,$"
    for kept in ("It is $5 or $6.", "It is $5, or US$6.", "It is 5$ or a few more$."):
        assert spelled_prose(kept) == kept


def test_marks_stay_on_their_words_and_code_stays_as_it_is():
    block = spelled_block(
        Region(0, "text", WHOLE_PAGE, 0, "$5$ of $x^2 + y_1$ are bold", marks=(Mark(23, 27, "bold"),))
    )
    assert [block.content[mark.start : mark.end] for mark in block.marks] == ["bold"]
    assert block.content == "5 of $x^{2}+y_{1}$ are bold"
    assert spelled_block(code := Region(0, "code", WHOLE_PAGE, 0, "echo $a_b + 1$")) == code
