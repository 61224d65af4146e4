"""What the columns of a method's matrix mean.

A matrix is float32 with NaN for gaps, so a hidden value cannot reach a method. Pixels lie in
[0, 1], a table's numbers are standardised, and a category is the rank of its frequency.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gapless.schema.domain import Domain
from gapless.schema.formulas.plan import Plan

MOST_INDICATORS = 64  # a column's rarer levels share the all-zero code
MOST_ONE_HOT = 8_192  # columns that a linear model of them all can take


@dataclass(frozen=True)
class Layout:
    levels: tuple[int, ...]  # per column: its number of categories, or 0 for a number
    image: tuple[int, int, int] | None = None  # height, width, channels
    photos: bool = False  # of any size, and `image` is one pixel's; see `PhotoCodec`
    raster: bool = False  # such a photo whose bands are on scales of their own; see `RasterCodec`
    # What a table's profile and rules tell a method, by column; a method may ignore them.
    domains: Mapping[int, Domain] = field(default_factory=dict)  # of the numbers
    orders: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # an ordered category's levels, lowest first
    relations: tuple[tuple[int, ...], ...] = ()  # exact rules: a derived column, then those that it follows from
    # Functional dependencies: a key, which may lie past the matrix, and a column that it determines.
    dependencies: tuple[tuple[int, int], ...] = ()
    constants: tuple[tuple[int, tuple[float, ...], int], ...] = ()  # a column, and the codes of it that settle another
    plan: Plan = field(default_factory=Plan)  # of the draws
    censored: tuple[int, ...] = ()  # the columns in which some cells have bounds; see `Encoded.bounds`

    @classmethod
    def of_images(cls, shape: tuple[int, int, int]) -> "Layout":
        return cls((0,) * int(np.prod(shape)), shape)

    @property
    def kind(self) -> str:
        return "images" if self.image else "tables"

    @property
    def shape(self) -> tuple[int, int, int]:
        if self.image is None:
            raise TypeError("a table has no image shape")
        return self.image

    @cached_property
    def categorical(self) -> np.ndarray:
        return np.array(self.levels) > 0

    @cached_property
    def widths(self) -> np.ndarray:
        """How many one-hot columns each column takes."""
        return np.array(self.levels, int).clip(1, MOST_INDICATORS)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def owner(self) -> np.ndarray:
        """For each one-hot column, the column that it came from."""
        return np.repeat(np.arange(len(self.levels)), self.widths)

    @cached_property
    def ranks(self) -> np.ndarray:
        """For each one-hot column, the level that it stands for."""
        return (np.arange(len(self.owner)) - self.starts[self.owner]).astype(np.float32)

    def with_bounds(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For draws, a matrix ends in each censored column's bounds. This parts it into (rows, columns) and
        (rows, censored columns, 2)."""
        return x[:, : len(self.levels)], x[:, len(self.levels) :].reshape(len(x), len(self.censored), 2)

    def block(self, column: int) -> slice:
        return slice(self.starts[column], self.starts[column] + self.widths[column])

    def one_hot(self, x: np.ndarray) -> np.ndarray:
        """Spread categories into indicators; a gap is NaN across its whole block."""
        if not self.categorical.any():
            return x
        wide = x.take(self.owner, axis=1)
        return np.where(self.categorical[self.owner] & ~np.isnan(wide), wide == self.ranks, wide)

    def collapse(self, wide: np.ndarray) -> np.ndarray:
        """Back from indicators, or probabilities, to each block's likeliest level."""
        if not self.categorical.any():
            return wide
        x = wide.take(self.starts, axis=1)
        for column in np.flatnonzero(self.categorical).tolist():
            x[:, column] = wide[:, self.block(column)].argmax(1)
        return x


def too_wide(layout: Layout) -> str | None:
    if len(layout.owner) <= MOST_ONE_HOT:
        return None
    return f"takes {MOST_ONE_HOT:,} numbers and category levels at most, and these data have {len(layout.owner):,}"


def observed_mean(x: np.ndarray) -> np.ndarray:
    """Each column's mean; 0 where nothing was observed."""
    seen = ~np.isnan(x)
    return (x.sum(0, where=seen, dtype=np.float64) / seen.sum(0).clip(1)).astype(np.float32)
