"""Admission control: checks a request's key or origin, its size, and the queue, before its body is read."""

import asyncio
import hashlib
import hmac
import ipaddress
import re
import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pagefork.api.client import KEY_VARIABLE
from pagefork.serving.service.metrics import Metrics

# A chat request is JSON, which is held in memory. An upload goes to disk.
MAX_BYTES = {"/v1/parse": 512 << 20, "/view": 512 << 20, "/v1/chat/completions": 64 << 20}
STALL_S = 30  # An upload is dropped after this long without bytes, or when it falls this far behind the slowest rate.
SLOWEST_BYTES_PER_S = 10_000
_OPEN = ("/health", "/docs", "/openapi.json", "/static-offline-docs/")


def key_digest(key: str) -> bytes:
    return hashlib.sha256(key.strip().encode()).digest()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(status: int, cause: object) -> Response:
    """An error response. The message is also under `error`, where OpenAI's clients look for it."""
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}.get(status)
    return JSONResponse({"detail": str(cause), "error": {"message": str(cause)}}, status, headers)


class AdmissionMiddleware:
    def __init__(self, app: ASGIApp, key_sha256: bytes | None, queue: int, metrics: Metrics) -> None:
        self._app, self._key_sha256, self._queue, self._metrics = app, key_sha256, queue, metrics
        self._inside = 0
        metrics.open_requests.set_function(lambda: self._inside)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, headers = scope["path"], Headers(scope=scope)
        is_work = path in MAX_BYTES and scope["method"] == "POST"

        async def counted(message: Message) -> None:
            if is_work and message["type"] == "http.response.start":
                self._metrics.requests.labels(path, message["status"]).inc()
            await send(message)

        refused = self._check_origin(headers) if self._key_sha256 is None else self._check_key(path, headers)
        if refused := refused or (self._check_room(path, headers) if is_work else None):
            return await refused(scope, receive, counted)
        if not is_work:
            return await self._app(scope, receive, send)
        self._inside, began = self._inside + 1, time.monotonic()
        try:
            await self._app(scope, _Upload(receive), counted)
        finally:
            self._inside -= 1
            self._metrics.request_seconds.observe(time.monotonic() - began)

    def _check_origin(self, headers: Headers) -> Response | None:
        """Refuses cross-origin requests and DNS rebinding, by which any web page could reach a service on loopback.

        Any port is accepted, since a tunnel may give the service another one.
        """
        host = headers.get("host", "").lower()
        if not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            return refusal(
                403, f"with no API key this answers only as localhost, and not as {host}; set {KEY_VARIABLE}"
            )
        if (origin := headers.get("origin")) is not None and origin.lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return refusal(403, f"with no API key this answers only its own pages, and not those of {origin}")
        return None

    def _check_key(self, path: str, headers: Headers) -> Response | None:
        if self._key_sha256 is None or path == "/" or path.startswith(_OPEN):
            return None
        scheme, _, key = headers.get("authorization", "").encode("latin-1").decode(errors="replace").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(key_digest(key), self._key_sha256):
            return None
        return refusal(401, "the API key is missing or wrong; send it as `Authorization: Bearer KEY`")

    def _check_room(self, path: str, headers: Headers) -> Response | None:
        if not headers.get("content-length", "").isdecimal() or "transfer-encoding" in headers:
            return refusal(411, "a request needs a Content-Length")
        if int(headers["content-length"]) > MAX_BYTES[path]:
            return refusal(413, f"a request to {path} may have at most {MAX_BYTES[path] >> 20} MiB")
        if self._inside >= self._queue:
            return refusal(429, f"the queue is full, with {self._queue} requests")
        return None


class _Upload:
    """Receives a request's body, and gives up on one that stalls. After the body, it waits as long as need be."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._patience_s: float | None = STALL_S

    async def __call__(self) -> Message:
        began = time.monotonic()
        try:
            message = await asyncio.wait_for(self._receive(), self._patience_s)
        except TimeoutError:
            cause = f"the upload stalled: it fell {STALL_S} s behind {SLOWEST_BYTES_PER_S:,} bytes a second"
            raise HTTPException(408, cause, {"Connection": "close"}) from None
        if self._patience_s is not None and message.get("more_body"):
            earned_s = len(message.get("body", b"")) / SLOWEST_BYTES_PER_S
            self._patience_s = min(self._patience_s - (time.monotonic() - began) + earned_s, STALL_S)
        else:
            self._patience_s = None
        return message
