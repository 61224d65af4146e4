"""When a method takes images as tiles, and how large those are."""

from dataclasses import dataclass
from typing import Any

SIDE = 32
LARGEST_SIDE = 128  # larger images are cut into tiles
FEWEST_WHOLE = 64  # from fewer images than this, if they are larger than a tile, their parts teach more


@dataclass(frozen=True)
class Tiling:
    side: int | None = SIDE  # None for a method that takes such images as they are, one by one
    most_values: float = float("inf")  # in a whole image
    fewest: int = 0  # whole images

    def needed(self, images: Any) -> bool:
        if isinstance(images, list):
            return True
        largest = SIDE if len(images) < self.fewest else LARGEST_SIDE
        return max(images.shape[1:3]) > largest or images[0].size > self.most_values
