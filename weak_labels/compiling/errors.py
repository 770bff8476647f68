"""Finds the errors after which TeX prints a piece of the source as if it were text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# After an error's message, TeX shows what it has read on one line, and what it will read next on the line below.
_ERROR = re.compile(
    r"^PF (?P<step>\d+) "
    r"|^! (?P<unknown>Undefined control sequence)\.\n.*\n *[{\[]\s*[^\s}\]]"
    r"|^! (?:LaTeX Error: )?(?P<other>Environment \S+ undefined|Missing \\begin\{document\}|Illegal unit of measure)",
    re.MULTILINE,
)


class TexError(NamedTuple):
    message: str
    after: int  # The serial of the step that TeX had begun last. What it prints is in that step or in the next one.


def printing_errors(log: str) -> Iterator[TexError]:
    """An unknown command counts only if it has an argument, since it prints nothing by itself."""
    step = 0
    for found in _ERROR.finditer(log) if "\n! " in log else ():
        if found["step"]:
            step = int(found["step"])
        else:
            yield TexError(found["unknown"] or found["other"], step)
