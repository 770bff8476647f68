"""Runs a function in a child process, so that an input that hangs or crashes it costs only itself.

Each call forks a new process, so no paper inherits another's memory or state. `serving/reader.py` keeps its processes
instead, since a page takes far less time than a paper, and a process that holds a model's threads cannot safely fork.
"""

import ctypes
import errno
import gc
import multiprocessing
import resource
import signal
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from pagefork.errors import MachineError, PageforkError, TooLargeError
from pagefork.sandbox.tex import MAX_MEMORY_BYTES

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ENOMEM, errno.EMFILE, errno.EAGAIN)


def bounded(function: Callable[[], T], deadline: float) -> T:
    """Raises TimeoutError at the deadline, MachineError for a fault of the machine, and PageforkError for any other."""
    context = multiprocessing.get_context("fork")  # Starting a fresh interpreter would take a tenth of a paper's time.
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(function, sender))
    with receiver:
        with sender:
            child.start()
        try:
            # The extra second lets TeX's own time limit act first.
            if not receiver.poll(max(deadline - time.monotonic(), 0) + 1):
                raise TimeoutError
            result = receiver.recv()
        except (EOFError, ConnectionError):
            child.join()
            if child.exitcode in (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE):
                raise PageforkError("the paper crashed the reader of its PDF") from None
            raise MachineError(f"the paper's process was ended from outside, with status {child.exitcode}") from None
        finally:
            child.kill()
            child.join()
    if isinstance(result, Exception):
        raise result
    return result


def _child(function: Callable[[], object], sender: Connection) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    inherited = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(
        resource.RLIMIT_DATA, (inherited + MAX_MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1])
    )
    # The work makes millions of small tuples with no cycles, and the usual threshold would have them searched often.
    gc.freeze()
    gc.set_threshold(200_000)
    try:
        result = function()
    except (PageforkError, TimeoutError) as error:
        result = error
    except MemoryError:
        result = TooLargeError(f"the paper needs more than {MAX_MEMORY_BYTES >> 20} MiB of memory")
    except Exception as error:  # Among a million papers some will hit a bug of ours, which must fail only those papers.
        place = traceback.extract_tb(error.__traceback__)[-1]
        is_machines = isinstance(error, OSError) and error.errno in _MACHINE_ERRORS
        result = MachineError(str(error)) if is_machines else PageforkError(f"unexpected {error!r} in {place.name}")
    sender.send(result)
