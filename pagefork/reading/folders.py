"""Finds the PDFs and images in a folder, for `parse`, `import` and `view`."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pagefork.errors import PageforkError
from pagefork.reading.office import CONVERT, OFFICE_SUFFIXES, office_kind
from pagefork.reading.skipped import Skipped
from pagefork.storage import files

SUFFIXES = (".pdf", ".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".gif")
FIGURES = ".figures"  # `parse` keeps a document's graphics in a folder whose name ends with this.
_OFFICE = f"office files; make a PDF of each first, with `{CONVERT} FILE`"


def documents_in(folder: str, skipped: Skipped) -> Iterator[tuple[str, PurePosixPath]]:
    """Yields the location and the relative path of each document under the folder.

    Other files are counted in `skipped`.
    """
    fs, root = files.locate(folder)
    is_local = files.is_local(folder)
    for parent, subfolders, names in os.walk(root, onerror=_refuse) if is_local else fs.walk(root, on_error="raise"):
        below = PurePosixPath(parent).relative_to(root)
        for name in sorted(subfolders):
            if name.startswith("."):
                skipped.add("hidden files and folders", below / name)
            elif name.endswith(FIGURES):
                skipped.add("folders of figures from an earlier parse", below / name)
            elif is_local and Path(parent, name).is_symlink():
                skipped.add("links to folders", below / name)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and not name.endswith(FIGURES))
        for name in sorted(filter(None, names)):  # An object store may list a folder's own marker, with no name.
            path = str(PurePosixPath(parent, name))
            if name.startswith("."):
                skipped.add("hidden files and folders", below / name)
            elif not name.lower().endswith(SUFFIXES):
                # Reading the start of every other file of an object store would take a request each.
                is_office = office_kind(Path(path)) if is_local else name.lower().endswith(OFFICE_SUFFIXES)
                skipped.add(_OFFICE if is_office else "files that are not named as a PDF or an image", below / name)
            else:
                yield path if is_local else fs.unstrip_protocol(path), below / name


def _refuse(error: OSError) -> None:
    raise PageforkError(f"{error.filename} cannot be listed: {error.strerror}")
