"""Deal a table's rows into training and test parts, so that no test row has a near twin among the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapless.base.errors import InputError
from gapless.base.sources import Splits
from gapless.codecs.places import Places
from gapless.experiments.datasets import Parts, folds

MANY_SERIES = 4  # groups to a fold, from which series are split by group and not by time
FEWEST_KEPT_GROUPS = 50  # of a long file: enough to split by group, and to resample
MOST_COPIES = 0.02  # a larger share of equal rows is a common kind of row, which the test rows may well hold


@dataclass(frozen=True)
class Deal:
    parts: list[Parts]
    units: np.ndarray  # per row; those that share a number are not independent, and are resampled together
    manner: str  # for the report


def deal(frame: pd.DataFrame, places: Places | None, splits: Splits, rng: np.random.Generator) -> Deal:
    if places:
        groups = pd.factorize(places.group)[0]
        if groups.max() + 1 >= splits.folds * (2 if places.time is None else MANY_SERIES):
            return Deal(folds(groups, splits.folds, splits.enough_rows, rng), groups, "Each group lies in one split.")
        if places.time is not None:
            return _by_time(places, places.time, splits)
    units = copies(frame)
    manner = "Copies of a row are in one split." if units.max() + 1 < len(frame) else ""
    return Deal(folds(units, splits.folds, splits.enough_rows, rng), units, manner)


def copies(frame: pd.DataFrame) -> np.ndarray:
    """A number per row, shared by rows that are equal beyond chance."""
    codes = np.stack([pd.factorize(column, use_na_sentinel=False)[0] for _, column in frame.items()], 1)
    _, kinds, counts = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
    # How many such rows independent columns would give.
    expected = len(frame) * np.exp(sum(np.log(np.bincount(column)[column] / len(frame)) for column in codes.T))
    copied = (expected < 1) & (counts[kinds] <= max(10, MOST_COPIES * len(frame)))
    return pd.factorize(np.where(copied, kinds, -1 - np.arange(len(frame))))[0]


def _by_time(places: Places, time: np.ndarray, splits: Splits) -> Deal:
    """The latest blocks are tested, each after learning from all that is earlier, which is over half of the rows."""
    order = np.argsort(np.nan_to_num(time, nan=-np.inf), kind="stable")
    edges = np.nanquantile(time, np.arange(1, splits.folds) / splits.folds, method="higher")
    blocks = (time[order, None] >= edges).sum(1)  # equal times share a block
    parts: list[Parts] = []
    for block in np.unique(blocks)[:0:-1]:
        train, test = order[blocks < block], order[blocks == block]
        if parts and (2 * len(train) <= len(time) or sum(len(each[1]) for each in parts) >= splits.enough_rows):
            break
        parts.append((train, test))
    if not parts:
        raise InputError("the time column has too few distinct values to split by")
    # Stretches of about the square root of the test rows' number, the usual length in a block bootstrap.
    units = np.argsort(places.order) // round(len(parts[0][1]) ** 0.5)
    return Deal(parts, units, "The test rows are later than those learnt from.")


def stretch(places: Places, most: int, rng: np.random.Generator) -> np.ndarray:
    """At most so many rows, as whole groups and then as the latest times. A random sample would thin each series."""
    groups = pd.factorize(places.group)[0]
    count = max(FEWEST_KEPT_GROUPS, round((groups.max() + 1) * most / len(groups)))
    rows = np.flatnonzero(rng.permutation(groups.max() + 1)[groups] < count)
    lateness = rng.random(len(rows)) if places.time is None else np.nan_to_num(places.time[rows], nan=-np.inf)
    return np.sort(rows[np.argsort(lateness, kind="stable")[-most:]])
