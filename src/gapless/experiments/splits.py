"""Labels as numbers, and rows dealt into training and test parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapless.base.errors import InputError
from gapless.codecs.table.frames import plain_frame, require_column

MOST_CLASSES = 1_000


def encode_labels(labels: Any, name: str) -> tuple[np.ndarray, list[str]]:
    """Class numbers, with -1 where the label is missing, and the classes' names."""
    codes, classes = pd.factorize(pd.Series(labels), sort=True)
    measured = classes.dtype.kind == "f" and (len(classes) > 50 or (classes.to_numpy() % 1).any())
    if measured or not 2 <= len(classes) <= min(MOST_CLASSES, max(2, len(codes) // 2)):
        raise InputError(
            f"the target {name!r} has {len(classes):,} distinct values; "
            "it must hold two classes or more, and no measurements"
        )
    return codes, [f"{label:g}" if isinstance(label, float) else str(label) for label in classes]


def split_target(
    frame: pd.DataFrame, target: str | None, exclude: Sequence[str]
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The plain features, which never include the target, and the encoded labels."""
    features = frame.drop(columns=[name for name in frame.columns if name == target or name in exclude])
    if target is None:
        return plain_frame(features), np.full(len(frame), -1), []
    require_column(list(frame.columns), target)
    if frame[target].ndim > 1:
        raise InputError(f"several columns are named {target!r}")
    return plain_frame(features), *encode_labels(frame[target], target)


def folds(rows: int, count: int, enough_rows: int, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """(train, test) rows of a cross-validation, stopping once `enough_rows` have been tested."""
    if rows < 2 * count:
        raise InputError(f"{rows} rows are too few to compare methods on; {2 * count} are needed")
    order = rng.permutation(rows)
    tests = np.array_split(order, count)[: -(-enough_rows * count // rows)]
    return [(order[~np.isin(order, test)], test) for test in tests]
