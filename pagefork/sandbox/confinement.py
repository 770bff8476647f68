"""Starts a program that can read only some folders, write in one, and open no socket.

Landlock needs no privilege, so it works in a default container. On a kernel without it, bubblewrap does the same with
namespaces. seccomp closes what the first Landlock, that of Linux 5.13 to 5.18, leaves open.
"""

import errno
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from py_landlock import AccessFs, Landlock, LandlockError, get_abi_version

from pagefork.errors import UnfitMachineError

# The writable folder may hold no programs and no links, since we read the results from outside the sandbox.
_PLAIN_FILES = (
    AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.MAKE_REG
    | AccessFs.MAKE_DIR | AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR | AccessFs.REFER
)  # fmt: skip
_REFUSED_CALLS = ("socket", "io_uring_setup", "truncate", "symlink", "symlinkat", "mknod", "mknodat")
# Landlock controls neither a file's mode nor its times. TeX's font scripts and LuaTeX's font cache set them, so these
# calls succeed and do nothing.
_IGNORED_CALLS = ("chmod", "fchmod", "fchmodat", "utime", "utimes", "futimesat", "utimensat")

Launcher = Callable[..., subprocess.Popen]


@cache
def launcher() -> Launcher:
    """A function like `Popen` that also takes the `readable` paths and the `writable` folder.

    It may permanently confine the calling thread too. The program gets SIGTERM when that thread ends.
    """
    _seccomp_filter()
    try:
        get_abi_version()
    except LandlockError as error:
        if refusal := _bubblewrap_refusal():
            raise UnfitMachineError(
                f"TeX cannot be confined: Landlock, from Linux 5.13, is missing ({error}), and {refusal}"
            ) from error
        return under_bubblewrap
    return under_landlock


def under_landlock(
    command: Sequence[str], readable: Sequence[Path], writable: Path, **options: Any
) -> subprocess.Popen:
    rules = Landlock(strict=False).add_path_rule(writable, access=_PLAIN_FILES)
    rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    rules.add_path_rule("/dev/urandom", access=AccessFs.READ_FILE)
    for path in readable:
        listing = AccessFs.READ_DIR if path.is_dir() else AccessFs(0)
        rules.add_path_rule(path, access=AccessFs.READ_FILE | AccessFs.EXECUTE | listing)
    calls = _seccomp_filter()
    rules.apply()
    calls.load()
    return subprocess.Popen(["setpriv", "--pdeathsig", "TERM", *command], **options)


def under_bubblewrap(
    command: Sequence[str], readable: Sequence[Path], writable: Path, **options: Any
) -> subprocess.Popen:
    mounts = [word for path in readable for word in ("--ro-bind", path, path)]
    mounts += ["--dev", "/dev", "--remount-ro", "/dev", "--bind", writable, writable, "--remount-ro", "/"]
    with tempfile.TemporaryFile() as calls:
        _seccomp_filter().export_bpf(calls)
        calls.seek(0)
        flags = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--seccomp", str(calls.fileno())]
        return subprocess.Popen(["bwrap", *flags, *mounts, *command], pass_fds=[calls.fileno()], **options)


def _bubblewrap_refusal() -> str | None:
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    trial = subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"], capture_output=True, text=True)
    return f"bubblewrap cannot run here ({trial.stderr.strip()})" if trial.returncode else None


def _seccomp_filter() -> Any:
    try:
        import pyseccomp
    except RuntimeError as error:
        raise UnfitMachineError(f"TeX cannot be confined without libseccomp: {error}") from error
    calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for names, answer in ((_REFUSED_CALLS, errno.EPERM), (_IGNORED_CALLS, 0)):
        for name in names:
            calls.add_rule(pyseccomp.ERRNO(answer), name)
    return calls
