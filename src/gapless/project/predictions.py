"""The classifiers' predictions, from stored splits and into a stored file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gapless.experiments.incomplete.classify import classify, joined
from gapless.predictors.network import PredictorSettings
from gapless.predictors.strategies import Prediction
from gapless.project import folders
from gapless.project.folders import Folder
from gapless.project.params import Params

WATCHED = 1_000  # test rows of the first split, on which the report follows each classifier's training


def write_predictions(dataset: str, file: Path, sources: Mapping[str, Folder], params: Params) -> None:
    """`sources` has the folder that each strategy takes its rows from. Without a target there are no predictions."""
    holed, settings = (
        folders.benchmark(dataset, "incomplete"),
        PredictorSettings.check(params.classifier, "classifier"),
    )
    arrays: dict[str, np.ndarray] = {}
    for name, source in sources.items() if holed.has_target else ():
        splits = (replace(source.read_split(n), targets=holed.read_labels(n, "train")) for n in holed.splits)
        found = joined(
            [classify(name, split, settings, params.run(), WATCHED * (not n)) for n, split in enumerate(splits)]
        )
        arrays |= {name: found.targets, f"{name}.rows": np.array(found.rows), f"{name}.curve": found.curve}
        arrays[f"{name}.trail"] = found.trail
    folders.write_arrays(file, arrays)


def read_predictions(files: Sequence[Path]) -> dict[str, Prediction]:
    arrays = {name: array for file in files for name, array in np.load(file).items()}
    return {
        name: Prediction(labels, int(arrays[f"{name}.rows"]), arrays[f"{name}.curve"])
        for name, labels in arrays.items()
        if "." not in name
    }
