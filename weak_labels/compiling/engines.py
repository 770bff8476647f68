"""Guesses which TeX engine a paper needs, for a paper that does not say."""

import re
from pathlib import Path

_PACKAGE = r"\\(?:usepackage|RequirePackage)\s*(?:\[[^]]{0,2000}\])?\s*\{[^}]{0,500}\b"
_NEEDS_UNICODE = re.compile(_PACKAGE + r"(fontspec|polyglossia|unicode-math|xeCJK|xltxtra|mathspec|ctex)\b|\{ctex\w+\}")
_NEEDS_DVIPS = re.compile(_PACKAGE + r"(pstricks|pst-\w+|psfrag|psfig|epsf)\b|[\[,]\s*dvips\s*[],]|\\input[ {]epsf\b")
_ASKS_ENGINE = re.compile(r"\\if(xetex|luatex|pdftex|tutex|pdf)\b|\\pdfoutput\s*=?\s*1", re.IGNORECASE)
_ASKS_PDFTEX = re.compile(r"pdftex\s*[],]|\\pdfoutput")


def guess_engines(source: str, files: list[Path]) -> tuple[str, ...]:
    """The engines to try in turn. `source` is all that the main file reads, without comments."""
    if _NEEDS_UNICODE.search(source):
        return ("pdflatex", "xelatex") if _ASKS_ENGINE.search(source) else ("xelatex", "pdflatex")
    suffixes = {file.suffix.lower() for file in files}
    has_postscript, has_pdf = bool(suffixes & {".eps", ".ps"}), ".pdf" in suffixes
    if suffixes & {".png", ".jpg", ".jpeg"} or ".pdf}" in source:
        return ("pdflatex",)
    if _NEEDS_DVIPS.search(source):
        wants_dvips = has_postscript or not has_pdf
    else:
        wants_dvips = has_postscript and not has_pdf and not _ASKS_PDFTEX.search(source)
    return ("latex", "pdflatex") if wants_dvips else ("pdflatex",)
