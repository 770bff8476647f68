"""Pages take their share of the cache in turn."""

import asyncio

from pagefork.serving.engines.budget import Budget


def test_a_budget_admits_in_turn():
    async def log_of(amounts):
        budget, log = Budget(10), []

        async def hold(number, amount):
            async with budget.take(amount):
                log.append(number)
                await asyncio.sleep(0.01 * number)
            log.append(-number)

        await asyncio.gather(*(hold(*pair) for pair in enumerate(amounts, 1)))
        return log

    assert asyncio.run(log_of([4, 4, 99, 1])) == [1, 2, -1, -2, 3, -3, 4, -4]
