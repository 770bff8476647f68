"""What a user might run in pagefork's place: the same model in plain vLLM or transformers."""

import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText

from pagefork.model.codec import View
from pagefork.model.tree import Tokens
from pagefork.serving.engines.interface import Choice, Request

_MAX_TOKENS = 4096  # Nothing else stops a library when the model loops.


class LibraryEngine:
    """Writes a page with one plain call to the library that `engine` is built on, and then recites those tokens."""

    pages_at_once = 1

    def __init__(self, engine: Any, folder: Path) -> None:
        self.codec, self._llm = engine.codec, getattr(engine, "llm", None)
        if not self._llm:
            self._model: Any = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
            self._model = self._model.to("cuda", torch.bfloat16) if torch.cuda.is_available() else self._model

    @asynccontextmanager
    async def open(self, image: View) -> AsyncIterator["_Recording"]:
        pixels = self.codec.fit(image)
        yield _Recording(await self._in_vllm(self._llm, pixels) if self._llm else self._in_transformers(pixels))

    async def check_health(self) -> None: ...

    def close(self) -> None: ...

    def _in_transformers(self, pixels: Image.Image) -> Tokens:
        inputs = self.codec.processor(text=[self.codec.prompt_text], images=[pixels], return_tensors="pt")
        output = self._model.generate(
            **inputs.to(self._model.device), do_sample=False, use_cache=True, max_new_tokens=_MAX_TOKENS
        )
        return tuple(output[0, inputs["input_ids"].shape[1] :].tolist())

    async def _in_vllm(self, llm: Any, pixels: Image.Image) -> Tokens:
        from vllm import SamplingParams

        prompt = {"prompt": self.codec.prompt_text, "multi_modal_data": {"image": pixels}}
        outputs = llm.generate(prompt, SamplingParams(temperature=0, max_tokens=_MAX_TOKENS), uuid.uuid4().hex)
        return tuple([output async for output in outputs][-1].outputs[0].token_ids)


class _Recording:
    prompt_tokens = 0

    def __init__(self, tokens: Tokens) -> None:
        self._tokens, self.room = tokens, len(tokens)

    async def generate(self, request: Request) -> AsyncGenerator[Choice, None]:
        # This is false once the scheduler has cut a loop short.
        is_known = self._tokens[: len(request.tokens)] == request.tokens
        for token in self._tokens[len(request.tokens) :] if is_known else [min(request.stops)]:
            yield Choice(token, 0.0)
