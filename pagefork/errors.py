"""Errors whose message is written for the user."""

import re


class PageforkError(Exception):
    """A fault in the input, the settings or the machine. The message names the cause."""


class TooLargeError(PageforkError):
    """An input is past one of the stated limits."""


class MachineError(PageforkError):
    """The fault is this machine's and not the input's, so the same work may succeed later or elsewhere."""


class UnfitMachineError(MachineError):
    """This machine lacks something that the work needs."""


def require_version(what: object, found: object, readable: int | str) -> None:
    """Refuses a stored format that this pagefork does not know."""
    if found != readable:
        raise PageforkError(f"{what} has format version {found}; this pagefork reads {readable}")


def kind_of(message: str) -> str:
    """A failure or a page's problem without its particulars, so that those alike can be counted."""
    particulars = (
        r"(?<=[a-z]: )(?!LaTeX|Package|pdfTeX).*|`[^']*'|[\d,]+(?= pages)|(?<=^block )\d+|(?<=^ink at )\(.*?\)"
    )
    return re.sub(particulars, "…", message)
