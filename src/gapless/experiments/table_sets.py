"""From a table's file to its rows, labels and splits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gapless.base.errors import InputError
from gapless.base.run import generator
from gapless.base.sources import Splits, Table
from gapless.codecs.table.frames import plain_frame, require_column
from gapless.experiments.datasets import Dataset, Extent, encode_labels, folds
from gapless.formats.table.files import open_table


def load_table(name: str, source: Table, splits: Splits, extent: Extent) -> Dataset:
    rng = generator(extent.seed, name, "split")
    file = open_table(source.path, source, source.exclude)
    for column in source.exclude:
        require_column(file.names, column)
    frame, _ = file.sample(source.limit or extent.rows, rng)
    file.require_clear()
    features, labels, classes = split_target(frame, source.target, source.exclude)
    return Dataset(features, labels, classes, folds(len(frame), splits.folds, splits.enough_rows, rng))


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
