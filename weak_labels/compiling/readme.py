"""Reads arXiv's 00README files, which may be JSON, YAML, TOML, or the older format with one file on each line."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pagefork.errors import PageforkError
from pagefork.weak_labels.compiling.engines import lacking

_READERS: dict[str, Callable[[str], Any]] = {
    ".yml": yaml.safe_load,
    ".yaml": yaml.safe_load,
    ".json": json.loads,
    ".jsn": json.loads,
    ".ndjson": json.loads,
    ".toml": tomllib.loads,
}
README_NAMES = tuple(f"00readme{suffix}" for suffix in (*_READERS, ".xxx", ""))  # The first wins, as on arXiv.
_ENGINES = {name: name for name in ("pdflatex", "latex", "xelatex", "lualatex")} | {"latex+dvips_ps2pdf": "latex"}
_LACKING = {"platex": "pLaTeX", "uplatex": "upLaTeX", "context": "ConTeXt"}


class Readme(NamedTuple):
    mains: Sequence[Path] = ()  # The files to compile, in the order of their pages.
    ignored: Sequence[Path] = ()
    engine: str | None = None


def find_readme(files: Sequence[Path]) -> Path | None:
    """Looks in the top folder that has files, since an archive may wrap the paper in one more folder."""
    depth = min((len(file.parts) for file in files), default=0)
    top = {file.name.lower(): file for file in files if len(file.parts) == depth}
    return next((top[name] for name in README_NAMES if name in top), None)


def parse_readme(file: Path, text: str) -> Readme:
    if read := _READERS.get(file.suffix.lower()):
        try:
            usages, compiler = _from_settings(read(text) or {})
        except (ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError) as error:
            raise PageforkError(f"{file.name} cannot be read: {' '.join(repr(error).split())}") from error
    else:
        lines = re.findall(r"^[ \t]*(\S.*)[ \t](toplevel(?=file)|ignore)\w*[ \t]*$", text, re.MULTILINE)
        usages, compiler = sorted(lines), ""
    if compiler in _LACKING:
        raise lacking(_LACKING[compiler])
    mains, ignored = (
        [file.parent / name.strip() for name, usage in usages if usage == kind] for kind in ("toplevel", "ignore")
    )
    return Readme(mains, ignored, _ENGINES.get(compiler))


def _from_settings(settings: dict[str, Any]) -> tuple[list[tuple[str, str]], str]:
    usages = [(str(item["filename"]), item.get("usage", "toplevel")) for item in settings.get("sources", [])]
    compiler = settings.get("process", {}).get("compiler")
    if isinstance(compiler, dict):
        usual = "latex" if compiler.get("output") == "dvi" else "pdflatex"
        compiler = {"xetex": "xelatex", "luatex": "lualatex"}.get(compiler.get("engine", ""), usual)
    return usages, str(compiler)
