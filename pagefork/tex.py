"""Runs TeX and its helpers on a stranger's files.

TeX's own switches are not enough: with `openin_any=p` and no shell escape, `\\pdfobj stream file` still copies any
readable file into the PDF. So the kernel confines it, with Landlock.
"""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from py_landlock import AccessFs, Landlock, LandlockError, get_abi_version

from pagefork.errors import PageforkError

MAX_MEMORY_BYTES = 4 << 30
MAX_FILE_BYTES = 1 << 30

_SYSTEM = (
    "/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/share", "/etc/alternatives",
    "/etc/ld.so.cache", "/etc/fonts", "/etc/ghostscript", "/etc/papersize", "/etc/perl", "/var/lib/ghostscript",
    "/dev/urandom",
)  # fmt: skip

# No links: we read the results from outside the confinement.
_PLAIN_FILES = (
    AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.MAKE_REG
    | AccessFs.MAKE_DIR | AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR | AccessFs.REFER
)  # fmt: skip


def require_tex() -> None:
    """Raises unless this machine can run TeX confined."""
    for program in ("pdflatex", "kpsewhich", "setpriv", "prlimit"):
        if not shutil.which(program):
            raise PageforkError(f"{program} is not installed; `make setup` installs all that labelling needs")
    try:
        get_abi_version()
    except LandlockError as error:
        raise PageforkError(f"TeX cannot be confined without Landlock (Linux 5.13 or later): {error}") from error


@dataclass(frozen=True)
class Sandbox:
    """One writable folder and one deadline, for all the programs that a paper needs."""

    folder: Path
    deadline: float  # on the clock of `time.monotonic`

    def run(self, command: Sequence[str], cwd: Path, **environment: str) -> int:
        """Returns the exit status. Raises TimeoutError at the deadline."""
        readable = _readable()
        # Landlock binds a thread and its children for good, so each command gets a thread to spend.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(self._confine_and_run, command, cwd, environment, readable).result()

    def _confine_and_run(
        self, command: Sequence[str], cwd: Path, environment: dict[str, str], readable: Sequence[Path]
    ) -> int:
        rules = Landlock(strict=False).add_path_rule(self.folder, access=_PLAIN_FILES)
        rules.add_path_rule(os.devnull, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
        for path in readable:
            listing = AccessFs.READ_DIR if path.is_dir() else AccessFs(0)
            rules.add_path_rule(path, access=AccessFs.READ_FILE | AccessFs.EXECUTE | listing)
        rules.apply()

        left_s = max(self.deadline - time.monotonic(), 0)
        limits = [f"--as={MAX_MEMORY_BYTES}", f"--fsize={MAX_FILE_BYTES}", f"--cpu={int(left_s) + 2}", "--core=0"]
        home = str(self.folder)
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "prlimit", *limits, *command],
            cwd=cwd,
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "openout_any": "p", **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            return process.wait(left_s)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise TimeoutError(command[0]) from None


@cache
def _readable() -> list[Path]:
    """The system's programs and libraries, and the TeX installation without the user's own tree."""
    trees = "$TEXMFROOT:$TEXMFDIST:$TEXMFLOCAL:$TEXMFSYSVAR:$TEXMFSYSCONFIG:$SELFAUTOLOC"
    found = subprocess.run(["kpsewhich", f"-expand-var={trees}"], capture_output=True, text=True, check=True).stdout
    paths = map(Path, (*_SYSTEM, *found.strip().split(":")))
    return [path for path in paths if path.is_absolute() and path.exists() and path != Path("/")]
