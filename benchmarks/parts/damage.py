"""The ways in which parsers go wrong, applied to the blocks of a page's Markdown."""

import random
import re
from collections.abc import Callable

Damage = Callable[[list[str], random.Random], list[str]]

_DISPLAY = re.compile(r"(?:\$\$|^\\\[)\s*(.+?)\s*(?:\$\$|\\\]$)", re.DOTALL | re.MULTILINE)


def damaged(markdown: str, name: str, seed: str) -> str:
    blocks = [block.strip() for block in markdown.split("\n\n") if block.strip()]
    return "\n\n".join(DAMAGES[name](blocks, random.Random(seed))) + "\n"


def _lost(blocks: list[str], chance: random.Random) -> list[str]:
    return [block for block in blocks if chance.random() > 0.3]


def _repeated(blocks: list[str], chance: random.Random) -> list[str]:
    return [block for block in blocks for _ in range(1 + (chance.random() < 0.3))]


def _swapped(blocks: list[str], chance: random.Random) -> list[str]:
    pairs = (blocks[start : start + 2] for start in range(0, len(blocks), 2))
    return [block for pair in pairs for block in (pair[::-1] if chance.random() < 0.5 else pair)]


def _joined(blocks: list[str], chance: random.Random) -> list[str]:
    return "".join(block + (" " if chance.random() < 0.4 else "\n\n") for block in blocks).split("\n\n")


def _split(blocks: list[str], chance: random.Random) -> list[str]:
    def halves(block: str) -> list[str]:
        return [block[: len(block) // 2], block[len(block) // 2 :]]

    return [part for block in blocks for part in ([block] if re.search("[$<|]", block) else halves(block))]


def _misread(blocks: list[str], chance: random.Random) -> list[str]:
    def letter(found: re.Match[str]) -> str:
        return "x" if chance.random() < 0.15 else found[0]

    return [block if "<table" in block else re.sub(r"\w", letter, block) for block in blocks]


def _displays(rewrite: Callable[[str], str]) -> Damage:
    return lambda blocks, _: [_DISPLAY.sub(lambda found: rewrite(found[1]), block) for block in blocks]


DAMAGES: dict[str, Damage] = {
    "none": lambda blocks, _: blocks,
    "lost blocks": _lost,
    "lost second half": lambda blocks, _: blocks[: len(blocks) // 2],
    "repeated blocks": _repeated,
    "swapped neighbours": _swapped,
    "shuffled blocks": lambda blocks, chance: chance.sample(blocks, len(blocks)),
    "joined blocks": _joined,
    "split paragraphs": _split,
    "misread letters": _misread,
    "lost displays": _displays(lambda latex: ""),
    "halved displays": _displays(lambda latex: f"$${latex[: len(latex) // 2 + 1]} $$"),
    "displays inline": _displays(lambda latex: f"${' '.join(latex.split())}$"),
}
