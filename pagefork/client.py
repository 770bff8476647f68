"""The Python side of `POST /v1/parse`."""

from dataclasses import dataclass
from pathlib import Path

import httpx

from pagefork.document import Document
from pagefork.errors import PageforkError


@dataclass(frozen=True)
class Client:
    url: str
    timeout_s: float | None = None  # a long file on a CPU takes hours

    def parse(self, path: str | Path, pages: str | None = None) -> Document:
        """Parses a PDF or an image. `pages` counts from 1, as in `"1,5-10"`."""
        url = f"{self.url.rstrip('/')}/v1/parse"
        try:
            # A proxy named in the environment would take a request for this machine off it.
            local = httpx.URL(url).host in ("localhost", "127.0.0.1", "::1")
            with Path(path).open("rb") as file:
                response = httpx.post(
                    url,
                    files={"file": (Path(path).name, file)},
                    data={"pages": pages} if pages else None,
                    timeout=httpx.Timeout(self.timeout_s, connect=10),
                    trust_env=not local,
                )
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise PageforkError(f"no answer from {self.url}: {error}") from error
        if not response.is_success:
            is_json = response.headers.get("content-type") == "application/json"
            detail = response.json().get("detail") if is_json else response.text
            raise PageforkError(f"{detail} (HTTP {response.status_code})")
        return Document.from_json(response.content)
