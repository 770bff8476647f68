"""Has Chromium print HTML as a tagged PDF, with no scripts, no network and no other file."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress

from pagefork.errors import MachineError, UnfitMachineError
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels.printing.faces import Face, font_configuration

# Chromium prints by a script of its own, so this policy stops the page's scripts where a switch would stop both.
_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\"><title>Document</title>"
)
_SWITCHES = (
    "--headless", "--disable-gpu", "--no-first-run", "--no-pdf-header-footer", "--disable-extensions",
    "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
    "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--font-render-hinting=none",
)  # fmt: skip


def _find_chromium() -> str:
    if program := shutil.which("chromium") or shutil.which("chromium-browser"):
        return program
    raise UnfitMachineError("chromium is not installed; infra/apt-packages.txt lists all that typesetting needs")


def print_pdf(html: str, faces: Iterable[Face], sandbox: Sandbox) -> bytes:
    """Raises TimeoutError at the sandbox's deadline.

    Only the sandbox's folder and deadline are used. Chromium reserves more address space than TeX's limits allow.
    """
    page, pdf, log = (sandbox.folder / name for name in ("page.html", "page.pdf", "chromium.log"))
    program = _find_chromium()
    page.write_text(_HEAD + html, "utf-8")
    left_s = max(sandbox.deadline - time.monotonic(), 0)
    # If this process dies, `timeout` gets a signal and passes it to all of Chromium's processes.
    supervisor = ["setpriv", "--pdeathsig=TERM", "timeout", "--kill-after=1", f"{left_s + 10:.0f}"]
    switches = [*_SWITCHES, f"--user-data-dir={sandbox.folder / 'profile'}", f"--print-to-pdf={pdf}"]
    if os.geteuid() == 0:  # Chromium refuses to start its own sandbox as root.
        switches.append("--no-sandbox")
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(sandbox.folder),
        "FONTCONFIG_FILE": str(font_configuration(faces, sandbox.folder)),
    }
    command = [*supervisor, program, *switches, page.as_uri()]
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, start_new_session=True)
    try:
        process.wait(left_s)
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if not pdf.exists():
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise MachineError(f"chromium printed nothing, and ended with status {process.returncode}: {last_line}")
    return pdf.read_bytes()
