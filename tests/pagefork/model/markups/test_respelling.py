"""The spelling in which DocTags teaches mathematics."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from pagefork.evaluation.text.cdm import _for_tex, _render
from pagefork.formats.spelling import spelled
from pagefork.model.markups import MARKUPS
from pagefork.model.markups.compact import VOCABULARY
from pagefork.model.markups.respelling import completed, respelled
from pagefork.page import Box, Region

SPELLINGS = {
    r"g_W(\omega)=\left[x^\alpha\right],": r"g _ { W } ( \omega ) = \left [ x ^ { \alpha } \right ] ,",
    r"x^23+y_\mathrm{d}+z^\frac12": r"x ^ { 2 } 3 + y _ { \mathrm { d } } + z ^ { \frac { 1 } { 2 } }",
    r"a\ b\,\{0.5\}\_c": r"a \ b \, \{ 0 . 5 \} \_ c",
    r"\text{if {\bf a} or \(x_i\)}\textstyle{ab}": r"\text {if {\bf a} or \(x_{i}\)} \textstyle { a b }",
    r"\begin{array}{lr}a&b\\[2pt]c\hspace{-.5em}d\kern3pt\end{array}": (
        r"\begin{array} { l r } a & b \\[2pt] c \hspace { -.5em } d \kern 3pt \end{array}"
    ),
    r"f'^2g''\operatorname*{max}_x": r"f ^ { \prime 2 } g ^ { \prime \prime } \operatorname * { m a x } _ { x }",
    r"a_\text{x y}^\mathbf{b_\mathrm{c}}": r"a _ { \text {x y} } ^ { \mathbf { b _ { \mathrm { c } } } }",
    r"\sum\limits_i~x\int\limits_0": r"\sum _ { i } \ x \int \limits _ { 0 }",
    r"\begin{aligned}a&=b\\&=c\end{aligned}": r"a & = b \\ & = c",
    r"\begin{aligned}a\end{aligned}\begin{aligned}b\end{aligned}": (
        r"\begin{aligned} a \end{aligned} \begin{aligned} b \end{aligned}"
    ),
}


@pytest.mark.parametrize(("latex", "spelling"), SPELLINGS.items())
def test_a_formula_is_respelled_and_prints_the_same(latex, spelling):
    assert respelled(spelled(latex, is_display=True)) == spelling
    before, after = (_render(_for_tex(source, {})) for source in (latex, spelling))
    assert before and before == after


@given(st.lists(st.sampled_from([*"x1^_{} &", r"\text", r"\mu ", r"\frac", r"\\", r"\{", r"\ x"])).map("".join))
def test_only_spaces_are_added(latex):
    def bare(text):
        return [char for char in text if char != " "]

    assert bare(respelled(latex)) == bare(latex)


@pytest.mark.parametrize(
    ("latex", "environment"),
    [
        (r"a & = b \\ & = c", "aligned"),
        (r"a \\[2pt] \begin{cases} b & c \end{cases}", "gathered"),
        (r"\begin{cases} a & b \\ c & d \end{cases}", None),
        (r"\sum _ { \substack { a \\ b } } c \& d", None),
    ],
)
def test_only_bare_rows_get_an_environment(latex, environment):
    wrapped = rf"\begin{{{environment}}} {latex} \end{{{environment}}}" if environment else latex
    assert completed(latex) == wrapped


def test_cases_that_the_model_leaves_open_are_closed_and_print():
    cases = r"x \leftarrow \left ( y \right ) \left \{ \begin{array} { l } a \\ b \end{array}"
    assert completed(cases) == completed(cases + r" \right .") == cases + r" \right ."
    assert _render(_for_tex(completed(cases), {})) and not _render(_for_tex(cases, {}))


def test_a_bracket_that_was_never_opened_still_prints():
    stray = r"\left . a \right ) \rightarrow b \right ] ."
    assert completed(stray) == r"a ) \rightarrow b ] ."
    assert _render(_for_tex(completed(stray), {})) and not _render(_for_tex(stray, {}))


def test_doctags_teaches_the_plain_spelling_and_reads_valid_latex(granite):
    grammar = MARKUPS["doctags-blind"].build(AutoTokenizer.from_pretrained(granite)).grammar

    def taught_and_read(category, content):
        block = Region(0, category, Box(0, 0, 1, 1), 0, content)
        tokens = grammar.branch_tokens(block)[:-1]
        return grammar.spell(tokens), grammar.read(block, tokens).content

    rows = r"\begin{aligned} a & = b \\ & = c \end{aligned}"
    assert taught_and_read("formula", rows) == (r">a & = b \\ & = c", rows)
    assert taught_and_read("text", "all $5$ of $n$") == (">all 5 of $n$", "all 5 of $n$")
    assert taught_and_read("tabular", "<table><tr><td>$5$</td><td>$n$</td></tr></table>")[0] == ">5$n$"


@pytest.mark.parametrize("markup", MARKUPS)
def test_every_markup_has_one_target_for_one_print(granite, markup):
    tokenizer = AutoTokenizer.from_pretrained(granite)
    tokenizer.add_tokens(list(VOCABULARY.tokens), special_tokens=True)
    grammar = MARKUPS[markup].build(tokenizer).grammar
    for category, form in (("formula", "x{}"), ("text", "$x{}$ is {}"), ("tabular", "<tr><td>$x{}$ is {}</td></tr>")):
        ways = (("^2", "$0.5$"), (" ^{2}", "0.5"), ("^3", "0.5"))
        blocks = [Region(0, category, Box(0, 0, 1, 1), 0, form.format(*way)) for way in ways]
        for tokens in (grammar.branch_tokens, grammar.inline_tokens):
            assert tokens(blocks[0]) == tokens(blocks[1]) != tokens(blocks[2])
