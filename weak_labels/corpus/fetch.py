"""Downloads papers' sources from arXiv, one at a time and at the rate that it asks of programs."""

import gzip
import time
import zlib
from pathlib import Path

import httpx
import tenacity

from pagefork.dataset.arxiv import ArxivId
from pagefork.errors import PageforkError
from pagefork.storage import files
from pagefork.storage.output import Output
from pagefork.weak_labels.compiling.unpack import MAX_BYTES, check_size

SERVER = "https://export.arxiv.org"
INTERVAL_S = 3.0
_ATTEMPTS = 5
_LONGEST_WAIT_S = 600


class _BusyError(PageforkError):
    pass


class _CutOffError(PageforkError):
    pass


class _Download(Output):
    """A download replaces nothing, so no file counts as its own."""

    def is_ours(self, name: str) -> bool:
        return False


class Fetcher:
    def __init__(self, folder: Path, server: str = SERVER, interval_s: float = INTERVAL_S) -> None:
        self._folder, self._interval_s, self._next_at = folder, interval_s, 0.0
        # The hook runs for redirects too, which also count towards the rate.
        hooks = {"request": [self._wait_for_turn]}
        headers = {"User-Agent": "pagefork", "Accept-Encoding": "identity"}
        self._client = httpx.Client(
            base_url=server, headers=headers, timeout=60, follow_redirects=True, event_hooks=hooks
        )

    def fetch(self, paper: ArxivId) -> bool:
        """Returns False if the file was already there."""
        name = f"{paper.stem}.gz"
        if (target := self._folder / name).exists():
            if not _is_whole_gzip(target):
                raise PageforkError(f"{target} exists, and is not a whole gzip file; move it, and run this again")
            return False
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((httpx.TransportError, _BusyError, _CutOffError)),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=tenacity.wait_exponential(self._interval_s),
            reraise=True,
        )
        with _Download(str(self._folder.absolute()), name).held() as output:
            files.make_folder(output.scratch)
            try:
                retrying(self._download, paper, partial := Path(output.scratch, name))
            except httpx.HTTPError as error:
                raise PageforkError(f"the download failed: {error!r}") from error
            output.move_in(str(partial), name)
        return True

    def _wait_for_turn(self, _: httpx.Request) -> None:
        time.sleep(max(self._next_at - time.monotonic(), 0))
        self._next_at = time.monotonic() + self._interval_s

    def _download(self, paper: ArxivId, file: Path) -> None:
        with self._client.stream("GET", f"/e-print/{paper.paper}{paper.version}") as response:
            status = response.status_code
            if status == 429 or status >= 500:
                asked = response.headers.get("Retry-After", "")
                self._next_at = max(
                    self._next_at, time.monotonic() + min(int(asked) if asked.isdecimal() else 0, _LONGEST_WAIT_S)
                )
                raise _BusyError(f"the server answered {status} on every try")
            if status != 200:
                raise PageforkError("arXiv has no such paper" if status == 404 else f"the server answered {status}")
            with file.open("wb") as stream:
                # arXiv declares its gzip as a content encoding, and we keep the file compressed.
                for chunk in response.iter_raw():
                    stream.write(chunk)
                    check_size(stream.tell())
        with file.open("rb") as stream:
            opening = stream.read(4)
        if not opening.startswith(b"\x1f\x8b"):
            raise PageforkError("arXiv has only a PDF of it" if opening == b"%PDF" else "the server sent no source")
        if not _is_whole_gzip(file):  # A server that sends no length can close early with no sign of it.
            raise _CutOffError("the download was cut off on every try")


def _is_whole_gzip(file: Path) -> bool:
    try:
        with gzip.open(file) as unpacked:
            while unpacked.read(1 << 20) and unpacked.tell() <= MAX_BYTES:
                pass
    except (EOFError, gzip.BadGzipFile, zlib.error, IsADirectoryError):
        return False
    return file.stat().st_size > 0
