"""Pages of seeded prose, and copies of them with some words changed."""

import random

from pagefork.page import Box, Page, Region


def words(seed, count=300):
    chance = random.Random(seed)
    return ["".join(chance.choices("aeiourstnl", k=5)) for _ in range(count)]


def edited(original, every=25):
    return ["other" if place % every == 0 else word for place, word in enumerate(original)]


def page(name, text, *more, **fields):
    """`more` has the category and the content of each further block."""
    blocks = [("text", text if isinstance(text, str) else " ".join(text)), *more]
    regions = (Region(n, kind, Box(0.1, n / 9, 0.9, (n + 1) / 9), n, own) for n, (kind, own) in enumerate(blocks))
    return Page(name, 0, 612, 792, tuple(regions), **fields)
