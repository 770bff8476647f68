"""Ties footnotes to their marks. A mark is a raised number, letter or symbol, and a note begins with the same one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from pagefork.formats.latex import INLINE_MATH

# A tied mark stands in a passage's content as its note's label between two of Unicode's noncharacters.
EDGES = "\ufdd0\ufdd1"
REFERENCE = re.compile("\ufdd0([^\ufdd0\ufdd1]+)\ufdd1")

_SYMBOLS = "∗†‡§¶‖"
_SPELLINGS = {
    **dict.fromkeys(("*", "⋆", r"\ast", r"\star"), "∗"),  # In a label, Markdown might take `*` for emphasis.
    **{r"\dagger": "†", r"\dag": "†", r"\ddagger": "‡", r"\ddag": "‡", r"\S": "§", r"\mathsection": "§"},
    **{r"\P": "¶", r"\mathparagraph": "¶", r"\|": "‖", r"\parallel": "‖", "∥": "‖"},
    **dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789", strict=True)),
    **dict.fromkeys((r"\text", r"\mathrm", r"\mathbf", r"\mathit", r"\,", *"{}()[] "), ""),
}
_TOKEN = re.compile(r"\\[A-Za-z]+|\\?.")
_NAME = re.compile(rf"[0-9]{{1,4}}|[a-z]|[ivx]+|([{_SYMBOLS}])\1{{0,2}}")
_SIGN = re.compile(
    r"(?<!\\)\$(?:\{\})?\^(?P<raised>\{(?:[^${}]|\{[^${}]*\}){1,60}\}|\\[A-Za-z]+|[^$])\$|(?P<small>[⁰¹²³⁴-⁹]+)"
    rf"|(?<!\\)\$(?P<named>\*|\\(?:d?dagger|ast|star|S|P))\$|(?P<plain>[*{_SYMBOLS}]+)|{INLINE_MATH.pattern}"
)
_ON_THE_LINE = re.compile(r"[(\[]?([0-9]{1,4})(?:[.)\]]?\s+|(?=[A-Z][a-z ]))|\(?([a-z])(?:[.)]\s+|\s+(?=[A-Z]))")
_POWER_OF = re.compile(r"(?:(?<![\w.])10|(?<![^\W\d])(?:[kcdmµμn]?m|ft|yd|mi|s)|\d ?in)$")
_AFTER_A_WORD = re.compile(r"(?:[^\W\d_]{3}|[.,;:!?%\"'”’»。，、\u3400-\u9fff]|\b(?:19|20)\d\d) ?$")
_FUNCTION = re.compile(r"\b(?:sin|cos|tan|sec|csc|cot|log|exp|chi)h?$")


class Doubt(IntEnum):
    """How readily a sign could be something other than a footnote's mark."""

    NONE = 0
    NOT_RAISED = 1
    AFTER_A_NUMBER = 2  # Or after a bracket, a formula or a very short word.
    LIKE_MATHEMATICS = 3  # It follows a single letter, or it comes before its word, as an isotope's mass does.
    NO_MARK = 4  # It is a power of ten or of a unit, or a symbol on the line that does not end a word.


@dataclass(eq=False)
class NoteMark:
    name: str
    doubt: Doubt
    label: str = ""  # Its note's label, once it is tied.
    is_written: bool = False  # Once its passage has been handed on, it can no longer be tied.


class Sign(NamedTuple):
    """A stretch of content that may be one mark or several, such as `$^{1,2}$`."""

    start: int
    end: int
    marks: Sequence[NoteMark]

    def written(self) -> str:
        untied = ",".join(mark.name for mark in self.marks if not mark.label)
        return f"$^{{{untied}}}$" * bool(untied) + "".join(m.label.join(EDGES) for m in self.marks if m.label)


class Opening(NamedTuple):
    """The number or symbol with which a note begins."""

    start: int
    end: int
    name: str
    is_raised: bool


def printed(label: str) -> str:
    return label.partition("-")[0]


def signs_in(content: str) -> Iterator[Sign]:
    for found in _SIGN.finditer(content):
        before, after = content[max(found.start() - 12, 0) : found.start()], content[found.end() : found.end() + 1]
        if names := _names(found):
            yield Sign(*found.span(), [NoteMark(name, _doubt(found, name, before, after)) for name in names])


def openings(content: str) -> list[Opening]:
    """Where each note of a block begins. Short notes, such as a table's, may share a paragraph."""
    found = [
        Opening(sign.start(), sign.end() + (content[sign.end() : sign.end() + 1] == " "), names[0], True)
        for sign in _SIGN.finditer(content)
        if len(names := _names(sign)) == 1
        and content[sign.end() : sign.end() + 2].strip()
        and (not sign.start() or (content[sign.start() - 1].isspace() and not sign["plain"]))
    ]
    if (plain := _ON_THE_LINE.match(content)) and plain.end() < len(content):
        found.insert(0, Opening(0, plain.end(), plain[1] or plain[2], False))
    return found


class Footnotes:
    """Follows one document, so that labels stay unique where its numbering starts again."""

    def __init__(self) -> None:
        self._uses = Counter[str]()
        self._earlier: dict[str, list[NoteMark]] = defaultdict(list)  # A long table has its notes on its last page.

    def tie(self, opening: Opening, marks: Sequence[NoteMark], *, is_note: bool) -> str:
        """Gives the likeliest marks the note's label, and returns it. If there is no mark, it is empty.

        `marks` are those of the note's page. `is_note` says whether its block is known to be a footnote.
        """
        most = Doubt.LIKE_MATHEMATICS if opening.is_raised else Doubt.AFTER_A_NUMBER
        most = most if is_note else Doubt.NOT_RAISED
        last = max((index for index, mark in enumerate(marks) if mark.label), default=0)
        # Marks come in the order of their notes, so of two that are alike the one after the last tied mark is chosen.
        own = [m for m in (*marks[last:], *marks[:last]) if m.name == opening.name and not m.label and m.doubt <= most]
        own += [mark for mark in self._earlier.pop(opening.name, ()) if not mark.is_written]
        if not (best := min(own, key=lambda mark: mark.doubt, default=None)):
            return ""
        self._uses[opening.name] += 1
        label = opening.name + (f"-{self._uses[opening.name]}" if self._uses[opening.name] > 1 else "")
        for mark in own:  # Several authors or cells may share a note.
            if mark is best or mark.doubt == best.doubt <= Doubt.NOT_RAISED:
                mark.label = label
        return label

    def end_page(self, marks: Sequence[NoteMark]) -> None:
        for mark in marks:
            if not mark.label and mark.doubt <= Doubt.NOT_RAISED:
                self._earlier[mark.name].append(mark)


def _names(sign: re.Match[str]) -> list[str]:
    """The marks that a sign holds, or none if it holds anything else."""
    typed = sign["raised"] or sign["small"] or sign["named"] or sign["plain"] or ""
    text = "".join(_SPELLINGS.get(token, token) for token in _TOKEN.findall(typed))
    names = [found[0] for found in re.finditer(r"[0-9]+|[a-z]+|([^,])\1*", text)]
    return names if all(map(_NAME.fullmatch, names)) else []


def _doubt(sign: re.Match[str], name: str, before: str, after: str) -> Doubt:
    if sign["plain"] or sign["named"]:
        return Doubt.NOT_RAISED if before[-1:].strip() and not after.isalnum() else Doubt.NO_MARK
    if name[0] in _SYMBOLS:
        return Doubt.NONE if before else Doubt.LIKE_MATHEMATICS
    if (
        name != "1"
        and name.isdigit()
        and (power := _POWER_OF.search(before))
        and (power[0] == "10" or name in ("2", "3"))
    ):
        return Doubt.NO_MARK
    if re.search(r"(?<![^\W\d])[^\W\d]$", before) or (after.isalnum() and not before[-1:].strip()):
        return Doubt.LIKE_MATHEMATICS
    if (_AFTER_A_WORD.search(before) and not _FUNCTION.search(before)) or (before and not name.isdigit()):
        return Doubt.NONE
    return Doubt.AFTER_A_NUMBER
