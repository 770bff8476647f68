"""SyncTeX ties a place on a page to a line of the source.

Only glue, kerns and the ends of formulas are read: they report the line where TeX met them, while a printed line
reports the end of its paragraph. Inside a macro's argument, all report the line where the argument closes.
"""

import re
from pathlib import Path

import numpy as np

from pagefork.page import Box, Source
from pagefork.weak_labels.compiling.compile import source_name
from pagefork.weak_labels.compiling.project import Project

_SP_PER_POINT = 65781.76
_INPUT = re.compile(r"^Input:(\d+):(.*)$", re.MULTILINE)
_OFFSET = re.compile(r"^[XY] Offset:(-?\d+)$", re.MULTILINE)
_SHEET = re.compile(r"^\{\d+$", re.MULTILINE)
_RECORD = re.compile(r"^[gk$](\d+),(\d+):(-?\d+),(-?\d+)", re.MULTILINE)


class SyncTeX:
    def __init__(self, file: Path, project: Project) -> None:
        text = file.read_text(errors="replace")
        paths = {int(tag): (project.cwd / name).resolve() for tag, name in _INPUT.findall(text)}
        self._files = {
            tag: source_name(path, project)
            for tag, path in paths.items()
            if path.is_relative_to(project.root) and path.suffix not in (".sty", ".cls", ".aux")
        }
        # Each offset is one inch if the engine writes DVI.
        offsets = [int(offset) for offset in _OFFSET.findall(text)[:2]]
        sheets = (np.array(_RECORD.findall(sheet), dtype=np.int64).reshape(-1, 4) for sheet in _SHEET.split(text)[1:])
        self._sheets = [
            records[np.isin(records[:, 0], list(self._files))] + np.array([0, 0, *offsets]) for records in sheets
        ]

    def locate(self, page_index: int, box: Box) -> Source | None:
        """The source line of the first record inside `box`, or else of the nearest record."""
        if page_index >= len(self._sheets) or not len(records := self._sheets[page_index]):
            return None
        x, y = records[:, 2] / _SP_PER_POINT, records[:, 3] / _SP_PER_POINT
        # A line's first and last records report the end of its paragraph, so the box is narrowed a little.
        inset = min(box.width / 4, 5)
        distance = np.hypot(x - x.clip(box.x0 + inset, box.x1 - inset), 3 * (y - y.clip(box.y0, box.y1)))
        tag, line = records[distance.argmin(), :2].tolist()
        return Source(self._files[tag], line)
