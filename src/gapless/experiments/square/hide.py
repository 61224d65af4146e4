"""Step 1: cut the holes, once for all methods."""

import numpy as np

from gapless.base.run import generator
from gapless.missingness.images import hide_pixels


def cut_holes(dataset: str, images: np.ndarray, rate: float, seed: int) -> np.ndarray:
    return hide_pixels(images, "square", rate, generator(seed, dataset, "square"))
