"""A data set: its rows, their labels as numbers, and its splits into training and test rows."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gapless.base.errors import InputError
from gapless.base.split import Split

SAMPLE_SIZES = (10_000, 2_000)  # training and test images; a table gets as many rows in all
MOST_CLASSES = 1_000
MOST_FULL_ROWS = 200_000
ONE_IN = 6  # images go to the test part, and training rows to validation


@dataclass(frozen=True)
class Extent:
    seed: int = 0
    full: bool = False
    raw: Path = Path("data/raw")  # where torchvision keeps whole sets

    @property
    def rows(self) -> int:
        return MOST_FULL_ROWS if self.full else sum(SAMPLE_SIZES)


@dataclass(frozen=True)
class Dataset:
    data: Any  # a plain frame, or float32 images in [0, 1]
    labels: np.ndarray  # -1 where unknown
    classes: list[str]  # empty without labels
    splits: list[tuple[np.ndarray, np.ndarray]]  # training rows, test rows

    def rows(self, chosen: np.ndarray) -> Any:
        return self.data[chosen] if isinstance(self.data, np.ndarray) else self.data.iloc[chosen].reset_index(drop=True)

    def split(self, number: int) -> Split:
        train, test = self.splits[number]
        return Split(self.rows(train), self.rows(test), self.labels[train] if self.classes else None)

    def for_tuning(self) -> "Dataset":
        """The end of the training rows stands in for the test rows."""
        cuts = [(train, len(train) - len(train) // ONE_IN) for train, _ in self.splits]
        return replace(self, splits=[(train[:cut], train[cut:]) for train, cut in cuts])


def dataset_name(path: Path) -> str:
    """For a user's file or folder: a name that params.yaml allows, and that none of torchvision's sets has."""
    name = re.sub(r"\W+", "_", path.resolve().stem, flags=re.ASCII).strip("_").lower()
    free = name[:1].isalpha() and name not in ("mnist", "fashion_mnist", "cifar10")
    return name if free else f"own_{name}".strip("_")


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


def folds(rows: int, count: int, enough_rows: int, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """(train, test) rows of a cross-validation, stopping once `enough_rows` have been tested."""
    if rows < 2 * count:
        raise InputError(f"{rows} rows are too few to compare methods on; {2 * count} are needed")
    order = rng.permutation(rows)
    tests = np.array_split(order, count)[: -(-enough_rows * count // rows)]
    return [(order[~np.isin(order, test)], test) for test in tests]
