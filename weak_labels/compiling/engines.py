"""Guesses which TeX engine a paper needs, and refuses a paper that needs one which pagefork does not run."""

import re
from pathlib import Path

from pagefork.errors import PageforkError

_PACKAGE = r"\\(?:usepackage|RequirePackage)\s*(?:\[[^]]{0,2000}\])?\s*\{[^}]{0,500}\b"
_CLASS = r"\\documentclass\s*(?:\[[^]]{0,2000}\])?\s*\{"
_NEEDS_LUA = re.compile(
    rf"\\directlua\b|{_PACKAGE}(lua(code|texja|textra|mplib|colorx?|otfload|-ul)|selnolig)\b|{_CLASS}(ltj\w+|jlreq)\}}"
)
_NEEDS_UNICODE = re.compile(
    rf"{_PACKAGE}(fontspec|polyglossia|unicode-math|xeCJK|xltxtra|mathspec|ctex|xepersian|bidi|zxjatype)\b"
    r"|\{ctex\w+\}|\\babelfont\b"
)
_NEEDS_DVIPS = re.compile(_PACKAGE + r"(pstricks|pst-\w+|psfrag|psfig|epsf)\b|[\[,]\s*dvips\s*[],]|\\input[ {]epsf\b")
_ASKS_ENGINE = re.compile(
    r"\\if(xetex|luatex|pdftex|tutex|pdf)\b|\\pdfoutput\s*=?\s*1|\\if(x|defined)\s*\\directlua", re.IGNORECASE
)
_ASKS_PDFTEX = re.compile(r"pdftex\s*[],]|\\pdfoutput")
_EDITOR_COMMENT = re.compile(r"^\s*%+\s*!\s*TeX\s+(?:TS-)?program\s*=\s*(\w+)", re.IGNORECASE | re.MULTILINE)
_OTHER_ENGINES = {
    "upLaTeX": re.compile(rf"{_CLASS}u[jt](article|book|report)\}}|\\documentclass\s*\[[^]]{{0,200}}\buplatex\b"),
    "pLaTeX": re.compile(rf"{_CLASS}(js|j|t)(article|book|report)\}}"),
    "ConTeXt": re.compile(r"\\starttext\b"),
    "plain TeX": re.compile(r"\\(bye|magnification)\b|\\input\s+(harvmac|amstex|phyzzx|lanlmac)\b"),
}


def guess_engines(source: str, files: list[Path], opening: str) -> tuple[str, ...]:
    """The engines to try in turn.

    `source` is all that the main file reads, without comments. `opening` is the main file's first lines with theirs,
    where editors note the engine.
    """
    refuse_other_engines(source, "upLaTeX", "pLaTeX")
    noted = found[1].lower() if (found := _EDITOR_COMMENT.search(opening)) else ""
    if noted in ("lualatex", "xelatex"):
        return (noted, "pdflatex")
    for needs, engines in ((_NEEDS_LUA, ("lualatex",)), (_NEEDS_UNICODE, ("xelatex", "lualatex"))):
        if needs.search(source):
            return ("pdflatex", *engines) if _ASKS_ENGINE.search(source) else (*engines, "pdflatex")
    suffixes = {file.suffix.lower() for file in files}
    has_postscript, has_pdf = bool(suffixes & {".eps", ".ps"}), ".pdf" in suffixes
    if suffixes & {".png", ".jpg", ".jpeg"} or ".pdf}" in source:
        return ("pdflatex",)
    if _NEEDS_DVIPS.search(source):
        wants_dvips = has_postscript or not has_pdf
    else:
        wants_dvips = has_postscript and not has_pdf and not _ASKS_PDFTEX.search(source)
    return ("latex", "pdflatex") if wants_dvips else ("pdflatex",)


def refuse_other_engines(source: str, *engines: str) -> None:
    """Raises if the source is written for one of these engines."""
    for engine in engines:
        if _OTHER_ENGINES[engine].search(source):
            raise lacking(engine)


def lacking(engine: str) -> PageforkError:
    return PageforkError(f"the paper is written for {engine}, which pagefork does not run")
