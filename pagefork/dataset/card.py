"""A dataset's README, as the Hugging Face Hub shows it: its counts, how it was chosen, and its schema."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from pagefork.dataset.reader import PAPERS, Dataset

_CARD = """---
configs:
- config_name: pages
  default: true
  data_files: pages/*.parquet
- config_name: papers
  data_files: papers/*.parquet
---

{about}

## Counts, when a job last ended

{counts}

## How it was chosen

```json
{settings}
```

{dropped}

## Schema

{pages}

{papers}

"""


def card(dataset: Dataset, about: str, schema: pa.Schema) -> bytes:
    failures, entries = Counter(map(bool, dataset.failures())), Counter[str]()
    for _, own in dataset.index() if failures[False] else ():
        entries.update(pages=len(own), verified=sum(e.verified for e in own), train=sum(e.can_train for e in own))
    counts = {
        "Papers": failures[False],
        "Papers that failed": failures[True],
        "Pages": entries["pages"],
        "Pages that are verified": entries["verified"],
        "Pages that can train": entries["train"],
    }
    dropped = [(reason, f"{count:,}") for reason, count in dataset.dropped().most_common()]
    text = _CARD.format(
        about=about,
        counts=_table(("What", "Count"), ((name, f"{count:,}") for name, count in counts.items())),
        settings=json.dumps(dataset.settings(), indent=2),
        dropped=_table(("Pages that were dropped", "Count"), dropped) if dropped else "No filter dropped a page.",
        pages=_table(("Column of `pages`", "Type"), _columns(schema)),
        papers=_table(("Column of `papers`", "Type"), _columns(PAPERS)),
    ).encode()
    return text + _seal(text)


def is_card(text: bytes) -> bool:
    """Whether it is as `card` wrote it, with nothing of the user's own."""
    body = text[: -len(_seal(b""))]
    return text == body + _seal(body)


def about_in(text: bytes) -> str:
    """The `about` that a card was made with."""
    return text.decode().partition("\n---\n\n")[2].partition("\n\n## Counts")[0]


def _seal(text: bytes) -> bytes:
    digest = hashlib.sha256(text).hexdigest()[:16]
    return f"<!-- pagefork keeps this card up to date until you edit it: {digest} -->\n".encode()


def _columns(fields: Iterable[pa.Field], prefix: str = "") -> Iterable[tuple[str, str]]:
    for field in fields:
        is_list = pa.types.is_list(field.type)
        kind, name = field.type.value_type if is_list else field.type, prefix + field.name + "[]" * is_list
        yield from _columns(kind, f"{name}.") if pa.types.is_struct(kind) else [(f"`{name}`", str(kind))]


def _table(header: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"| {name} | {value} |" for name, value in (header, ("---", "---"), *rows))
