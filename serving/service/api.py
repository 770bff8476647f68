"""The HTTP API. It fetches no URL and reads no path that a request names."""

import asyncio
import json
import shutil
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Any, BinaryIO, Literal, NamedTuple

from fastapi import Depends, FastAPI, Form, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, StreamingResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import SecretStr

from pagefork.api.document import Document
from pagefork.api.options import Options
from pagefork.errors import PageforkError, TooLargeError
from pagefork.events import Event, PageDone, to_line
from pagefork.serving.page_parser import Models
from pagefork.serving.parser import FileParser
from pagefork.serving.service import chat, front
from pagefork.serving.service.admission import AdmissionMiddleware, refusal
from pagefork.serving.service.metrics import Metrics
from pagefork.storage.hub import Weights


class ServiceSettings(NamedTuple):
    weights: Weights  # Its `name` is the one that clients see.
    queue: int  # The most requests at once, whether running or waiting.
    key_sha256: bytes | None
    layout: bytes | None = None  # The file of the user's own layout model.


async def _until_answered() -> AsyncIterator[AsyncExitStack]:
    async with AsyncExitStack() as stack:
        yield stack


Stack = Annotated[AsyncExitStack, Depends(_until_answered)]


async def _refuse_stray_fields(request: Request) -> None:
    """Refuses unknown and repeated fields. FastAPI would ignore the former, and keep only the last of the latter."""
    known = [field.alias for field in request.scope["route"].dependant.body_params]
    for name in request.query_params:
        raise PageforkError(f"{name!r} is in the URL, and options go in the form; its fields are {', '.join(known)}")
    for name, times in Counter(name for name, _ in (await request.form()).multi_items()).items():
        if name not in known:
            raise PageforkError(f"{name!r} is not a field; they are {', '.join(known)}")
        if times > 1 and name not in ("categories", "disabled_repairs"):
            raise PageforkError(f"a request may have one {name}, and this has {times}")


def build_api(
    parser: FileParser, settings: ServiceSettings, metrics: Metrics, is_healthy: Callable[[], Awaitable[bool]]
) -> FastAPI:
    api = FastAPIOffline(
        title="pagefork",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        # This only adds the key's field to the docs page. AdmissionMiddleware checks the key.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
    )
    api.add_middleware(AdmissionMiddleware, key_sha256=settings.key_sha256, queue=settings.queue, metrics=metrics)

    @api.exception_handler(PageforkError)
    async def name_the_cause(_: Request, error: PageforkError) -> Response:
        return refusal(413 if isinstance(error, TooLargeError) else 400, error)

    @api.exception_handler(RequestValidationError)
    async def name_the_field(_: Request, error: RequestValidationError) -> Response:
        return refusal(422, "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5]))

    async def start(stack: AsyncExitStack, file: BinaryIO, name: str, options: Options) -> AsyncIterator[Event]:
        """Waits for the first event, so that a bad file is refused before an answer begins."""
        parsing = parser.parse(await _on_disk(stack, file), name, options)
        events = await stack.enter_async_context(aclosing(metrics.count(parsing)))
        return _after(await anext(events), events)

    @api.get("/", include_in_schema=False)
    async def front_page() -> Response:
        return HTMLResponse(front.front_page(settings.weights.name, needs_key=settings.key_sha256 is not None))

    @api.post("/view", include_in_schema=False, dependencies=[Depends(_refuse_stray_fields)])
    async def view(stack: Stack, file: UploadFile) -> Response:
        path = await _on_disk(stack, file.file)
        page_count, _ = await parser.readers.describe(path)  # A bad file is refused here, before an answer begins.
        events = metrics.count(parser.parse(path, _name_of(file), front.options()))
        lines = await stack.enter_async_context(aclosing(front.stream(events, parser.readers, path, page_count)))
        # The header asks a proxy such as nginx to pass each line on at once.
        return StreamingResponse(lines, media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"})

    @api.post("/v1/parse", dependencies=[Depends(_refuse_stray_fields)])
    async def parse(
        stack: Stack,
        file: UploadFile,
        pages: Annotated[str | None, Form(description="counted from 1, as in 1,5-10")] = None,
        format: Annotated[Literal["json", "markdown", "html"], Form()] = "json",
        stream: Annotated[bool, Form(description="a line of JSON for each region and page, as it finishes")] = False,
        sequential: Annotated[bool, Form(description="the baseline: one token a step")] = False,
        layout_only: Annotated[bool, Form()] = False,
        categories: Annotated[list[str] | None, Form(description="the blocks whose content is wanted")] = None,
        figures: Annotated[bool, Form(description="crop each graphic")] = False,
        disabled_repairs: Annotated[list[str] | None, Form(description="the repairs to turn off")] = None,
        no_text_layer: Annotated[bool, Form(description="read a PDF as images, with the model alone")] = False,
        furniture: Annotated[
            bool, Form(description="keep headers, footers and page numbers in Markdown and HTML")
        ] = False,
        effort: Annotated[str, Form(description="the model reads nothing (fast), some (auto) or all (full)")] = "auto",
        password: Annotated[SecretStr | None, Form(description="of a locked PDF; it is never stored")] = None,
    ) -> Response:
        """Parses a PDF or an image."""
        if stream and format != "json":
            raise PageforkError("a stream is JSON; /v1/chat/completions streams Markdown")
        options = Options(
            pages,
            sequential,
            layout_only,
            tuple(categories or ()),
            figures,
            tuple(disabled_repairs or ()),
            no_text_layer,
            furniture,
            effort,
            password.get_secret_value() if password else None,
        )
        events = await start(stack, file.file, _name_of(file), options)
        if stream:
            return StreamingResponse(_lines(events), media_type="application/x-ndjson")
        done = [event async for event in events if isinstance(event, PageDone)]
        return await asyncio.to_thread(_whole, done, format, furniture=furniture)

    @api.post("/v1/chat/completions", response_model=None)
    async def complete(stack: Stack, request: chat.ChatRequest) -> Response | dict[str, Any]:
        """Answers with the Markdown of the image or PDF in the last message that has one. Its text is not read."""
        answer = chat.Answer(settings.weights.name, await start(stack, request.attachment(), "page", Options()))
        if not request.stream:
            return await answer.whole()
        return StreamingResponse(answer.chunks(with_usage=request.wants_usage), media_type="text/event-stream")

    model_id, fingerprint, stamp = settings.weights
    listed = {"id": model_id, "object": "model", "created": 0, "owned_by": "pagefork"}
    listed |= {"fingerprint": fingerprint, "stamp": stamp, "layout_model": Models(layout=settings.layout).layout_digest}

    @api.get("/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [listed]}

    @api.get("/v1/models/{name:path}", response_model=None)
    async def model(name: str) -> Response | dict[str, Any]:
        return listed if name == model_id else refusal(404, f"there is no model {name}; this serves {model_id}")

    @api.get("/health", response_model=None)
    async def health() -> Response | dict[str, str]:
        return {"status": "ok"} if await is_healthy() else refusal(503, "no replica has a live engine")

    @api.get("/metrics")
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return api


async def _on_disk(stack: AsyncExitStack, file: BinaryIO) -> Path:
    """A copy of the upload that readers can open, and that lasts until the request is answered."""
    copy = stack.enter_context(NamedTemporaryFile(prefix="pagefork-upload-"))  # noqa: SIM115
    stack.callback(copy.truncate, 0)  # This frees the disk even if a reader still has the file open.
    await asyncio.to_thread(shutil.copyfileobj, file, copy)
    copy.flush()
    return Path(copy.name)


def _name_of(file: UploadFile) -> str:
    return (file.filename or "page").replace("%22", '"')  # A multipart form escapes quotes in a file's name.


async def _after(first: Event, rest: AsyncGenerator[Event, None]) -> AsyncIterator[Event]:
    yield first
    async for event in rest:
        yield event


async def _lines(events: AsyncIterator[Event]) -> AsyncIterator[str]:
    try:
        async for event in events:
            yield to_line(event)
    except PageforkError as error:
        yield json.dumps({"type": "error", "detail": str(error)}) + "\n"
    else:
        yield json.dumps({"type": "done"}) + "\n"


def _whole(pages: list[PageDone], format: str, *, furniture: bool) -> Response:
    document = Document.of(pages, furniture=furniture)
    if format == "json":
        listed = [{"page_index": index, "id": number, "url": url} for (index, number), url in document.figures.items()]
        return Response(document.to_json(**{"figures": listed} if listed else {}), media_type="application/json")
    doubtful = {"Pagefork-Pages-With-Problems": str(sum(bool(page.problems) for page in document.pages))}
    if format == "html":
        return HTMLResponse(document.to_html(), headers=doubtful)
    return Response(document.to_markdown(), headers=doubtful, media_type="text/markdown")
