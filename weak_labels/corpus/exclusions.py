"""The list behind `--exclude`, as people type and save it. It knows which of its entries matched nothing."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from pagefork.dataset.arxiv import same_paper_key
from pagefork.storage.disk_dict import DiskDict
from pagefork.weak_labels.corpus.inputs import without_suffix

# A spreadsheet takes an id for a number, and drops the zeros at both its ends.
_NEW_ID = re.compile(r"(?<!\d)(?<!\d\.)(\d{1,2}(?:0[1-9]|1[0-2]))\.(\d{1,5})(?!\d)")
_OLD_ID = re.compile(r"\b[a-z]+(?:-[a-z]+)?(?:\.[a-z]{2})?/\d{7}(?!\d)", re.IGNORECASE)
_QUOTED = re.compile(r'"([^"]+)"(?!\s*:)')
_FIRST_MONTH_OF_FIVE_DIGITS = 1501


class Exclusions:
    def __init__(self, lines: Iterable[str]) -> None:
        self._typed = DiskDict()  # The entries as the user typed them.
        self._entries = DiskDict()  # For each entry, the keys of the papers that it may mean.
        self._has_matched = DiskDict()  # For each of those keys, whether a paper has matched it.
        for line in lines:
            text = re.sub(r"(^|\s)#.*", "", line).strip()
            words = {text, *re.split(r"[\s,;]+", text), *re.findall(r"(?<![\d.])\d{4}\.\d{4,5}(?!\d)", text)} - {""}
            typed = {same_paper_key(without_suffix(word.strip("\"'"))) for word in words}
            self._typed.update(dict.fromkeys(typed))
            entries = dict(_entries(text))
            self._entries.update(entries)
            self._has_matched.update(dict.fromkeys(typed.union(*entries.values()), False))

    def excludes(self, name: str) -> bool:
        if is_listed := (key := same_paper_key(name)) in self._has_matched:
            self._has_matched[key] = True
        return is_listed

    def unmatched(self) -> Iterator[str]:
        return (entry for entry, keys in self._entries.items() if not any(self._has_matched[key] for key in keys))

    def summary(self) -> str:
        """What a dataset records of the list. It is the same whatever the order of the lines."""
        digest = hashlib.sha256()
        for key in self._typed:
            digest.update(f"{key}\n".encode())
        return f"{len(self._typed)} ids, sha256 {digest.hexdigest()[:16]}"


def _entries(line: str) -> Iterator[tuple[str, list[str]]]:
    """A line may be a list in JSON or a row of a table. A name with spaces is also taken word by word."""
    for item in _QUOTED.findall(line) or re.split("[,;\t]", line):
        ids = {found[0]: _whole_id(*found.groups()) for found in _NEW_ID.finditer(item)}
        ids |= {found: same_paper_key(found) for found in _OLD_ID.findall(item)}
        if len(ids) > 1:
            yield from ((typed, [key]) for typed, key in ids.items())
        elif re.search(r"\w", item := item.strip(" []'")):
            yield item, [*ids.values(), *(key for word in {item, *item.split()} for key in _keys_of_path(word))]


def _whole_id(month: str, number: str) -> str:
    digits = 5 if int(month) >= _FIRST_MONTH_OF_FIVE_DIGITS else 4
    return f"{month.zfill(4)}.{number.ljust(digits, '0')}"


def _keys_of_path(path: str) -> set[str]:
    """The keys of a path's last part, without the suffix of a source or of a PDF."""
    name = PurePosixPath(path.replace("\\", "/")).name
    return {same_paper_key(without_suffix(name)), same_paper_key(re.sub(r"(?i)\.pdf$", "", name))}
