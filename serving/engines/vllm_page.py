"""One open page's streams, as requests to vLLM.

A branch is a request of its own. The trunk stops after each token to have others forced, so it is one resumable
request, which vLLM calls streaming input.
"""

import asyncio
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from vllm import RequestOutput, SamplingParams
from vllm.engine.protocol import StreamingInput
from vllm.inputs import tokens_input
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine.async_llm import AsyncLLM

from pagefork.model.tree import Tokens
from pagefork.serving.engines.interface import Choice, Request

_TRIES = 8  # How often a stream is begun, if vLLM has evicted the page's pixels each time.


class VllmPage:
    room: int
    prompt_tokens: int

    def __init__(self, llm: AsyncLLM, raw: Any, age: int, *, resumes: bool) -> None:
        """vLLM runs lower priorities first: older pages, and within a page its trunk.

        Unless it `resumes`, each turn of the trunk is a request of its own.
        """
        self._llm, self._raw, self._priority, self._resumes = llm, raw, 2 * age, resumes
        self._trunk: _Session | None = None

    async def render(self) -> int:
        """Runs the model's processor. Returns the prompt's length."""
        (prompt,) = await self._llm.renderer.render_cmpl_async([self._raw])
        self._prompt: dict[str, Any] = dict(prompt)
        return len(prompt["prompt_token_ids"])

    async def aclose(self) -> None:
        if self._trunk:
            await self._trunk.aclose()

    async def generate(self, request: Request) -> AsyncGenerator[Choice, None]:
        """A draft is not used. vLLM could check one only with `prompt_logprobs`, and on a GPU one request for those
        makes it compute logits for every token of the batch.
        """
        async with aclosing(self._outputs(request, _sampling(request))) as outputs:
            async for output in outputs:
                new = output.outputs[0]
                for token, logprobs in zip(new.token_ids, new.logprobs or (), strict=True):
                    yield Choice(token, logprobs[token].logprob)

    async def _outputs(self, request: Request, sampling: SamplingParams) -> AsyncGenerator[RequestOutput, None]:
        for _ in range(_TRIES):
            has_begun = False
            async with aclosing(await self._send(request, sampling)) as outputs:
                async for output in outputs:
                    if output.outputs[0].token_ids:
                        has_begun = True
                        yield output
            if output.outputs[0].finish_reason in ("stop", "length"):
                return
            if has_begun:
                break
            await self.render()  # vLLM had evicted the pixels, so they are sent again.
        raise RuntimeError(f"vLLM ended a stream with {output.outputs[0].finish_reason!r}")

    async def _send(self, request: Request, sampling: SamplingParams) -> AsyncGenerator[RequestOutput, None]:
        if request.urgent and self._trunk and self._trunk.can_go_on_to(request.tokens):
            added = tokens_input(list(request.tokens[len(self._trunk.tokens) :]))
            return self._trunk.turn(StreamingInput(added, sampling), request.tokens)
        prompt: Any = {**self._prompt, "prompt_token_ids": [*self._prompt["prompt_token_ids"], *request.tokens]}
        # The pixels are tens of megabytes. They go once, and later requests name them by their hash.
        self._prompt["mm_kwargs"] = {"image": [None]}
        if not (request.urgent and self._resumes) or (self._trunk and self._trunk.is_busy):
            return self._llm.generate(
                prompt, sampling, uuid.uuid4().hex, priority=self._priority + (not request.urgent)
            )
        old, self._trunk = self._trunk, (new := _Session(self._llm, sampling, self._priority))
        if old:
            await old.aclose()
        return new.turn(StreamingInput(prompt, sampling), request.tokens)


class _Session:
    """A request that waits after each turn, with its keys and values, for more tokens."""

    def __init__(self, llm: AsyncLLM, sampling: SamplingParams, priority: int) -> None:
        self.tokens: Tokens = ()  # What vLLM holds after the prompt. It discards the last token of each turn.
        self.is_busy, self._is_open = True, True
        self._inputs: asyncio.Queue[StreamingInput] = asyncio.Queue()
        self._outputs = llm.generate(self._each_input(), sampling, uuid.uuid4().hex, priority=priority)

    def can_go_on_to(self, tokens: Tokens) -> bool:
        is_longer = len(tokens) > len(self.tokens) and tokens[: len(self.tokens)] == self.tokens
        return self._is_open and not self.is_busy and is_longer

    async def turn(self, given: StreamingInput, tokens: Tokens) -> AsyncGenerator[RequestOutput, None]:
        """A turn cannot be stopped alone, so one that is left before its end takes the session with it."""
        self._inputs.put_nowait(given)
        self.is_busy, reason = True, None
        try:
            while not reason:
                output = await anext(self._outputs)
                tokens += tuple(output.outputs[0].token_ids)
                self.tokens, reason = tokens[:-1], output.outputs[0].finish_reason
                yield output
        finally:
            self.is_busy = False
            if reason not in ("stop", "length"):
                await self.aclose()

    async def aclose(self) -> None:
        self._is_open = False
        await self._outputs.aclose()

    async def _each_input(self) -> AsyncGenerator[StreamingInput, None]:
        while True:
            yield await self._inputs.get()


def _sampling(request: Request) -> SamplingParams:
    return SamplingParams(
        temperature=0,
        max_tokens=request.max_tokens,
        min_tokens=request.min_tokens,
        stop_token_ids=list(request.stops),
        allowed_token_ids=list(request.allowed) if request.allowed else None,
        logprobs=0,  # This asks for that of the chosen token alone.
        ignore_eos=True,
        detokenize=False,
        output_kind=RequestOutputKind.DELTA,
    )
