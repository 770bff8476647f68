"""Character Detection Matching (CDM): compares two formulas as TeX prints them, so their spelling does not matter."""

import re
import tempfile
import time
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pymupdf
from pylatexenc.latexencode import get_builtin_uni2latex_dict
from rapidfuzz.distance import LCSseq

from pagefork.errors import TooLargeError
from pagefork.sandbox.tex import Sandbox

TIMEOUT_S = 20
_LEVEL_PT = 3  # In ten-point type, a superscript or subscript is further than this from its baseline.
_LINE_PT = 11

_SIGNS = {
    "parenleft": "(", "parenright": ")", "bracketleft": "[", "bracketright": "]", "braceleft": "{", "braceright": "}",
    "angbracketleft": "⟨", "angbracketright": "⟩", "floorleft": "⌊", "floorright": "⌋", "ceilingleft": "⌈",
    "ceilingright": "⌉", "slash": "/", "radical": "√", "summation": "∑", "product": "∏", "integral": "∫", "union": "∪",
    "intersection": "∩", "contintegral": "∮", "hat": "ˆ", "tilde": "˜", "vextendsingle": "|", "vextenddouble": "∥",
}  # fmt: skip
_SIZES = ("", "big", "Big", "bigg", "Bigg", "text", "display", "wide", "wider", "widest")
_PREAMBLE = (
    r"\documentclass{article}\usepackage{amsmath,amssymb,bm,mathrsfs,cancel}\pagestyle{empty}"
    r"\pdfpagewidth=5000pt \textwidth=4800pt \pdfpageheight=2000pt \textheight=1800pt"
    r"\def\label#1{}\def\lt{<}\def\gt{>}\def\coloneqq{:=}"
    + "".join(
        rf"\pdfglyphtounicode{{{name}{size}}}{{{ord(char):04X}}}" for name, char in _SIGNS.items() for size in _SIZES
    )
)
_INNER = {
    "align": "aligned",
    "eqnarray": "aligned",
    "split": "aligned",
    "gather": "gathered",
    "multline": "gathered",
    "equation": "gathered",
}


class _Symbol(NamedTuple):
    name: str
    y: float | None  # None for a sign that grows with its content, since its origin says nothing of its place.


def cdm(truth: str, predicted: str) -> float:
    """F1 of the glyphs and rules that match in order and in height. It is 0 if either formula fails to compile."""
    if truth.split() == predicted.split():
        return 1.0
    if not predicted.strip():
        return 0.0
    foreign: dict[str, int] = {}
    ours, theirs = (_render(_for_tex(latex, foreign)) for latex in (truth, predicted))
    if not (ours and theirs):
        return 0.0
    runs = LCSseq.opcodes([symbol.name for symbol in ours], [symbol.name for symbol in theirs]).as_matching_blocks()
    pairs = [(ours[run.a + i].y, theirs[run.b + i].y) for run in runs for i in range(run.size)]
    shifts = [b - a for a, b in pairs if a is not None and b is not None]
    return 2 * (len(pairs) - len(shifts) + _inliers(shifts)) / (len(ours) + len(theirs))


def _inliers(shifts: list[float]) -> int:
    """How many matched glyphs moved vertically by the same amount as the rest of their line.

    Three or more that moved by at least a line's height are taken for a line that was broken elsewhere.
    """
    lines: list[float] = []
    for shift, count in Counter(map(round, shifts)).most_common():
        if not lines or (count >= 3 and all(abs(shift - line) >= _LINE_PT for line in lines)):
            lines.append(shift)
    return sum(any(abs(shift - line) < _LEVEL_PT for line in lines) for shift in shifts)


def _for_tex(latex: str, foreign: dict[str, int]) -> str:
    """A document that prints the formula. Each character that TeX has no glyph for gets its own stand-in glyph."""

    def spelled(found: re.Match[str]) -> str:
        if (plain := unicodedata.normalize("NFKC", found[0])).isascii():
            return plain
        command = get_builtin_uni2latex_dict().get(ord(found[0]), "")
        if command.startswith(r"\ensuremath"):
            return str(command)
        return rf"\mbox{{\usefont{{U}}{{pzd}}{{m}}{{n}}\char{33 + foreign.setdefault(found[0], len(foreign)) % 94} }}"

    latex = re.sub(r"[^\x00-\x7f]", spelled, " ".join(re.sub(r"\\tag\*?\s*\{[^{}]*\}", "", latex).split()))
    latex = re.sub(
        rf"\\(begin|end)\{{({'|'.join(_INNER)})\*?\}}", lambda found: rf"\{found[1]}{{{_INNER[found[2]]}}}", latex
    )
    return (
        rf"{_PREAMBLE}\begin{{document}}$\displaystyle\begin{{aligned}}\relax {latex}"
        + "\n"
        + r"\end{aligned}$\end{document}"
    )


def _render(source: str) -> list[_Symbol]:
    with tempfile.TemporaryDirectory(prefix="pagefork-") as scratch:
        sandbox = Sandbox(Path(scratch).resolve(), time.monotonic() + TIMEOUT_S)
        sandbox.work.mkdir()
        (sandbox.work / "formula.tex").write_text(source, "utf-8")
        command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "formula.tex"]
        try:
            failed = sandbox.run(command, sandbox.work, openin_any="p")
        except (TimeoutError, TooLargeError):
            return []
        pdf = sandbox.work / "formula.pdf"
        return [] if failed or not pdf.is_file() else _symbols(pymupdf.open(stream=pdf.read_bytes())[0])


def _symbols(page: pymupdf.Page) -> list[_Symbol]:
    symbols = [(path["seqno"], _Symbol("rule", path["rect"].y1)) for path in page.get_drawings()]
    for span in page.get_texttrace():
        for code, glyph, (_, y), _ in span["chars"]:
            name = f"{span['font']} {glyph}" if code == 0xFFFD else chr(code)
            is_large = "CMEX" in span["font"] or name in "()[]{}|∥⟨⟩√"
            if name != " " and not (
                name in "|∥" and "CMEX" in span["font"] and symbols and symbols[-1][1].name == name
            ):
                symbols.append((span["seqno"], _Symbol(name, None if is_large else y)))
    return [symbol for _, symbol in sorted(symbols, key=lambda pair: pair[0])]
