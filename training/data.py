"""One worker's endless stream of packs. It is endless so that no worker runs out before another, which hangs FSDP."""

import io
import random
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from PIL import Image

from pagefork.dataset import Dataset, Group
from pagefork.errors import PageforkError
from pagefork.model.backbone import Codec
from pagefork.training.config import Config
from pagefork.training.packing import Example, Pack, pack

_WINDOW = 8  # row groups whose pages are shuffled together, and so are in memory together


def usable_groups(config: Config) -> list[Group]:
    if groups := Dataset(config.dataset).groups(verified_only=config.verified_only):
        return groups
    raise PageforkError(f"{config.dataset} has no verified page; `--verified-only false` takes the others")


class Packs:
    def __init__(self, config: Config, codec: Codec, groups: list[Group], rank: int, position: int = 0) -> None:
        self._config, self._codec, self._groups, self._rank = config, codec, groups, rank
        self._page_count = sum(len(group.rows) for group in groups)
        dataset = Dataset(config.dataset)
        self._read = lru_cache(_WINDOW)(lambda index: dataset.read(groups[index]))
        self.position = position  # pages of this worker's stream that are used up: all that a checkpoint needs
        self.too_long = 0  # pages left out because they do not fit the budget
        self._examples = self._stream()
        self._held: tuple[int, Example] | None = None

    def __next__(self) -> Pack:
        examples: list[Example] = []
        room = self._config.sequence_tokens
        while True:
            index, example = self._held = self._held or next(self._examples)
            self.position = index
            if example.tree.size > room:
                return pack(examples)
            examples.append(example)
            room -= example.tree.size
            self._held = None

    def _stream(self) -> Iterator[tuple[int, Example]]:
        misses = 0
        for index, (group, row) in self._places():
            page, file = self._read(group)[row]
            prompt = self._codec.prompt(Image.open(io.BytesIO(file)))
            tree = self._codec.markup.tree(prompt.tokens, page.blocks)
            if tree.size <= self._config.sequence_tokens:
                misses = 0
                yield index, Example(prompt, tree)
                continue
            self.too_long += 1
            misses += 1
            if misses > min(4 * self._page_count + 20, 1000):
                raise PageforkError(
                    f"{misses} pages in a row do not fit in sequence_tokens ({self._config.sequence_tokens}); "
                    f"{page.name} needs {tree.size}"
                )

    def _places(self) -> Iterator[tuple[int, tuple[int, int]]]:
        """Each epoch, a worker takes one stretch of an order that all agree on, so it reads few row groups.

        Stretches are equally long, and the last wraps round.
        """
        share = -(-self._page_count // self._config.workers)
        first_epoch, start = divmod(self.position, share)
        for epoch in count(first_epoch):
            order = self._order(epoch)
            for offset in range(start if epoch == first_epoch else 0, share):
                yield epoch * share + offset, order[(self._rank * share + offset) % len(order)]

    def _order(self, epoch: int) -> list[tuple[int, int]]:
        shuffler = random.Random(f"{self._config.seed} {epoch}")
        groups = shuffler.sample(range(len(self._groups)), len(self._groups))
        order = []
        for start in range(0, len(groups), _WINDOW):
            window = [(g, row) for g in groups[start : start + _WINDOW] for row in range(len(self._groups[g].rows))]
            order += shuffler.sample(window, len(window))
        return order
