"""Runs TeX and its helpers on untrusted files.

TeX's own switches are not enough: with `openin_any=p` and no shell escape, `\\pdfobj stream file` still copies any
readable file into the PDF. So the kernel confines it.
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

from pagefork.errors import MachineError, TooLargeError, UnfitMachineError
from pagefork.sandbox.confinement import launcher

MAX_MEMORY_BYTES = 4 << 30
MAX_FILE_BYTES = 1 << 30
MAX_FOLDER_BYTES = 4 << 30

_PROGRAMS = (
    "pdflatex", "latex", "xelatex", "lualatex", "xdvipdfmx", "dvips", "gs", "bibtex", "makeindex", "kpsewhich",
    "setpriv", "prlimit", "timeout",
)  # fmt: skip
_SYSTEM = (
    "/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/etc/alternatives", "/etc/ld.so.cache",
    "/etc/fonts", "/usr/share/fonts", "/usr/share/fontconfig", "/var/cache/fontconfig", "/etc/papersize",
    "/etc/ghostscript", "/usr/share/ghostscript", "/var/lib/ghostscript", "/usr/share/color", "/usr/share/poppler",
    "/etc/paperspecs", "/etc/perl", "/usr/share/perl", "/usr/share/perl5", "/usr/share/texmf",
    "/usr/local/share/fonts", "/usr/X11R6/lib/X11/fonts", "/usr/share/pandoc",
)  # fmt: skip
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


@cache
def tex_version() -> str:
    """pdfTeX's version line. Raises UnfitMachineError unless this machine can run TeX confined."""
    if program := missing_program():
        raise UnfitMachineError(f"{program} is not installed; infra/apt-packages.txt lists all that labelling needs")
    launcher()
    return subprocess.run(["pdflatex", "--version"], capture_output=True, text=True, check=True).stdout.splitlines()[0]


def missing_program() -> str | None:
    return next((program for program in _PROGRAMS if not shutil.which(program)), None)


@dataclass(frozen=True)
class Sandbox:
    """One writable folder and one deadline, shared by all the programs that a paper needs.

    The folder is their HOME, where TeX's helpers look for scripts to run. So the paper's files go in `work`, below it.
    """

    folder: Path
    deadline: float  # On the clock of `time.monotonic`.

    @property
    def work(self) -> Path:
        return self.folder / "work"

    def run(self, command: Sequence[str], cwd: Path, **environment: str) -> int:
        """Returns the exit status, which is negative after a crash. Raises TimeoutError at the deadline."""
        # Landlock confines the thread that starts the program, so each run uses a new thread.
        with ThreadPoolExecutor(1) as thread:
            process = thread.submit(self._start, command, cwd, environment).result()
            try:
                status = self._wait(process)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        ended_by = -status if status < 0 else status - 128  # bubblewrap reports a signal as a shell does.
        if ended_by in _FROM_OUTSIDE:
            raise MachineError(f"{command[0]} was killed from outside")
        if status in (126, 127):
            raise MachineError(f"{command[0]} could not be started")
        if status and shutil.disk_usage(self.folder).free < 16 << 20:
            raise MachineError(f"the disk of {self.folder.parent} is full")
        return -ended_by if 0 < ended_by < signal.NSIG else status

    def _start(self, command: Sequence[str], cwd: Path, environment: dict[str, str]) -> subprocess.Popen:
        # If this process dies, `timeout` gets a signal and passes it to everything that the command has started.
        supervisor = ["timeout", "--kill-after=1", f"{max(self.deadline - time.monotonic(), 0) + 10:.0f}"]
        limits = ["prlimit", f"--as={MAX_MEMORY_BYTES}", f"--fsize={MAX_FILE_BYTES}", "--core=0"]
        path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
        home = str(self.folder)
        return launcher()(
            [*supervisor, *limits, *command],
            readable=_readable(),
            writable=self.folder,
            cwd=cwd,
            env={"PATH": path, "HOME": home, "TMPDIR": home, "openout_any": "p", **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _wait(self, process: subprocess.Popen) -> int:
        while (left_s := self.deadline - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(left_s, 2))
            with suppress(FileNotFoundError):
                if sum(file.stat().st_size for file in self.folder.rglob("*")) > MAX_FOLDER_BYTES:
                    raise TooLargeError(f"TeX wrote more than {MAX_FOLDER_BYTES >> 20} MiB")
        raise TimeoutError


@cache
def _readable() -> list[Path]:
    """The system's programs and libraries, and the TeX installation without the user's own tree."""
    trees = "$TEXMFROOT:$TEXMFDIST:$TEXMFLOCAL:$TEXMFSYSVAR:$TEXMFSYSCONFIG:$SELFAUTOLOC"
    found = subprocess.run(["kpsewhich", f"-expand-var={trees}"], capture_output=True, text=True, check=True).stdout
    paths = map(Path, (*_SYSTEM, *found.strip().split(":")))
    return [path for path in paths if path.is_absolute() and path.exists() and path != Path("/")]
