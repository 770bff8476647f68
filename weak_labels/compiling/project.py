"""Chooses the files to compile in a paper's folder, and the engine. It follows a 00README, or guesses as arXiv does."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pagefork.errors import PageforkError
from pagefork.weak_labels.compiling.engines import guess_engines, refuse_other_engines
from pagefork.weak_labels.compiling.readme import Readme, find_readme, parse_readme

DOCUMENTS = (".tex", ".ltx", ".latex")
USUAL_NAMES = ("main", "ms", "paper")
_TEXTS = (*DOCUMENTS, ".sty", ".cls", ".bbl", ".bib", ".tikz", ".pdf_tex")
_COMMENT = re.compile(r"(?<!\\)%[^\r\n]*")
_CLASS = re.compile(r"\\document(?:class|style)\s*(?:\[[^]]{0,2000}\]\s*)?\{([^}]{0,200})")
_NAMED = re.compile(r"\\(?:input|include|subfile|usepackage|documentclass)\b\s*(?:\[[^]]{0,2000}\])?\s*(\{[^{}]*|\S+)")
_PATH = re.compile(r"[{ ,=]([^{}\\\n,=]{1,200}/[^{}\\\n,]{0,200})(?=[},\n])")
_DECLARES_ENCODING = re.compile(r"\[(?!utf8)\w+\]\s*\{inputenc\}|\\begin\{CJK\*?\}\{(?!UTF8)")


class Project(NamedTuple):
    main: Path
    root: Path  # The paper's top folder.
    cwd: Path  # The folder in which TeX runs.
    engines: tuple[str, ...]  # They are tried in turn.


def read_text(file: Path) -> str:
    """Reads UTF-8, and takes any byte that is not UTF-8 for Windows' Latin-1, since old sources mix the two."""
    # pdfTeX would drop a combining accent, so accents are composed with their letters.
    text = unicodedata.normalize("NFC", file.read_text("utf-8-sig", "surrogateescape"))
    return re.sub("[\udc80-\udcff]", lambda byte: bytes([ord(byte[0]) & 0xFF]).decode("cp1252", "replace"), text)


def has_class(text: str) -> bool:
    """Whether the text begins a whole document. A figure or a chapter that can be compiled alone does not count."""
    found = _CLASS.search(_COMMENT.sub("", text))
    return bool(found and found[1].strip() not in ("standalone", "subfiles"))


def is_supplement(name: str) -> bool:
    return bool(re.search("supp|appendix|response|letter|rebuttal|slides", name, re.IGNORECASE))


def prepare(root: Path) -> list[Project]:
    """Fixes what worked only on the author's machine. Returns the documents that make up the paper, in order."""
    files = [file for file in sorted(root.rglob("*")) if file.is_file()]
    texts = {file: _COMMENT.sub("", read_text(file)) for file in files if file.suffix.lower() in _TEXTS}
    by_name = {str(file).lower(): file for file in files}
    readme = find_readme(files)
    listed, ignored, engine = parse_readme(readme, read_text(readme)) if readme else Readme()
    named = [path for path in listed if path.suffix.lower() in DOCUMENTS]
    if missing := [path for path in named if str(path).lower() not in by_name]:
        raise PageforkError(f"00README names a main file that is missing: {missing[0].name}")
    trees = {
        file: _tree(file, root, texts, by_name)
        for file in texts
        if file.suffix.lower() in DOCUMENTS and file not in ignored and file.relative_to(root).parts[0] != "anc"
    }
    mains = [by_name[str(path).lower()] for path in named] or [_likeliest_main(trees, texts)]
    projects = []
    for main in mains:
        source = "".join(texts.get(file, "") for file in trees.get(main, [main]))
        if not _DECLARES_ENCODING.search(source):
            _recode(list(texts))
        cwd = max(main.parent, root, key=lambda folder: len(list(_included(texts.get(main, ""), folder, by_name))))
        _link_other_cases(source, cwd, root)
        engines = (engine,) if engine else guess_engines(source, files, read_text(main)[:2000])
        projects.append(Project(main, root, cwd, engines))
    return projects


def _included(text: str, folder: Path, by_name: dict[str, Path]) -> Iterator[Path]:
    for names in _NAMED.findall(text):
        for name in names.strip('{"').split(","):
            paths = (str(folder / f"{name.strip()}{suffix}").lower() for suffix in (".tex", "", ".sty", ".cls"))
            yield from [by_name[path] for path in paths if path in by_name][:1]


def _tree(main: Path, root: Path, texts: dict[Path, str], by_name: dict[str, Path]) -> list[Path]:
    """The file, followed by the paper's other files that it reads, directly or not."""
    tree = [main]
    for file in tree:
        found = (other for folder in (main.parent, root) for other in _included(texts.get(file, ""), folder, by_name))
        tree += dict.fromkeys(other for other in found if other not in tree)
    return tree


def _likeliest_main(trees: dict[Path, list[Path]], texts: dict[Path, str]) -> Path:
    """Prefers a document that is near the top folder, is not a supplement, has its own `.bbl`, and is long."""

    def is_document(tree: list[Path]) -> bool:
        return has_class("\n".join(texts.get(file, "") for file in tree))

    def rank(file: Path) -> tuple[bool | int, ...]:
        source = "".join(texts.get(part, "") for part in trees[file] if part.suffix.lower() in DOCUMENTS)
        is_whole = file not in included and bool(re.search(r"\\begin\s*\{document\}", source))
        is_extra, usual_name = is_supplement(file.stem), file.stem.lower() in USUAL_NAMES
        return is_whole, -len(file.parts), not is_extra, file.with_suffix(".bbl").exists(), usual_name, len(source)

    documents = [file for file, tree in trees.items() if is_document(tree)]
    included = {part for file in documents for part in trees[file][1:]}
    if not documents:
        refuse_other_engines("\n".join(texts[file] for file in trees), "ConTeXt", "plain TeX")
        raise PageforkError("no .tex file has a \\documentclass")
    return max(documents, key=rank)


def _recode(files: list[Path]) -> None:
    """Rewrites the files as UTF-8. Old LaTeX took any byte as it came, and today's drops bytes that are not UTF-8."""
    for file in files:
        file.write_text(read_text(file), "utf-8")


def _link_other_cases(source: str, cwd: Path, root: Path) -> None:
    """Links folders under the letter case that the source uses. TeX ignores the case of a file, but not of a folder."""
    for path in set(_PATH.findall(source)):
        folder = cwd
        for part in PurePosixPath(path.strip(' "') + "file").parent.parts:
            if part == ".." and folder != root:
                folder = folder.parent
                continue
            entries = {entry.name: entry for entry in folder.iterdir()}
            twins = [entry for name, entry in entries.items() if name.lower() == part.lower() and entry.is_dir()]
            if not twins:
                break
            if part not in entries:
                (folder / part).symlink_to(twins[0].name)
            folder = twins[0]
