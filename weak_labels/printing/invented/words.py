"""Makes up prose with the word lengths, capitals, numbers and punctuation of real text."""

import re
from pathlib import Path

from pagefork.weak_labels.printing.chance import Chance

_CONTENT = Path(__file__).with_name("words.txt").read_text().split()
_JOINTS = ("of", "of", "and", "and", "for", "in", "of the", "to", "by", "on", "with", "in the")
_GRAMMAR = (
    *_JOINTS, "the", "the", "the", "the", "a", "a", "is", "are", "that", "as", "was", "be", "it", "or", "from", "this",
    "which", "not", "have", "an", "at", "can", "will", "their", "we", "has been", "may", "more", "also", "you", "its",
)  # fmt: skip
_MONTHS = ("January", "February", "March", "April", "May", "June", "July", "August", "October", "December")
_LATIN = "abcdefghijklmnopqrstuvwxyz"
_ALPHABETS = {
    _LATIN: 90, "абцдефгхийклмнопярстувшжыз": 3, "αβςδεφγηιξκλμνοπθρστυωώχψζ": 1,
    "abcdefgáijklmnopqrstuvéxüz": 4, "": 2,
}  # fmt: skip


class Words:
    """`inline` gives HTML, and the rest give plain text with no character that HTML would read as markup."""

    def __init__(self, chance: Chance) -> None:
        self._chance = chance
        alphabet = chance.weighted(_ALPHABETS)
        self._letters = str.maketrans(_LATIN, alphabet) if alphabet else None
        self._has_title_case, self._has_hyphens = chance.maybe(0.5), chance.maybe(0.25)
        self._mark_share = chance.pick(0, 0, 0.05, 0.2)
        self._number_share, self._emphasis_share = chance.skewed(0.005, 0.08), chance.skewed(0.01, 0.3)

    def word(self) -> str:
        return self._spelled(self._chance.choice(_CONTENT))

    def phrase(self, low: int, high: int) -> str:
        """Words as in a heading or a label, with no full stop."""
        chance, count = self._chance, self._chance.count(low, high)
        words = [self.word().capitalize()]
        while len(words) < count:
            if len(words) < count - 1 and chance.maybe(0.4):
                words.append(self._spelled(chance.choice(_JOINTS)))
            words.append(self.word().capitalize() if self._has_title_case else self.word())
        return self._joined(words)

    def sentence(self, low: int = 7, high: int = 36) -> str:
        chance, words = self._chance, []
        for _ in range(chance.count(low, high) - 1):
            if chance.maybe(self._number_share):
                word = chance.pick(self.year(), f"{chance.skewed(1, 99):.1f}%", f"{chance.count(2, 90_000):,}")
            elif chance.maybe(0.04):
                word = chance.pick(self.name(), self.word().capitalize(), self.acronym(), f"“{self.word()}”")
            else:
                word = self._spelled(chance.choice(_GRAMMAR)) if chance.maybe(0.47) else self.word()
            words.append(word + chance.sometimes(0.06, ","))
        citation = chance.pick(f" ({self.name()}, {self.year()})", f" [{chance.count(1, 60)}]", f" ({self.acronym()})")
        text = self._joined([*words, self.word()]) + chance.sometimes(0.08, citation)
        return text[0].upper() + text[1:] + ("." if self._letters else "。")

    def inline(self, sentences: int) -> str:
        chance, texts = self._chance, []
        for _ in range(sentences):
            words = self.sentence().split(" ")
            if self._has_hyphens:
                words = [re.sub(r"(?<=\w[aeiou])(?=[^\W\daeiou][aeiou]\w\w)", "\u00ad", word) for word in words]
            if chance.maybe(self._emphasis_share):
                start = chance.randrange(len(words))
                own = slice(start, start + chance.count(1, 9))
                wrap = chance.pick("<b>{}</b>", "<i>{}</i>", "<i>{}</i>", '<span class="link">{}</span>')
                words[own] = [wrap.format(" ".join(words[own]))]
            texts.append(" ".join(words) + chance.sometimes(self._mark_share, f"<sup>{chance.count(1, 150)}</sup>"))
        return " ".join(texts)

    def name(self) -> str:
        return f"{self.word().capitalize()} {self.word().capitalize()}"

    def acronym(self) -> str:
        return "".join(self.word()[0] for _ in range(self._chance.randint(2, 5))).upper()

    def year(self) -> str:
        return str(2026 - self._chance.count(1, 70))

    def date(self) -> str:
        day, month, year = self._chance.randint(1, 28), self._chance.choice(_MONTHS), self.year()
        return self._chance.pick(f"{day} {month} {year}", f"{month} {day}, {year}", f"{day:02}/{len(month):02}/{year}")

    def url(self) -> str:
        host, *path = self._chance.sample(_CONTENT, self._chance.count(1, 6))
        return f"{self._chance.pick('https://', 'https://www.', 'www.')}{host}.example/{'/'.join(path)}"

    def citation(self) -> str:
        chance = self._chance
        authors = ", ".join(f"{self.word().capitalize()}, {self.word()[0].upper()}." for _ in range(chance.count(1, 5)))
        page = chance.count(1, 900)
        end = chance.pick(
            f"{chance.count(1, 70)}({chance.randint(1, 6)}), {page}–{page + 14}.", self.url(), f"p. {page}."
        )
        return f"{authors} ({self.year()}). {self.phrase(4, 14)}. <i>{self.phrase(2, 5)}</i>, {end}"

    def _spelled(self, word: str) -> str:
        if self._letters:
            return word.translate(self._letters)
        pairs = (word[start : start + 4] for start in range(0, len(word), 4))
        return "".join(chr(0x4E00 + int.from_bytes(pair.encode()) % 4001) for pair in pairs)

    def _joined(self, words: list[str]) -> str:
        return (" " if self._letters else "").join(words)
