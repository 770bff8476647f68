"""How TeX's fonts print the signs and accents of mathematics."""

import re
from functools import cache

from pagefork.formats.symbols import ACCENTS
from pagefork.weak_labels.layout.rules import BAR, UNDERLINE

ACCENT_COMMANDS = {
    f"\\{name}": accent
    for accent, names in {
        "`": "grave `", "´": "acute '", "ˆ": "hat widehat ^", "˜": "tilde widetilde ~", "¯": "bar =", "˘": "breve u",
        "˙": "dot .", "¨": 'ddot "', "˚": "mathring r", "ˇ": "check widecheck v", "\u20d7": "vec", "˝": "H",
    }.items()
    for name in names.split()
}  # fmt: skip
OPERATORS = frozenset("∑∏∐∫∮∬∭⋃⋂⋁⋀⨁⨂⨀⨄⨆")
# Every font names these signs correctly. A glyph with any other name may be any sign.
TRUSTED = frozenset("+-=<>,.;:()[]{}/|!?*%#&'≤≥∈∋×±∓→←↑↓⇒⇐⇔↔↦∞≈∼≃≡≪≫⊂⊃⊆⊇⊗⊕⊙∪∩∧∨†‡∂∇·∘•⋆⟨⟩‖⊤⊥∀∃∝⌊⌋⌈⌉¬√∑∏∫⋃⋂")
# Authors' notes are marked with these too. Fonts name them correctly, but some have no character in `SYMBOLS`.
NOTE_SIGNS = frozenset("§¶♯♮♭♠♣♡♥♦★")

_SAME = dict(zip("−–—‐∗⋅∙∣′’◦∥〈〉〈〉~ˉ‾^", "----*·•|''∘‖⟨⟩⟨⟩∼¯¯ˆ", strict=True))
_SAME |= {"‘": "`"}
_SAME |= {combining: accent for accent, combining in ACCENTS.items()} | {"\u0305": "¯"}
MOST_PARTS = 4  # Only a sign that stretches has more.
# The signs that some fonts build from others: the fewest glyphs that each takes, the most, and what they may be.
_BUILT = [
    (re.compile(rf"\\({names})"), build)
    for names, build in {
        r"[lcvd]?dots\w?|varvdots|mathellipsis|textellipsis": (1, 3, ".·"),
        "Longrightarrow|implies": (1, 3, "=⇒"),
        "Longleftarrow|impliedby": (1, 3, "=⇐"),
        "Longleftrightarrow|iff": (1, 3, "⇐⇒"),
        "longrightarrow": (1, 3, "-→"),
        "longleftarrow": (1, 3, "-←"),
        "longleftrightarrow": (1, 3, "←→"),
        "mapsto|longmapsto": (1, 4, "-→↦|"),
        r"[lL]ong\w+|hook\w+|\w*harpoons|leadsto|dash\w+arrow|twohead\w+": (1, 4, "-=→←⇒⇐,↦|"),
        r"not|cancel|[bx]cancel|sout": (0, 1, "/"),
        r"neq?|notin|notni|n(sim|cong|mid|parallel|leq|geq|sub\w+|sup\w+|exists|less|gtr)": (1, 3, "/=∈∋∼|‖≤≥⊆⊇∃<>"),
        r"models|cong|doteq|bowtie|Join|triangleq|\w*[cC]olon\w+|\w+colon|less\w+|gtr\w+": (1, 4, "=∼≈|.:-<>"),
        r"[lr][lr]bracket|[lr]Brace": (1, 2, "[]{}|"),
        r"hbar|hslash": (0, 1, "¯"),
        r"angle|surd|degree|textdegree|_|textunderscore": (0, 2, f"√∘/{BAR}{UNDERLINE}"),
        r"hline|hdashline|boxed|c": (0, 100, f"¸{BAR}{UNDERLINE}"),
        r"i+nt|oi*nt|intop|smallint|idotsint": (1, 4, "∫"),
        r"sum|prod|coprod|big\w+": (1, 1, "∪∩⊕⊗⊙∧∨"),
    }.items()
]


def plain_sign(char: str) -> str:
    """The one character that stands for all the ways in which fonts and LaTeX name this sign."""
    return _SAME.get(char, char)


@cache
def parts_of(command: str) -> tuple[int, int, str] | None:
    """For a sign that may not be one glyph on the baseline: its fewest and most glyphs, and what they may be."""
    return next((build for names, build in _BUILT if names.fullmatch(command)), None)
