"""Looks up in the paper's own text what its print leaves in doubt: words broken over lines, and code's spaces."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, groupby, pairwise

from pagefork.formats.direction import is_right_to_left
from pagefork.formats.katex import letters
from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.paragraphs import UNSPACED
from pagefork.weak_labels.content.macros import Expanded

URL = re.compile(r"https?:|ftp:|www\.|doi:|10\.\d{4,}/|[\w-]+\.(?:com|org|net|edu|gov|io)/")
# The fonts of code print these for the keyboard's characters.
KEYS = str.maketrans("−–∗’‘”ˆ˜∼␣", "--*'`\"^~~ ")

# Mathematics, and commands with any argument that is not printed as it is typed.
_NOT_WORDS = re.compile(
    r"\$[^$]*\$|\\\(.*?\\\)|\\(?:begin|end|\w*cite\w*|footnote|\w+language|textlang)\{[^{}]*\}|\\[a-zA-Z]+"
)
_JOINT_LETTERS = 4
_UNSPACED = re.compile(UNSPACED)
_BREAKS_ANYWHERE = re.compile(f"{UNSPACED}|[\u0e00-\u0eff\uac00-\ud7af]")  # Thai, Lao and Korean do so too.


class Typed:
    def __init__(self, source: Expanded, plain: str | None = None) -> None:
        """`plain` is the document's text without any LaTeX, where that is known."""
        self._is_plain = bool(plain)
        self._files = [plain] if plain else source.files
        self._text = plain or re.sub(r"\\(?=[_%&#$])", "", "\n".join([*source.files, source.text]))

    def joined(self, left: str, right: str) -> str:
        """What a line's last word becomes, with any space after it, when the next line begins with the word `right`."""
        if self.is_unspaced(left, right):
            return left
        if left.endswith("-") and len(left) > 1:
            return left[:-1] if self._is_added_hyphen(left, right) else left
        is_long = len(left) + len(right) >= 14 or left[-1] in "/._"
        if self._is_plain and is_long and left[-4:] + right[:4] in self._long_words:
            return left
        if left[-1] in "–—" and len(left) > 1:
            return left
        if URL.search(left) and left[-12:].lstrip("([") + (right[:4].rstrip(".,;)") or right) in self._compounds:
            return left
        # TeX also breaks a path or a signed number after one of these signs.
        if left[-1] in "/._-" and {left + right, (left + right).strip("([.,;)]")} & self._runs:
            return left
        return left if re.search(r"\S/$", left) and re.search(r"[./]\w", right) else f"{left} "

    def is_unspaced(self, before: str, after: str, *, is_narrow: bool = True) -> bool:
        """Whether a gap or a line's end between the two texts is no space. `$` stands for a formula.

        TeX puts space between Chinese and Latin letters, whether or not one was typed.
        """
        left, right = before[-1], after[0]
        if max(left, right) < "\u0e00" or not _BREAKS_ANYWHERE.search(left + right):
            return False
        if self._is_plain and f"{before[-4:]} {right}" in self._spaces:
            return False
        return bool(is_narrow and _UNSPACED.match(left) and _UNSPACED.match(right)) or left + right in self._neighbours

    def has_unbroken(self, words: str) -> bool:
        """Whether the words were typed as one. Justifying a line may open gaps at the signs of an identifier."""
        return " " in words and bool(re.search(r"\s[./:-]\s", words)) and "".join(words.split()) in self._runs

    def has_its_directions(self, content: str) -> bool:
        """Whether the source has the letters on both sides of each change of direction together.

        The print does not show from which side a line in both directions is read. A plain text is checked whole later.
        """
        if self._is_plain or max(content, default="") < "\u0590":
            return True
        runs = ["".join(run) for _, run in groupby(_alphabetic(INLINE_MATH.sub("", content)), is_right_to_left)]
        # Words that LaTeX adds, such as a caption's name, are not in the source, and say nothing of the order.
        ends = [(before[-_JOINT_LETTERS:], after[:_JOINT_LETTERS]) for before, after in pairwise(runs)]
        return all(a + b in self._letters or a not in self._letters or b not in self._letters for a, b in ends)

    def with_inline_code(self, content: str) -> str:
        """Gives a word of code in a sentence its own minus signs and asterisks back. The length stays the same."""

        def as_typed(word: re.Match[str]) -> str:
            typed = word[0].translate(KEYS)
            return typed if typed.strip("(.,;:)") in self._text else word[0]

        return (
            re.sub(r"(?<!\S)[^\s$]*\w[−∗][^\s$]*", as_typed, content) if "−" in content or "∗" in content else content
        )

    def listing(self, rows: Sequence[str]) -> list[tuple[str, int]] | None:
        """The printed rows of code as typed, each with the number of blank lines before it. None if they are not found.

        The rows have no spaces. One that TeX wrapped gives the piece of its line that it holds.
        """
        lines, ends, whole = self._lines
        start, starts = whole.find("".join(rows)), set[int]()
        while start >= 0 and start not in (starts := starts or {0, *ends}):
            start = whole.find("".join(rows), start + 1)
        if start < 0:
            return None
        typed, previous = [], None
        for row in rows:
            index = bisect_right(ends, start)
            if not row:
                typed.append(("", 0))
                previous = None
                continue
            places = [found.start() for found in re.finditer(r"\S", lines[index])]
            first = start - (ends[index] - len(places))
            if first + len(row) > len(places):
                return None
            blanks = max(index - previous - 1, 0) if previous is not None else 0
            indent = lines[index][: places[0]]
            typed.append((indent + lines[index][places[first] : places[first + len(row) - 1] + 1], blanks))
            start, previous = start + len(row), index
        return typed

    def _is_added_hyphen(self, left: str, right: str) -> bool:
        before, after = re.search(r"\w*$", left[:-1]), re.match(r"\w*", right)
        end, start = before[0] if before else "", after[0] if after else ""
        if URL.search(left):
            return left[-13:-1] + start in self._compounds and left[-12:] + start not in self._compounds
        kept, dropped = (word in self._runs for word in (left + right, left[:-1] + right))
        if kept != dropped and end.isalpha() and start.isalpha():
            return dropped
        if "-" in left[:-1]:
            return False  # TeX does not hyphenate a word that already has a hyphen.
        breaks_a_word = end.isalpha() and start[:1].isalpha() and end[-1].isupper() >= start[0].isupper()
        return breaks_a_word and f"{end}-{start}".lower() not in self._hyphenated

    @cached_property
    def _letters(self) -> str:
        return _alphabetic(_NOT_WORDS.sub("", self._text))

    @cached_property
    def _runs(self) -> set[str]:
        """The runs of characters between spaces, braces and ties."""
        return set(re.findall(r"[^\s{}]+", self._text)) | set(re.findall(r"[^\s{}~]+", self._text))

    @cached_property
    def _compounds(self) -> str:
        """The runs that have a sign inside them, such as addresses and the names of files."""
        return "\n".join(run for run in self._runs if re.search("[/._:].", run))

    @cached_property
    def _long_words(self) -> set[str]:
        """The runs of six to eight characters in words, such as paths, that are so long that they break anywhere."""
        words = set(re.findall(r"[!-~]{14,}", self._text))
        return {word[start : start + size] for word in words for size in range(6, 9) for start in range(len(word))}

    @cached_property
    def _hyphenated(self) -> set[str]:
        return set(re.findall(r"(?=\b(\w+-\w+))", re.sub(r"\\[a-zA-Z]+\{|[{}]", "", self._text).lower()))

    @cached_property
    def _neighbours(self) -> set[str]:
        """The pairs of characters that were typed with nothing between them but commands."""
        plain = re.sub(r"\\[a-zA-Z]+|[{}]", "", re.sub(r"\\[()]", "$", self._text))
        return {pair for pair in re.findall(r"(?=(\S\S))", plain) if not pair.isascii()}

    @cached_property
    def _spaces(self) -> set[str]:
        """Each typed space, with the character after it and with one to four before it."""
        places = [found.start() for found in re.finditer(" ", self._text)]
        return {self._text[max(place - size, 0) : place + 2] for place in places for size in range(1, 5)}

    @cached_property
    def _lines(self) -> tuple[list[str], list[int], str]:
        """Every line, where each ends in the text without spaces, and that text."""
        lines = [line.expandtabs(4) for file in self._files for line in file.splitlines()]
        squeezed = ["".join(line.split()) for line in lines]
        return lines, list(accumulate(map(len, squeezed))), "".join(squeezed)


def _alphabetic(text: str) -> str:
    return "".join(filter(str.isalpha, letters(text)))
