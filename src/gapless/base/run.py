"""What every fit is told besides its data: a seed, a device, an effort and a loss."""

import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

Loss = Literal["squared", "absolute"]  # A fill is the conditional mean for the first, and the median for the second.


def generator(seed: int, *names: str) -> np.random.Generator:
    """A random stream that depends on the seed and the names alone."""
    return np.random.default_rng([seed, *(zlib.crc32(name.encode()) for name in names)])


@dataclass(frozen=True)
class Run:
    seed: int = 0
    device: str = "auto"
    effort: float = 1.0  # multiplies every training length
    progress: bool = False
    loss: Loss = "squared"

    def rng(self, *names: str) -> np.random.Generator:
        return generator(self.seed, *names)


def uniforms_from(rng: np.random.Generator, start: int, count: int) -> np.ndarray:
    """One for each of a chunk's rows, whatever the chunks are. `start` is the number of its first row."""
    assert isinstance(rng.bit_generator, np.random.PCG64)
    rng.bit_generator.advance(start)
    return rng.random(count)
