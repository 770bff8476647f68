"""arXiv's 00README files, in JSON and in the older form of lines."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pagefork.errors import PageforkError

_NAMES = ("00readme.json", "00readme.xxx", "00readme")  # the first wins
_ENGINES = {"pdflatex": "pdflatex", "latex": "latex", "latex+dvips_ps2pdf": "latex", "xelatex": "xelatex"}


class Readme(NamedTuple):
    mains: Sequence[Path] = ()  # in the order of their pages
    ignored: Sequence[Path] = ()
    engine: str | None = None


def find_readme(files: Sequence[Path]) -> Path | None:
    """At the top, though an archive may wrap the paper in one more folder."""
    depth = min((len(file.parts) for file in files), default=0)
    top = {file.name.lower(): file for file in files if len(file.parts) == depth}
    return next((top[name] for name in _NAMES if name in top), None)


def parse_readme(file: Path, text: str) -> Readme:
    if file.suffix.lower() == ".json":
        try:
            usages, compiler = _from_json(text)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PageforkError(f"00README.json cannot be read: {error!r}") from error
    else:
        lines = re.findall(r"^[ \t]*(\S.*)[ \t](toplevel(?=file)|ignore)\w*[ \t]*$", text, re.MULTILINE)
        usages, compiler = sorted(lines), ""
    mains, ignored = (
        [file.parent / name.strip() for name, usage in usages if usage == kind] for kind in ("toplevel", "ignore")
    )
    return Readme(mains, ignored, _ENGINES.get(compiler))


def _from_json(text: str) -> tuple[list[tuple[str, str]], str]:
    settings = json.loads(text)
    usages = [(str(item["filename"]), item.get("usage", "toplevel")) for item in settings.get("sources", [])]
    compiler = settings.get("process", {}).get("compiler")
    if isinstance(compiler, dict):
        usual = "latex" if compiler.get("output") == "dvi" else "pdflatex"
        compiler = "xelatex" if compiler.get("engine") == "xetex" else usual
    return usages, str(compiler)
