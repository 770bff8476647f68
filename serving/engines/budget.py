"""An asyncio semaphore whose holders take different amounts, such as tokens of a KV cache.

It is first come, first served.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Budget:
    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._turn, self._freed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def take(self, amount: int) -> AsyncIterator[None]:
        """Waits until the amount is free, and holds it. A request for more than the total gets the total."""
        amount = min(amount, self._total)
        async with self._turn:
            while amount > self._free:
                self._freed.clear()
                await self._freed.wait()
            self._free -= amount
        try:
            yield
        finally:
            self._free += amount
            self._freed.set()
