"""The second paper's experiment: train on the gaps, or treat them first."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gapless.classifiers import strategies
from gapless.classifiers.network import Classifier, ClassifierSettings
from gapless.classifiers.strategies import Prediction, Task
from gapless.codecs.images.stack import shape_of
from gapless.codecs.layout import Layout
from gapless.model import fit_codec
from gapless.project import folders
from gapless.project.params import BASELINES, Params


def rivals(dataset: str, params: Params) -> list[str]:
    return ["complete", "listwise", *BASELINES, *["boosting"] * (dataset in params.tables)]


def judge(dataset: str, sample: np.ndarray, params: Params) -> Classifier:
    """The untrained classifier that says whether a filled image is recognised."""
    classes = len(folders.prepared(dataset).about["classes"])
    return Classifier(
        Layout.of_images(shape_of(sample)), classes, ClassifierSettings.check(params.judge, "judge"), params.run()
    )


def classify(dataset: str, names: Sequence[str], output: str, params: Params) -> None:
    """Stores each strategy's test predictions, joined over the splits. Without labels there are none."""
    holed = folders.benchmark(dataset, "incomplete")
    arrays = {}
    for name in names if holed.about["classes"] else ():
        predictions = list(map(partial(_predict, dataset, name, params), holed.splits))
        arrays[name] = np.concatenate([prediction.labels for prediction in predictions])
        arrays[f"{name}.rows"] = np.array([prediction.rows for prediction in predictions])
        arrays[f"{name}.curve"] = predictions[0].curve
    np.savez(folders.made(folders.result_file(dataset, output)), allow_pickle=False, **arrays)


def _predict(dataset: str, name: str, params: Params, split: int) -> Prediction:
    source = holed = folders.benchmark(dataset, "incomplete")
    if name == "complete":
        source = folders.prepared(dataset)
    elif name in BASELINES:
        source = folders.fills(dataset, "incomplete", name)
    train = source.read(split, "train")
    task = Task.of(fit_codec(train), train, holed.read_labels(split, "train"), source.read(split, "test"))
    return strategies.predict(name, task, ClassifierSettings.check(params.classifier, "classifier"), params.run())
