"""What the scheduler asks of an engine: greedy streams that begin with one page's prompt.

An engine knows nothing of trunks and branches. It only has to notice that streams share their first tokens.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from pagefork.errors import PageforkError
from pagefork.model.tree import Tokens

if TYPE_CHECKING:  # Choosing an engine must not load torch.
    from pagefork.model.codec import Codec, View

MAX_PATH_TOKENS = 16_384  # The model's own context limits a path too, if it is shorter.


class Request(NamedTuple):
    tokens: Tokens  # The tokens that follow the prompt.
    stops: frozenset[int]  # The stream ends after it yields one of these.
    max_tokens: int
    min_tokens: int = 0  # The stream may not stop before it has this many tokens.
    urgent: bool = False  # Whether other streams wait for this one, and will continue from its tokens.
    allowed: frozenset[int] | None = None  # If set, the only tokens that it may write. vLLM takes at most 1,024.
    draft: Tokens = ()  # What the stream will probably say. It may save steps, and it changes no token.

    def after(self, written: Sequence[int]) -> "Request":
        """The request for the rest of the stream."""
        return self._replace(
            tokens=(*self.tokens, *written),
            max_tokens=self.max_tokens - len(written),
            min_tokens=max(self.min_tokens - len(written), 0),
        )


class Choice(NamedTuple):
    token: int
    logprob: float  # Its log-probability among the tokens that the request let the model write there.


class OpenPage(Protocol):
    @property
    def room(self) -> int:
        """How many tokens a path may have after the prompt."""

    @property
    def prompt_tokens(self) -> int: ...

    def generate(self, request: Request, /) -> AsyncGenerator[Choice, None]:
        """Yields the greedy continuation, token by token. Closing the generator ends the stream."""


class Engine(Protocol):
    codec: "Codec"
    pages_at_once: int

    def open(self, image: "View") -> AbstractAsyncContextManager[OpenPage]:
        """Opens a page or a sheet. Its image is encoded once, for all of its streams."""

    async def check_health(self) -> None:
        """Raises when the engine cannot go on."""

    def close(self) -> None: ...


def choose_engine(name: str | None, *, has_gpu: bool) -> str:
    name = name or ("vllm" if has_gpu else "local")
    if name == "vllm" and not find_spec("vllm"):
        raise PageforkError("vLLM is not installed: install pagefork's `vllm` extra, or pass --engine local")
    return name


def path_limit(config: Any) -> int:
    """The most tokens on one path, with the prompt. `config` is the model's, as transformers loads it."""
    return min(config.text_config.max_position_embeddings, MAX_PATH_TOKENS)
