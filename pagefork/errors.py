"""Errors whose message is written for the user."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_FULL_DISK = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")


class PageforkError(Exception):
    """A fault in the input, the settings or the machine. The message names the cause."""


class TooLargeError(PageforkError):
    """An input is past one of the stated limits."""


class UnreadableError(PageforkError):
    """A user's file, or one of its pages, cannot be read."""


class OfficeFileError(UnreadableError):
    """A user's file is an office document, which must be converted to a PDF first."""


class DamagedFileError(PageforkError):
    """A file that pagefork stored is cut off or corrupt."""


class OutputError(PageforkError):
    """The job may not write to its output, because a file there is not its own or another job holds it."""


class MachineError(PageforkError):
    """The fault is this machine's and not the input's, so the same work may succeed later or elsewhere."""


class UnfitMachineError(MachineError):
    """This machine lacks something that the work needs."""


class ReaderLostError(MachineError):
    """The process that read a user's file failed, crashed or ran out of time."""


class UnfitModelError(PageforkError):
    """The model cannot be loaded. That is not the fault of one file, so it ends a batch."""


class FullDiskError(MachineError):
    """The disk is full. Every later write would fail too, so this ends the whole job."""


@contextmanager
def naming_a_full_disk(folder: str) -> Iterator[None]:
    """Turns a failure to write for lack of space into a FullDiskError that names the place.

    Libraries wrap that failure in errors of their own, and torch's leaves out the cause. So it is recognised by the
    error's text, or else by the space that is left.
    """
    try:
        yield
    except (PageforkError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # torch's CheckpointException does not derive from Exception.
        is_full = any(text in str(error) for text in _FULL_DISK)
        with suppress(OSError):
            usage = shutil.disk_usage(folder)
            is_full |= usage.free < 1 << 16 < usage.total
        if not is_full:
            raise
        raise FullDiskError(f"the disk of {folder} is full; free some space, and run the same command again") from error


def require_version(what: object, found: object, readable: int | str) -> None:
    """Refuses a stored format that this pagefork does not know."""
    if found != readable:
        raise PageforkError(f"{what} has format version {found}; this pagefork reads {readable}")


def kind_of(message: str) -> str:
    """The message without its numbers, names and places, so that similar failures can be counted together."""
    particulars = (
        r"(?<=[a-z]: )(?!LaTeX|Package|pdfTeX).*|`[^']*'|[\d,]+(?= pages)|(?<=^block )\d+|(?<=^ink at )\(.*?\)"
    )
    return re.sub(particulars, "…", re.sub(r", (in blocks? \d|at \().*", "", message))
