"""Reads the front matter from the commands that declare it, such as `\\title`, `\\author` and `\\affiliation`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pagefork.formats.katex import letters
from pagefork.formats.symbols import SYMBOLS

_COMMANDS = {
    "title": r"\w*[tT]itle",
    "author": r"(icml|aistats|colt|multi?|one|two|three|four)?[aA]uthors?|name|Name|IEEEauthorblockN"
    r"|authorinfo|collaboration",
    "affiliation": r"(icml|alt|additional)?[aA]ffil(iations?|text)?|\w*address(es)?|affaddr|addr|inst(itute|itution)"
    r"|IEEEauthorblockA|[eE]mail(Add)?|ead|corres\w*|organization",
    "date": r"date|received|revised|accepted|published|pubdate",
    "keywords": r"(IEEE|icml)?[kK]ey[wW]ords?",
    "abstract": r"[aA]bstract",
}
_COMMAND = re.compile(
    r"\\(?P<environment>begin\{)?(?:"
    + "|".join(f"(?P<{category}>{names})" for category, names in _COMMANDS.items())
    + r")(?(environment)\}|(?![a-zA-Z])\*?)"
)
_OTHER_TITLES = re.compile(r"\\(make|short|running|book|frame|journal|\w*section|\w*conf|chapter|bib|ref|art)\w*itle")
_UNPRINTED = (
    r"\\(thanks|footnote\w*|inst|orcid\w*|\w*ref|\w*mark|\w*note|label|\w*cite\w*|textsuperscript|[hv]space\*?)"
)
_NEXT_AUTHOR = re.compile(r"\\(?:and|And|AND|alignauthor|newauthor)\b")
_INSTITUTION = re.compile(
    r"univer|institu|d[eé]pa?r?t|labor|\blabs?\b|college|school|\bcent(er|re)|facul|academ|research|\binc\b|corporat"
    r"|observator|hospital|@|\b(google|microsoft|facebook|meta|ibm|deepmind|mit|cnrs|inria|eth|epfl|usa|uk)\b",
    re.IGNORECASE,
)
_OPTION = re.compile(r"\s*\[[^]]{0,2000}\]")
_LONGEST = 20_000


class Field(NamedTuple):
    category: str
    letters: str  # In lower case, and without digits, since those also mark who belongs where.


def read_front(source: str) -> list[Field]:
    """The fields of the source, whose macros are expanded. The bibliography has commands with the same names."""
    return list(_fields(re.sub(r"\\begin\{thebibliography\}.*?\\end\{thebibliography\}", "", source, flags=re.DOTALL)))


def alphabetic(text: str) -> str:
    return re.sub(r"\d", "", letters(text)).lower()


def _fields(source: str) -> Iterator[Field]:
    for category, typed, _ in _commands(source):
        if category != "author":
            yield Field(category, alphabetic(_printed(typed)))
            continue
        # A command with several arguments, such as `\twoauthors`, takes names and affiliations in turn.
        start, is_name = 0, True
        while (end := _after_group(typed, start)) > start:
            own = typed[start:end]
            yield from (
                _author_fields(own)
                if is_name and "@" not in own.partition("\\")[0]
                else [Field("affiliation", alphabetic(_printed(own)))]
            )
            start, is_name = end, not is_name


def _commands(source: str) -> Iterator[tuple[str, str, slice]]:
    """Each outermost command of the front matter: its category, its arguments, and where it is."""
    end = 0
    while found := _COMMAND.search(source, end):
        start = end = found.end()
        category = next(name for name in _COMMANDS if found[name])
        if found["environment"]:
            end = max(source.find(rf"\end{{{found[category]}}}", start, start + _LONGEST), start)
        elif found[0] == r"\addr":  # In JMLR's style it is a switch, which lasts up to the next author.
            end = (
                later.start()
                if (later := re.compile(r"\\(AND|And|and|name|Name)\b").search(source, end))
                else len(source)
            )
        elif not _OTHER_TITLES.fullmatch(found[0]):
            while option := _OPTION.match(source, end):
                start = end = option.end()
            while (after := _after_group(source, end)) > end:
                end = after
        if typed := source[start : min(end, start + _LONGEST)]:
            yield category, typed, slice(found.start(), end)


def _author_fields(typed: str) -> Iterator[Field]:
    """Many classes have only `\\author`, in which the lines after a name give that author's affiliation."""
    rest = typed
    for category, inner, place in reversed(list(_commands(typed))):
        yield from _author_fields(inner) if category == "author" else [Field(category, alphabetic(_printed(inner)))]
        rest = rest[: place.start] + rest[place.stop :]
    for group in _NEXT_AUTHOR.split(_without(_UNPRINTED.replace("|textsuperscript", ""), rest)):
        category, before = "author", ""
        for line in re.split(r"\\\\(?:\[[^]]*\])?|\\newline|\\par\b", group):
            if not (own := alphabetic(words := _printed(line))):
                continue
            is_marked_first = re.match(r"[\s{}]*(\\\w+[\s{]*)*?(\$\s*(\{\})?\^|\\ensuremath\{\^)", line)
            if before and (is_marked_first or _INSTITUTION.search(words) or not _has_more_names(before, line)):
                category = "affiliation"
            category = "author" if re.match(r"\s*\\name\b", line) else category
            yield Field(category, own)
            before = line


def _has_more_names(before: str, line: str) -> bool:
    """Whether the line goes on with the list of names in the line before it."""
    is_open = re.search(r"(,|\band|&)\W*$", _printed(before).strip())
    is_spaced_alike = re.search(r"\\q?quad|\^|\band\b", line) and re.search(r"\\q?quad|\^|,", before)
    return bool(is_open or is_spaced_alike or ("," in before and _are_names(_printed(line))))


def _are_names(words: str) -> bool:
    """Whether it is a list whose parts each have two to four words with capitals, and no figure."""
    parts = [re.findall(r"[^\s{}$]+", part) for part in re.split(r",|\band\b", words) if letters(part)]
    is_capital = all(2 <= sum(letters(word)[:1].isupper() for word in part) <= 4 for part in parts)
    return len(parts) > 1 and is_capital and not re.search(r"\d", words)


def _printed(typed: str) -> str:
    """Approximates the words that the LaTeX prints, without raised marks."""
    typed = _without(_UNPRINTED + r"|\^", typed.replace("\\\\", " "))
    typed = re.sub(r"\\begin\{tabular\}(\[\w\])?\{(?:[^{}]|\{\})*\}|\\(begin|end)\{[^{}]*\}|\b\w+=(?=\{)", "", typed)
    return re.sub(r"\\[a-zA-Z]+", lambda command: SYMBOLS.get(command[0], ""), typed)


def _without(commands: str, text: str) -> str:
    """Removes the commands, each with its first argument."""
    pattern, start = re.compile(rf"(?:{commands})(?![a-zA-Z])(\[[^]]*\])?"), 0
    while found := pattern.search(text, start):
        text, start = text[: (start := found.start())] + text[_after_group(text, found.end()) :], start
    return text


def _after_group(text: str, start: int) -> int:
    """Where the group that opens at `start` ends. It is `start` if none opens there."""
    depth = 0
    if re.compile(r"[ \t]*\n?[ \t]*\{").match(text, start):
        for brace in re.compile(r"\\.|[{}]").finditer(text, start, start + _LONGEST):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if depth == 0:
                return brace.end()
    return start
