"""The kinds of random choice that a style makes."""

import colorsys
import random
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class Chance(random.Random):
    def maybe(self, share: float) -> bool:
        return self.random() < share

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def sometimes(self, share: float, text: str) -> str:
        return text if self.maybe(share) else ""

    def skewed(self, low: float, high: float) -> float:
        """A size whose logarithm is uniform, so that small ones are the more common."""
        return low * (high / low) ** self.random()

    def count(self, low: int, high: int) -> int:
        return min(int(self.skewed(low, max(low, high) + 1)), max(low, high))

    def colour(self) -> str:
        """A colour that is dark enough for white text. Blues are the most common, as they are in print."""
        hue = self.uniform(0.5, 0.65) if self.maybe(0.4) else self.random()
        return _hexadecimal(*colorsys.hsv_to_rgb(hue, self.uniform(0.45, 1), self.uniform(0.3, 0.8)))

    def tint(self, colour: str) -> str:
        """A pale shade of that colour, or of grey."""
        strength = self.skewed(0.05, 0.28)
        channels = bytes.fromhex(colour[1:]) if self.maybe(0.65) else (90, 90, 90)
        return _hexadecimal(*(1 - strength * (1 - channel / 255) for channel in channels))


def _hexadecimal(*channels: float) -> str:
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
