"""From a data set's source to its rows, labels and splits."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gapless.base.run import generator
from gapless.base.sources import Images, Splits, Table
from gapless.codecs.table.frames import require_column
from gapless.experiments import vision
from gapless.experiments.splits import encode_labels, folds, split_target
from gapless.formats.images.photos import list_images, read_stack
from gapless.formats.table.files import open_table
from gapless.formats.table.notation import Hints

MOST_FULL_ROWS = 200_000
ONE_IN = 6  # images go to the test part, and training rows to validation


@dataclass(frozen=True)
class Extent:
    seed: int = 0
    full: bool = False
    raw: Path = Path("data/raw")  # where torchvision keeps whole sets

    @property
    def rows(self) -> int:
        return MOST_FULL_ROWS if self.full else sum(vision.SAMPLE_SIZES)


@dataclass(frozen=True)
class Dataset:
    data: Any  # a plain frame, or float32 images in [0, 1]
    labels: np.ndarray  # -1 where unknown
    classes: list[str]  # empty without labels
    splits: list[tuple[np.ndarray, np.ndarray]]  # training rows, test rows

    def rows(self, chosen: np.ndarray) -> Any:
        return self.data[chosen] if isinstance(self.data, np.ndarray) else self.data.iloc[chosen].reset_index(drop=True)

    def for_tuning(self) -> "Dataset":
        """The end of the training rows stands in for the test rows."""
        cuts = [(train, len(train) - len(train) // ONE_IN) for train, _ in self.splits]
        return replace(self, splits=[(train[:cut], train[cut:]) for train, cut in cuts])


def load_images(name: str, source: Images, extent: Extent) -> Dataset:
    if name not in vision.CLASSES:
        return load_folder(name, source, extent)
    whole = vision.load_full(name, extent.raw) if extent.full else vision.load_sample(name, source.path, extent.raw)
    if source.limit:
        whole = whole.head(source.limit - source.limit // ONE_IN, source.limit // ONE_IN)
    labels, classes = encode_labels(np.r_[whole.train_labels, whole.test_labels], name)
    train, test = np.split(np.arange(len(labels)), [len(whole.train)])
    return Dataset(np.concatenate([whole.train, whole.test]) / np.float32(255), labels, classes, [(train, test)])


def load_folder(name: str, source: Images, extent: Extent) -> Dataset:
    """An image's class is the name of its sub-folder, if there are several."""
    rng = generator(extent.seed, name, "split")
    files = list_images(source.path)
    files = [files[k] for k in np.sort(rng.permutation(len(files))[: source.limit or extent.rows])]
    folders = [file.parent.name or None for file in files]
    labelled = 1 < len(set(folders) - {None}) <= len(files) // 2
    labels, classes = encode_labels(folders, name) if labelled else (np.full(len(files), -1), [])
    splits = folds(len(files), ONE_IN, 1, rng)
    return Dataset(read_stack([source.path / file for file in files], source.size), labels, classes, splits)


def load_table(name: str, source: Table, splits: Splits, extent: Extent) -> Dataset:
    rng = generator(extent.seed, name, "split")
    hints = Hints(source.na, source.keep, source.decimal, source.dates, source.text, source.exclude)
    file = open_table(source.path, hints, source.encoding)
    for column in (*source.text, *source.exclude):
        require_column(file.names, column)
    frame, _ = file.sample(source.limit or extent.rows, rng)
    features, labels, classes = split_target(frame, source.target, source.exclude)
    return Dataset(features, labels, classes, folds(len(frame), splits.folds, splits.enough_rows, rng))
