"""The symbols of mathematics and their LaTeX, which labels and parse results spell alike."""

from pathlib import Path

from pylatexenc.latex2text import get_default_latex_context_db

# `katex.txt` has three lists of what KaTeX knows: in any mode, only in mathematics, and only in text. Commands have
# their backslash, and environments are in braces. A test checks the lists against KaTeX itself.
_ANY, _MATH, _WORDS_ONLY = (
    frozenset(part.split()) for part in Path(__file__).with_name("katex.txt").read_text().split("\n\n")
)
IN_MATH, IN_TEXT = _ANY | _MATH, _ANY | _WORDS_ONLY
KNOWN = IN_MATH | IN_TEXT

_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
SYMBOLS = {
    rf"\{macro.macroname}": macro.simplify_repl
    for macro in get_default_latex_context_db().iter_macro_specs()
    if isinstance(macro.simplify_repl, str) and len(macro.simplify_repl) == 1 and rf"\{macro.macroname}" in KNOWN
}
SYMBOLS |= {rf"\var{name}": SYMBOLS[rf"\{name}"] for name in _CAPITALS.split()}
SYMBOLS |= {r"\lt": "<", r"\gt": ">", r"\imath": "i", r"\jmath": "j", r"\Bbbk": "k", r"\hbar": "h", r"\hslash": "h"}
SYMBOLS |= {
    rf"\{name}": sign
    for sign, names in {
        "ϵ": "epsilon", "ε": "varepsilon", "·": "cdot cdotp", ".": "ldotp", "∘": "circ", "\\": "setminus", "‖": "|",
        "%": "%", "‡": "ddagger ddag", "¬": "neg", "⊥": "bot", ":": "colon", "[": "lbrack", "]": "rbrack", "∧": "land",
        "∨": "lor", "←": "gets", "⨂": "bigotimes", "⨁": "bigoplus", "⨀": "bigodot", "⋁": "bigvee", "⋀": "bigwedge",
        "⨄": "biguplus", "⨆": "bigsqcup",
    }.items()
    for name in names.split()
}  # fmt: skip
SYNONYMS = {
    rf"\{other}": usual
    for usual, others in {
        r"\leq": "le", r"\geq": "ge", r"\neq": "ne", r"\to": "rightarrow", r"\leftarrow": "gets", r"\wedge": "land",
        r"\vee": "lor", r"\neg": "lnot", r"\ni": "owns", r"\{": "lbrace", r"\}": "rbrace", r"\|": "Vert",
        r"\dagger": "dag", r"\ddagger": "ddag", r"\mathbb": "Bbb", r"\mathfrak": "frak", r"\mathbf": "bold",
        r"\text": "textmd textup textnormal textrm", r"\vec": "Vec", r"\hat": "Hat", r"\bar": "Bar", r"\tilde": "Tilde",
        r"\dot": "Dot", r"\overset": "stackrel", r"\operatorname*": "operatornamewithlimits",
        r"\ldots": "dotsc dotso mathellipsis", r"\cdots": "dotsb dotsm dotsi",
    }.items()
    for other in others.split()
}  # fmt: skip
# Each symbol's usual command. Of several that print alike it is the shortest.
COMMANDS = {
    SYMBOLS[command]: command
    for command in sorted(SYMBOLS.keys() & IN_MATH - SYNONYMS.keys(), key=lambda each: (-len(each), each))
}
# Each accent as a glyph of its own, with the combining character that it stands for.
ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
