"""Rows sorted by group and time, and what lies before and after each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapless.schema.places import Placing

LOCAL_ROWS = 24  # Heuristic. A moving average takes in this many rows on each side, which is a day of hourly ones.
FAR = 64  # Distances are capped at this many rows, so that a column with no observed value has a finite one.


@dataclass(frozen=True)
class Timeline:
    """A segment is a run of rows that may inform each other: a group, or a part of a long one."""

    time: np.ndarray  # ascending within a segment; all zero where there is no time
    first: np.ndarray  # True where a segment begins

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(self.first)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self))

    @cached_property
    def segment(self) -> np.ndarray:
        """Each row's segment, from 0."""
        return np.cumsum(self.first) - 1

    @cached_property
    def behind(self) -> np.ndarray:
        """How many rows of its segment come before each row."""
        return np.arange(len(self)) - self.starts[self.segment]

    @cached_property
    def ahead(self) -> np.ndarray:
        return self.sizes[self.segment] - 1 - self.behind

    @cached_property
    def steps(self) -> np.ndarray:
        """The time since the row before; 0 at a segment's first row."""
        return np.where(self.first, 0, np.diff(self.time, prepend=self.time[0]))

    @property
    def usual_step(self) -> float:
        """The median of the steps that take any time; 0 if none does."""
        steps = self.steps[self.steps > 0]
        return float(np.median(steps)) if len(steps) else 0.0

    def take(self, rows: np.ndarray) -> "Timeline":
        """Some of the rows, in ascending order."""
        return Timeline(self.time[rows], np.diff(self.segment[rows], prepend=-1) != 0)

    def totals(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=0, dtype=np.float64)

    def means(self, x: np.ndarray) -> np.ndarray:
        """For each row, its segment's mean of the observed values; NaN where there are none."""
        seen = ~np.isnan(x)
        with np.errstate(invalid="ignore"):
            return (self.totals(np.where(seen, x, 0)) / self.totals(seen))[self.segment]

    def nearest(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, the last row up to it and the first row from it on that has the column; -1 for none."""
        rows, missing = np.arange(len(self))[:, None], np.isnan(x)
        before = np.maximum.accumulate(np.where(missing, -1, rows))
        after = np.minimum.accumulate(np.where(missing, len(self), rows)[::-1])[::-1]
        return (
            np.where(rows - before <= self.behind[:, None], before, -1),
            np.where(after - rows <= self.ahead[:, None], after, -1),
        )

    def distances(self, x: np.ndarray, past_only: bool) -> np.ndarray:
        """In rows, from each cell to its column's nearest observed one; at least 1."""
        rows = np.arange(len(self))[:, None]
        before, after = self.nearest(x)
        sides = [before] if past_only else [before, after]
        away = [np.where(nearest < 0, FAR, np.abs(nearest - rows)) for nearest in sides]
        return np.minimum.reduce(away).clip(1, FAR).astype(np.float32)

    def moving_average(self, values: np.ndarray, past_only: bool) -> np.ndarray:
        sums = np.cumsum(np.r_[np.zeros_like(values[:1]), values], 0, np.float64)
        rows = np.arange(len(self))
        low = rows - self.behind.clip(max=LOCAL_ROWS)
        high = rows + 1 + self.ahead.clip(max=0 if past_only else LOCAL_ROWS)
        return ((sums[high] - sums[low]) / (high - low)[:, None]).astype(np.float32)

    def shifted(self, by: float, step: float) -> np.ndarray:
        """For each row, the row of its segment that is so much later, to within half a step; -1 for none."""
        clock = np.cumsum(self.steps + self.first * (abs(by) + step))  # Segments lie out of each other's reach.
        rows = np.searchsorted(clock, clock + by - step / 2).clip(max=len(clock) - 1)
        return np.where(np.abs(clock[rows] - clock - by) <= step / 2, rows, -1)

    def carried(self, x: np.ndarray) -> np.ndarray:
        """The last observed value; NaN before a segment's first."""
        before = self.nearest(x)[0]
        return np.where(before < 0, np.nan, np.take_along_axis(x, before, 0))

    def interpolated(self, x: np.ndarray) -> np.ndarray:
        """Straight lines in time between observed values, flat beyond them; NaN in a segment that has none."""
        before, after = self.nearest(x)
        before, after = np.where(before < 0, after, before), np.where(after < 0, before, after)
        span = self.time[after] - self.time[before]
        share = np.divide(self.time[:, None] - self.time[before], span, out=np.full(x.shape, 0.5), where=span > 0)
        low, high = np.take_along_axis(x, before, 0), np.take_along_axis(x, after, 0)
        return np.where(before < 0, np.nan, low + share * (high - low)).astype(x.dtype)

    def simple_fills(self, x: np.ndarray, placing: Placing) -> np.ndarray:
        """For numbers: the interpolation, the last value from the past alone, or the segment's mean without a time."""
        if placing.past_only:
            return self.carried(x)
        return self.interpolated(x) if placing.timed else self.means(x)

    def nearest_values(self, x: np.ndarray) -> np.ndarray:
        """The observed value that is nearest in time, or the earlier of two; NaN in a segment that has none."""
        before, after = self.nearest(x)
        later = self.time[after] - self.time[:, None] < self.time[:, None] - self.time[before]
        rows = np.where((before < 0) | (later & (after >= 0)), after, before)
        return np.where(rows < 0, np.nan, np.take_along_axis(x, rows, 0))

    def modes(self, x: np.ndarray) -> np.ndarray:
        """For each row, its segment's most frequent rank, or the lowest of those; NaN where there is none."""
        modes = np.full((len(self.starts), x.shape[1]), np.nan, np.float32)
        for column, ranks in enumerate(x.T):
            seen = ~np.isnan(ranks)
            keys = self.segment[seen] * 2**32 + ranks[seen].astype(np.int64)  # the segment and the rank in one number
            pairs, counts = np.unique(keys, return_counts=True)
            pairs = pairs[np.argsort(-counts, kind="stable")]
            segments, first = np.unique(pairs // 2**32, return_index=True)
            modes[segments, column] = pairs[first] % 2**32
        return modes[self.segment]
