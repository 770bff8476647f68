"""Knows an office document by its content, so that a refusal can say how to convert it."""

import shlex
import zipfile
from contextlib import suppress
from pathlib import Path

CONVERT = "soffice --headless --convert-to pdf"
OFFICE_SUFFIXES = (".doc", ".docx", ".ppt", ".pptx", ".xls", ".xlsx", ".odt", ".odp", ".ods", ".odg", ".rtf")
_SIGNATURES = {b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "a Microsoft Office file", b"{\\rtf": "an RTF document"}
_FOLDERS = {"word": "a Word document", "ppt": "a PowerPoint presentation", "xl": "an Excel workbook"}


def office_kind(path: Path) -> str | None:
    """What the file is, in words, or None if it is no office document or cannot be read."""
    with suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        if not path.is_file():  # Opening a pipe would wait for ever.
            return None
        with path.open("rb") as file:
            head = file.read(1024)
        if head.startswith(b"<?xml") and b"<office:document" in head:
            return "an OpenDocument file"
        if not head.startswith(b"PK"):
            return next((kind for signature, kind in _SIGNATURES.items() if head.startswith(signature)), None)
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if {"content.xml", "META-INF/manifest.xml"} <= set(names):
            return "an OpenDocument file"
        folders = {name.partition("/")[0] for name in names} if "[Content_Types].xml" in names else ()
        return next((kind for folder, kind in _FOLDERS.items() if folder in folders), None)
    return None


def conversion(name: str) -> str:
    """The command for a file of this name. One that is misnamed as a PDF would otherwise be written over."""
    folder = " --outdir converted" if name.lower().endswith(".pdf") else ""
    return f"{CONVERT}{folder} {shlex.quote('./' * name.startswith('-') + name)}"
