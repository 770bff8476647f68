"""Finds each file's paper, and its pages among the labels."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pagefork.dataset.labels import Pages, key, upload_key
from pagefork.dataset.results import namesake
from pagefork.storage.files import sha256


class Input(NamedTuple):
    file: Path
    paper_id: str
    page: str | None = None  # The key of its labels, if the file is the image of one page that `export` wrote.
    has_a_namesake: bool = False


def inputs_of(files: Sequence[Path], labels: Pages) -> list[Input]:
    """A document's own file is preferred to the images of its pages, since only it has a text layer."""
    tags: dict[str, set[str]] = {}  # For each stem that several documents have, what follows it in their names.
    for stem, _, rest in (own.rpartition("~") for own in labels.by_key):
        tags.setdefault(stem, set()).add(rest[:8])
    inputs = [_input(file, labels, tags) for file in files]
    counts = Counter(key(each.paper_id) for each in inputs if not each.page)
    wanted = (each for each in inputs if not (each.page and counts[key(each.paper_id)]))
    return [each._replace(has_a_namesake=counts[key(each.paper_id)] > 1) for each in wanted]


def label_of(labels: Pages, paper_id: str, index: int, count: int) -> str | None:
    """The key of the labels of one of a file's pages, of which it has `count`."""
    names = [paper_id] * (count == 1) + [f"{paper_id}_{index}"]
    found = (own for name in names for own in (key(name), labels.aliases.get(upload_key(name))) if own in labels.by_key)
    return next(found, None)


def matches(labels: Pages, inputs: Iterable[Input]) -> Iterator[tuple[str, str | None]]:
    """The key of each page of the labels, with the id of the paper that its name is of, if there is one."""
    papers: dict[str, str] = {}
    for each in inputs:
        papers |= dict.fromkeys(
            [each.page] if each.page else [key(each.paper_id), upload_key(each.paper_id)], each.paper_id
        )
    for own in labels.by_key:
        names = (own, own.rpartition("_")[0], f"upload/{own}", f"upload/{own.rpartition('_')[0]}")
        yield own, next((papers[name] for name in names if name in papers), None)


def _input(file: Path, labels: Pages, tags: dict[str, set[str]]) -> Input:
    stem = os.fsencode(file.stem).decode(errors="replace")
    own = labels.aliases.get(key(stem), "")
    if file.suffix.lower() in (".png", ".jpg") and key(labels.documents.get(own, stem)) != key(stem):
        return Input(file, labels.documents[own], own)
    if key(stem) in tags and file.is_file() and (digest := sha256(str(file)))[:8] in tags[key(stem)]:
        return Input(file, namesake(stem, digest))
    return Input(file, stem)
