"""The client for a `pagefork serve` service."""

import json
import os
import random
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import httpx

from pagefork import events
from pagefork.api.document import Document
from pagefork.api.options import Options
from pagefork.errors import MachineError, PageforkError

KEY_VARIABLE = "PAGEFORK_API_KEY"


@dataclass(frozen=True)
class Client:
    url: str
    timeout_s: float | None = None  # The longest wait between two events. A page on a busy CPU takes minutes.
    api_key: str = field(default_factory=lambda: os.environ.get(KEY_VARIABLE, ""), repr=False)
    patience_s: float = 3600  # How long to keep trying a server whose queue is full.

    def parse(
        self,
        path: str | Path,
        pages: str | None = None,
        *,
        sequential: bool = False,
        layout_only: bool = False,
        categories: Sequence[str] | str = (),
        disabled_repairs: Sequence[str] | str = (),
        no_text_layer: bool = False,
        effort: str = "auto",
        password: str | None = None,
    ) -> Document:
        """Parses a PDF or an image. `pages` counts from 1, as in `"1,5-10"`."""
        names, repairs = (
            (typed,) if isinstance(typed, str) else tuple(typed) for typed in (categories, disabled_repairs)
        )
        options = Options(
            pages, sequential, layout_only, names, disabled_repairs=repairs, no_text_layer=no_text_layer, effort=effort
        )
        found = self.stream(path, replace(options, password=password))
        return Document(tuple(event.page for event in found if isinstance(event, events.PageDone)))

    def stream(self, path: str | Path, options: Options | None = None, name: str = "") -> Iterator[events.Event]:
        """Yields regions as they finish, and pages in order. Closing the iterator ends the server's work."""
        import tenacity  # `import pagefork` must work on a machine that has only torch and transformers.

        asked = asdict((options or Options()).with_own_password())
        form = {key: value for key, value in asked.items() if value} | {"stream": True}
        name = os.fsencode(name or Path(path).name).decode(errors="replace")
        while_busy = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda response: response.status_code in (429, 503)),
            wait=_pause_s,
            stop=tenacity.stop_after_delay(self.patience_s),
            retry_error_callback=_last_response,
        )
        with self._http() as http, Path(path).open("rb") as file:

            def post() -> httpx.Response:
                request = http.build_request("POST", "/v1/parse", files={"file": (name, file)}, data=form)
                response = http.send(request, stream=True)
                if not response.is_success:
                    response.read()
                return response

            with closing(while_busy(post)) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield from _events(response)

    def model(self) -> dict[str, Any]:
        """The server's entry in `GET /v1/models`."""
        with self._http() as http:
            response = http.get("/v1/models")
        if not response.is_success:
            raise _refusal(response)
        return response.json()["data"][0]

    @contextmanager
    def _http(self) -> Iterator[httpx.Client]:
        try:
            with httpx.Client(
                base_url=self.url,
                headers={b"Authorization": f"Bearer {self.api_key.strip()}".encode()} if self.api_key.strip() else {},
                timeout=httpx.Timeout(self.timeout_s, connect=10),
                verify=_certificates(),
                # A request for this machine must not go through a proxy that the environment names.
                trust_env=httpx.URL(self.url).host not in ("localhost", "127.0.0.1", "::1"),
            ) as http:
                yield http
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise MachineError(f"no answer from {self.url}: {error}") from error


@cache
def _certificates() -> ssl.SSLContext:
    """Loading them takes 20 ms, which each request would otherwise spend."""
    return httpx.create_ssl_context()


def _last_response(state: Any) -> httpx.Response:
    return state.outcome.result()


def _pause_s(state: Any) -> float:
    """As long as the server asks, or up to twice that, so that refused clients do not all return at once."""
    asked = _last_response(state).headers.get("retry-after", "")
    return (int(asked) if asked.isdecimal() else 1) * random.uniform(1, 2)


def _events(response: httpx.Response) -> Iterator[events.Event]:
    for data in map(json.loads, response.iter_lines()):
        if data["type"] == "done":
            return
        if data["type"] == "error":
            raise PageforkError(data["detail"])
        yield events.from_dict(data)
    raise MachineError("the server's answer was cut off")


def _refusal(response: httpx.Response) -> PageforkError:
    is_json = response.headers.get("content-type") == "application/json"
    return PageforkError(f"{response.json().get('detail') if is_json else response.text} (HTTP {response.status_code})")
