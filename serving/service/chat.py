"""OpenAI's chat completions: a file in a message, and its Markdown as the answer."""

import io
import json
import time
import uuid
from base64 import b64decode
from collections import Counter
from collections.abc import AsyncIterator
from typing import Any

from pydantic import BaseModel

from pagefork.errors import PageforkError
from pagefork.events import Event, PageDone
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passages import Passages


class ImageUrl(BaseModel):
    url: str


class File(BaseModel):
    file_data: str


class Part(BaseModel):
    image_url: ImageUrl | None = None
    file: File | None = None


class Message(BaseModel):
    content: list[Part] | str | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    messages: list[Message]
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    def attachment(self) -> io.BytesIO:
        found: list[str] = []
        for message in self.messages:
            parts = message.content if isinstance(message.content, list) else []
            urls = [part.image_url.url for part in parts if part.image_url]
            found = urls + [part.file.file_data for part in parts if part.file] or found
        if len(found) != 1:
            raise PageforkError(f"a message must have one image or file, and this has {len(found)}")
        data = found[0].partition(",")[2] if found[0][:5].lower() == "data:" else found[0]
        try:
            return io.BytesIO(b64decode("".join(data.split()), validate=True))
        except ValueError as error:
            raise PageforkError("send the file as a base64 data: URL; the server fetches nothing") from error


class Answer:
    def __init__(self, model: str, events: AsyncIterator[Event]) -> None:
        self._head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        self._events = events
        self._problems: list[str] = []
        self._usage = Counter(prompt_tokens=0, completion_tokens=0, total_tokens=0)

    async def whole(self) -> dict[str, Any]:
        message = {"role": "assistant", "content": "".join([piece async for piece in self._markdown()])}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        more = {"usage": dict(self._usage), "problems": self._problems}
        return {**self._head, "object": "chat.completion", "choices": [choice], **more}

    async def chunks(self, *, with_usage: bool) -> AsyncIterator[str]:
        try:
            yield self._chunk({"role": "assistant", "content": ""})
            async for piece in self._markdown():
                yield self._chunk({"content": piece})
            yield self._chunk({}, "stop", problems=self._problems)
            if with_usage:
                yield self._chunk({}, choices=[], usage=self._usage)
        except PageforkError as error:
            yield f"data: {json.dumps({'error': {'message': str(error)}})}\n\n"
        yield "data: [DONE]\n\n"

    def _chunk(self, delta: dict[str, str], finish: str | None = None, **more: object) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return f"data: {json.dumps({**self._head, 'object': 'chat.completion.chunk', 'choices': [choice], **more})}\n\n"

    async def _markdown(self) -> AsyncIterator[str]:
        passages, gap = Passages({}), ""
        async for event in self._events:
            if isinstance(event, PageDone):
                self._problems += [f"page {event.page.page_index + 1}: {problem}" for problem in event.page.problems]
                self._usage.update(event.usage._asdict(), total_tokens=sum(event.usage))
                if ended := passages.add(event.page):
                    yield gap + to_markdown(ended)
                    gap = "\n"
        if rest := passages.open:
            yield gap + to_markdown(rest)
