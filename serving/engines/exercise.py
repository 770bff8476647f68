"""A few requests of each kind that the scheduler makes, for checking an engine on the machine that it runs on."""

import asyncio

from pagefork.model.tree import Tokens
from pagefork.serving.engines.interface import OpenPage, Request

Answer = tuple[Request, Tokens]


async def forced_turns(page: OpenPage) -> list[Answer]:
    """A trunk in four turns, with a token forced after each. Every other turn is constrained."""
    trunk, answers = Tokens(), []
    for turn in range(4):
        allowed = frozenset(range(30 + 10 * turn, 40 + 10 * turn)) if turn % 2 else None
        answers.append(await _answer(page, Request(trunk, frozenset(), 1 + (turn == 2), urgent=True, allowed=allowed)))
        trunk += (*answers[-1][1], 20 + turn)
    return answers


async def branches(page: OpenPage, trunk: Tokens) -> list[Answer]:
    """A branch after each of the trunk's tokens, all at once."""
    requests = (Request((*trunk[: fork + 1], 25), frozenset(), 4) for fork in range(len(trunk)))
    return await asyncio.gather(*(_answer(page, request) for request in requests))


async def _answer(page: OpenPage, request: Request) -> Answer:
    return request, tuple([token async for token, _ in page.generate(request)])
