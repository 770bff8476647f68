"""The README of an exported model, as the Hugging Face Hub shows it. People share it, so it has no paths or URLs."""

import json
import textwrap
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from pagefork.dataset import Dataset
from pagefork.training.config import Config
from pagefork.training.data.corpus import DataSource, count

_PLACES = {"model", "dataset", "exclude_pages", "output", "feature_cache", "table_model"}
_CARD = """---
tags: [pagefork, document-parsing]
---

# A pagefork model

```sh
pagefork parse paper.pdf -o parsed --model THIS_FOLDER
```

`pagefork.json` tells pagefork how to run it.
The terms of the model that it began from, and of its pages, may apply to it.

## How it was trained

{record}
"""


def model_card(config: Config, sources: Sequence[DataSource]) -> str:
    record = {
        "began_from": _name(config.model) if config.model.startswith("/") or "://" in config.model else config.model,
        "datasets": [_describe(source) for source in sources],
        "settings": config.model_dump(exclude=_PLACES),
    }
    return _CARD.format(record=textwrap.indent(json.dumps(record, indent=2, ensure_ascii=False), "    "))


def is_model_card(text: bytes) -> bool:
    """Whether it is as `model_card` wrote it, with nothing of the user's own."""
    opening = _CARD.partition("{record}")[0].encode()
    return text.startswith(opening) and text.endswith(b"\n    }\n")


def _describe(source: DataSource) -> dict[str, object]:
    settings = Dataset(source.location).settings()
    return {
        "name": _name(source.location),
        "pages_an_epoch": count(source.training),
        "labels": "made from LaTeX by pagefork" if "labeller" in settings else settings.get("credit") or "imported",
    }


def _name(location: str) -> str:
    return PurePosixPath(urlsplit(location).path).name
