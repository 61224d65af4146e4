"""When a method takes images as tiles, and how large those are."""

from dataclasses import dataclass
from typing import Any

SIDE = 32
LARGEST_SIDE = 128  # larger images are cut into tiles


@dataclass(frozen=True)
class Tiling:
    side: int = SIDE
    most_values: float = float("inf")  # in a whole image

    def needed(self, images: Any) -> bool:
        if isinstance(images, list):
            return True
        return max(images.shape[1:3]) > LARGEST_SIDE or images[0].size > self.most_values
