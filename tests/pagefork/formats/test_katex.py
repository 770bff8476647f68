"""Our quick reading of LaTeX, held to KaTeX itself."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefork.formats.katex import letters, renders, spell
from pagefork.formats.symbols import IN_MATH, IN_TEXT
from pagefork.weak_labels.mathematics.tidy import tidy

KATEX = Path("/usr/share/javascript/katex/katex.js")
SCRIPT = f"""
const katex = require('{KATEX}');
console.warn = () => {{}};
const error = tex => {{
  try {{ katex.renderToString(tex, {{displayMode: true, strict: false}}); return '' }} catch (e) {{ return e.message }}
}};
require('readline').createInterface(process.stdin)
  .on('line', line => console.log(JSON.stringify(error(JSON.parse(line)))));
"""


@pytest.fixture(scope="module")
def katex():
    """Returns KaTeX's error for a formula, or nothing."""
    if not (KATEX.exists() and shutil.which("node")):
        pytest.skip("KaTeX and Node.js are not installed")
    with subprocess.Popen(["node", "-e", SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def error(latex):
            print(json.dumps(latex), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield error


def test_katex_knows_every_name_in_our_lists(katex):
    assert "Undefined control sequence" in katex(r"\mine")
    tried = [rf"\begin{name}" if name[0] == "{" else name + "{a}{a}" for name in IN_MATH]
    tried += [rf"\text{{{name}{{a}}{{a}}}}" for name in IN_TEXT - {r"\)"}]
    assert not [latex for latex in tried if any(word in katex(latex) for word in ("Undefined", "No such", "Can't use"))]


PIECES = [
    *"a1+{}^_&'$", r"\alpha ", r"\mine ", r"\text{", r"\(", r"\)", r"\left(", r"\right)", r"\begin{cases}",
    r"\end{cases}", r"\frac{a}{b}", r"\mathbf{x}", r"\max ", r"\sqrt{a}", r"\ss ",
]  # fmt: skip


@settings(max_examples=3000)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=6))
def test_what_we_pass_katex_renders(katex, pieces):
    latex = tidy("".join(pieces))
    assert not renders(latex) or not katex(latex)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (r"a \kern-2pt \mkern 3mu b \hskip 1em plus 2pt c", "a b c"),
        (r"\left< a \right>b", r"\left\langle a \right\rangle b"),
        (r"\quad a\,\,\,\, b \;", r"a\, b"),
        (r"x_\max^\operatorname{op}", r"x_{\max}^{\operatorname{op}}"),
        (r"\text{if $x$ or \ensuremath{\alpha}} \ensuremath{y}", r"\text{if \(x\) or \(\alpha\)} y"),
        (r"\begin{array}[t]{@{}*{2}{c}|p{1cm}@{}} a & b \end{array}", r"\begin{array}{cc|l} a & b \end{array}"),
        (r"\begin{split} a &= b \\[2pt] &= c \end{split}", r"\begin{aligned} a &= b \\ &= c \end{aligned}"),
    ],
)
def test_layout_leaves_no_trace(katex, typed, plain):
    assert tidy(typed) == plain
    assert renders(plain) and not katex(plain)


@pytest.mark.parametrize(
    ("typed", "environment", "plain"),
    [
        (r"{\bf x}_{\rm eff} + {\cal L}^2", "", r"\mathbf{x}_{\mathrm{eff}} + \mathcal{L}^2"),
        (r"\frac{\rm a}{\bf b} \cal{A}", "", r"\frac{\mathrm{a}}{\mathbf{b}} \mathcal{A}"),
        (
            r"\text{\bf a b} \begin{array}{cc} \rm a & b \end{array}",
            "",
            r"\textbf{a b} \begin{array}{cc} \mathrm{a} & b \end{array}",
        ),
        (r"a \mathbin{+} b \mathrel\le {c \over d}", "", r"a + b \leq \frac{c}{d}"),
        (r"\mathop{\rm arg\,max}_x", "", r"\operatorname*{arg\,max}_x"),
        (r"\textstyle\sum x", "", r"\sum x"),
        (r"\textstyle x + y", "equation", "x + y"),
        (r"\displaystyle\sum x", "equation", r"\sum x"),
        (r"\textstyle\sum x", "equation", r"\textstyle\sum x"),
        (r"\frac{\displaystyle\sum x}{2}", "equation", r"\frac{\displaystyle\sum x}{2}"),
        (r"{p_D}(x) + {p_D}^2 + \frac1{ab} + 1{,}5", "", r"p_D(x) + {p_D}^2 + \frac1{ab} + 1{,}5"),
        (r"a &= b & c &= d", "align", r"a = b \quad c = d"),
    ],
)
def test_a_formula_has_one_spelling(katex, typed, environment, plain):
    assert tidy(typed, environment) == plain
    assert not katex(plain)


def test_a_formula_spells_what_it_prints():
    assert letters(spell(r"\begin{array}{cc} \sin\theta_{12} & \mathbb{R} \pmod{n} \end{array}")) == "sinθ12Rmodn"
