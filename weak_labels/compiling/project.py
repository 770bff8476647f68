"""What to compile in a paper's folder, and with which engine: as its 00README says, or else as arXiv would guess."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pagefork.errors import PageforkError

DOCUMENTS = (".tex", ".ltx", ".latex")
_TEXTS = (*DOCUMENTS, ".sty", ".cls", ".bbl", ".bib", ".tikz", ".pdf_tex")
_COMMENT = re.compile(r"(?<!\\)%[^\r\n]*")
_CLASS = re.compile(r"\\document(?:class|style)\s*(?:\[[^]]{0,2000}\]\s*)?\{([^}]{0,200})")
_NAMED = re.compile(r"\\(?:input|include|subfile|usepackage|documentclass)\b\s*(?:\[[^]]{0,2000}\])?\s*(\{[^{}]*|\S+)")
_PATH = re.compile(r"[{ ,=]([^{}\\\n,=]{1,200}/[^{}\\\n,]{0,200})(?=[},\n])")
_PACKAGE = r"\\(?:usepackage|RequirePackage)\s*(?:\[[^]]{0,2000}\])?\s*\{[^}]{0,500}\b"
_NEEDS_UNICODE = re.compile(_PACKAGE + r"(fontspec|polyglossia|unicode-math|xeCJK|xltxtra|mathspec|ctex)\b|\{ctex\w+\}")
_NEEDS_DVIPS = re.compile(_PACKAGE + r"(pstricks|pst-\w+|psfrag|psfig|epsf)\b|[\[,]\s*dvips\s*[],]|\\input[ {]epsf\b")
_ASKS_ENGINE = re.compile(r"\\if(xetex|luatex|pdftex|tutex|pdf)\b|\\pdfoutput\s*=?\s*1", re.IGNORECASE)
_DECLARES_ENCODING = re.compile(r"\[(?!utf8)\w+\]\s*\{inputenc\}|\\begin\{CJK\*?\}\{(?!UTF8)")
_ENGINES = {"pdflatex": "pdflatex", "latex": "latex", "latex+dvips_ps2pdf": "latex", "xelatex": "xelatex"}


class Project(NamedTuple):
    main: Path
    root: Path  # of the paper
    cwd: Path  # where TeX runs
    engines: tuple[str, ...]  # to try in turn


def read_text(file: Path) -> str:
    """UTF-8, where a byte that is not UTF-8 is Windows' Latin-1: old sources mix the two."""
    text = file.read_text("utf-8-sig", "surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: bytes([ord(byte[0]) & 0xFF]).decode("cp1252", "replace"), text)


def has_class(text: str) -> bool:
    """Whether it opens a document, and not a figure or a chapter that can be compiled alone."""
    found = _CLASS.search(_COMMENT.sub("", text))
    return bool(found and found[1].strip() not in ("standalone", "subfiles"))


def prepare(root: Path) -> list[Project]:
    """Mends what only worked on the author's machine. Returns the documents that make the paper, in order."""
    files = [file for file in sorted(root.rglob("*")) if file.is_file()]
    texts = {file: _COMMENT.sub("", read_text(file)) for file in files if file.suffix.lower() in _TEXTS}
    by_name = {str(file).lower(): file for file in files}
    named, ignored, engine = _read_readme(root, files)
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
        projects.append(Project(main, root, cwd, (engine,) if engine else _guess_engines(source, files)))
    return projects


def _read_readme(root: Path, files: list[Path]) -> tuple[list[Path], list[Path], str | None]:
    """The main files, those to ignore, and the engine. An archive may wrap the paper in one more folder."""
    readmes = [file for file in files if file.name.lower() in ("00readme.json", "00readme.xxx", "00readme")]
    top = min((len(file.parts) for file in files), default=0)
    readme = min(
        (file for file in readmes if len(file.parts) == top), key=lambda f: f.suffix.lower() != ".json", default=None
    )
    if readme is None:
        return [], [], None
    if readme.suffix.lower() != ".json":
        lines = re.findall(r"^[ \t]*(\S.*)[ \t](toplevelfile|ignore)[ \t]*$", read_text(readme), re.MULTILINE)
        usages, compiler = sorted((name.strip(), usage.removesuffix("file")) for name, usage in lines), None
    else:
        try:
            settings = json.loads(read_text(readme))
            usages = [(str(item["filename"]), item.get("usage", "toplevel")) for item in settings.get("sources", [])]
            compiler = settings.get("process", {}).get("compiler")
            if isinstance(compiler, dict):
                usual = "latex" if compiler.get("output") == "dvi" else "pdflatex"
                compiler = "xelatex" if compiler.get("engine") == "xetex" else usual
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PageforkError(f"00README.json cannot be read: {error!r}") from error
    mains = [readme.parent / name for name, usage in usages if usage == "toplevel" and name.lower().endswith(DOCUMENTS)]
    ignored = [readme.parent / name for name, usage in usages if usage == "ignore"]
    return mains, ignored, _ENGINES.get(str(compiler))


def _included(text: str, folder: Path, by_name: dict[str, Path]) -> Iterator[Path]:
    for names in _NAMED.findall(text):
        for name in names.strip('{"').split(","):
            paths = (str(folder / f"{name.strip()}{suffix}").lower() for suffix in (".tex", "", ".sty", ".cls"))
            yield from [by_name[path] for path in paths if path in by_name][:1]


def _tree(main: Path, root: Path, texts: dict[Path, str], by_name: dict[str, Path]) -> list[Path]:
    """A file, and those of the paper's that it reads."""
    tree = [main]
    for file in tree:
        found = (other for folder in (main.parent, root) for other in _included(texts.get(file, ""), folder, by_name))
        tree += dict.fromkeys(other for other in found if other not in tree)
    return tree


def _likeliest_main(trees: dict[Path, list[Path]], texts: dict[Path, str]) -> Path:
    """Near the top, no supplement, with a bibliography made for it, and long."""

    def is_document(tree: list[Path]) -> bool:
        return has_class("\n".join(texts.get(file, "") for file in tree))

    def rank(file: Path) -> tuple[bool | int, ...]:
        source = "".join(texts.get(part, "") for part in trees[file] if part.suffix.lower() in DOCUMENTS)
        is_whole = file not in included and bool(re.search(r"\\begin\s*\{document\}", source))
        is_extra = bool(re.search("supp|appendix|response|letter|rebuttal|slides", file.stem, re.IGNORECASE))
        usual_name = file.stem.lower() in ("main", "ms", "paper")
        return is_whole, -len(file.parts), not is_extra, file.with_suffix(".bbl").exists(), usual_name, len(source)

    documents = [file for file, tree in trees.items() if is_document(tree)]
    included = {part for file in documents for part in trees[file][1:]}
    if not documents:
        raise PageforkError("no .tex file has a \\documentclass")
    return max(documents, key=rank)


def _guess_engines(source: str, files: list[Path]) -> tuple[str, ...]:
    suffixes = {file.suffix.lower() for file in files}
    only_postscript = suffixes & {".eps", ".ps"} and not suffixes & {".pdf", ".png", ".jpg", ".jpeg"}
    if _NEEDS_UNICODE.search(source):
        return ("pdflatex", "xelatex") if _ASKS_ENGINE.search(source) else ("xelatex", "pdflatex")
    if _NEEDS_DVIPS.search(source) and not suffixes & {".png", ".jpg", ".jpeg"} and ".pdf}" not in source:
        return ("latex", "pdflatex") if suffixes & {".eps", ".ps"} or ".pdf" not in suffixes else ("pdflatex",)
    return (
        ("latex", "pdflatex")
        if only_postscript and not re.search(r"pdftex\s*[],]|\\pdfoutput", source)
        else ("pdflatex",)
    )


def _recode(files: list[Path]) -> None:
    """LaTeX once took any byte as it came. Now it takes UTF-8, and drops what is not."""
    for file in files:
        file.write_text(read_text(file), "utf-8")


def _link_other_cases(source: str, cwd: Path, root: Path) -> None:
    """TeX forgives the letter case of a file's name, but not that of a folder's."""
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
