"""One request's progress: the tokens that it has, and those that its next step feeds to the model."""

from collections.abc import Sequence

from pagefork.serving.engines.interface import Request
from pagefork.serving.engines.local.drafts import accepted, propose


class Stream:
    def __init__(self, request: Request, last_token: int, first_position: int) -> None:
        """Its path begins with the prompt's last token, so that it always has a token to feed."""
        self.request, self.first_position = request, first_position
        self.tokens = [last_token, *request.tokens]
        self.given = len(self.tokens)  # The tokens after these are those that it has written.
        self.logprobs: list[float] = []  # Those of the tokens that it has written.
        self.is_constrained = bool(request.allowed or request.min_tokens)
        self.is_done = request.max_tokens < 1
        self.error: Exception | None = None
        self.seat = 0  # Its bit among its page's streams, or 0 while it has no slots.
        self._stops, self._limit = request.stops, self.given + request.max_tokens
        self._has_draft = bool(request.draft)
        self.start_at(0)

    def start_at(self, cached: int) -> None:
        self.cached = cached  # How many of its tokens have a slot.
        self.feed = self.tokens[cached:]  # A draft's proposal may follow its own tokens here.
        self.wanted = 1  # The number of tokens, at the end of `feed`, after which the model must choose one.

    def shorten(self, rows: int) -> None:
        """Feeds at most this many tokens in the next step, and none of a draft's."""
        self.feed = self.tokens[self.cached : self.cached + rows]
        self.wanted = int(self.cached + rows >= len(self.tokens))

    def advance(self, choices: Sequence[int], logprobs: Sequence[float]) -> int:
        """Takes the model's `wanted` choices. Returns how many of the tokens that were fed it rejected."""
        tokens, rejected = self.tokens, 0
        if self.wanted > 1:
            choices = accepted(self.feed[1 - self.wanted :], choices)
            rejected = self.wanted - len(choices)
        self.cached += len(self.feed) - rejected
        for index, token in enumerate(choices):
            tokens.append(token)
            self.logprobs.append(logprobs[index])
            if token in self._stops or len(tokens) == self._limit:
                self.is_done = True
                break
        self.feed, self.wanted = tokens[self.cached :], 1
        if self._has_draft:
            self.feed += (proposal := propose(self.request, tokens[self.given :]))
            self.wanted += len(proposal)
        return rejected

    def fail(self, error: Exception) -> None:
        if not self.is_done:
            self.error, self.is_done = error, True

    @property
    def banned(self) -> frozenset[int]:
        return self._stops if len(self.tokens) - self.given < self.request.min_tokens else frozenset()
