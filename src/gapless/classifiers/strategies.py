"""Ways to classify rows that have gaps. Each takes (train, labels, test) and predicts the test labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gapless.base.run import Run
from gapless.classifiers.network import Classifier, ClassifierSettings
from gapless.codecs.layout import Layout, observed_mean

MOST_BOOSTING_LEVELS = 255


@dataclass(frozen=True)
class Task:
    """Encoded training and test rows, and the training labels as numbers from 0."""

    layout: Layout
    train: np.ndarray
    labels: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, codec: Any, train: Any, labels: np.ndarray, test: Any) -> "Task":
        known = labels >= 0
        return cls(codec.layout, codec.encode(train)[known], labels[known], codec.encode(test))


@dataclass(frozen=True)
class Prediction:
    labels: np.ndarray
    rows: int  # that it learnt from
    curve: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))


def network(task: Task, settings: ClassifierSettings, run: Run) -> Prediction:
    """ANN-MIND where the task has gaps, and the plain network where it has none."""
    if settings.network == "conv" and not task.layout.image:  # one setting serves a study of both kinds
        settings = settings.model_copy(update={"network": "deep"})
    classifier = Classifier(task.layout, int(task.labels.max()) + 1, settings, run).fit(task.train, task.labels)
    return Prediction(classifier.probabilities(task.test).argmax(1), len(task.train), classifier.state["curve"])


def listwise(task: Task, settings: ClassifierSettings, run: Run) -> Prediction:
    """Learn from the complete rows, and fill the test rows by the mean. With none left, guess the majority."""
    whole = ~np.isnan(task.train).any(1)
    if whole.sum() < 2:
        return Prediction(np.full(len(task.test), np.bincount(task.labels).argmax()), int(whole.sum()))
    test = np.where(np.isnan(task.test), np.where(task.layout.categorical, 0, observed_mean(task.train)), task.test)
    return network(Task(task.layout, task.train[whole], task.labels[whole], test), settings, run)


def boosting(task: Task, run: Run) -> Prediction:
    """scikit-learn's histogram boosting, which learns which way a gap goes at each split."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    def pooled(x: np.ndarray) -> np.ndarray:
        return np.where(task.layout.categorical, np.minimum(x, MOST_BOOSTING_LEVELS - 1), x)

    small = len(task.train) < 2_000  # the library's defaults overfit these
    model = HistGradientBoostingClassifier(
        learning_rate=0.05 if small else 0.1,
        max_depth=3 if small else None,
        categorical_features=task.layout.categorical,
        early_stopping="auto" if np.bincount(task.labels).min() > 1 else False,
        random_state=run.seed,
    )
    return Prediction(model.fit(pooled(task.train), task.labels).predict(pooled(task.test)), len(task.train))


def predict(name: str, task: Task, settings: ClassifierSettings, run: Run) -> Prediction:
    """Any name but `listwise` and `boosting` is the network on the task as it is."""
    if name == "boosting":
        return boosting(task, run)
    return (listwise if name == "listwise" else network)(task, settings, run)


def listwise_note(left: int, rows: int) -> str:
    outcome = ", so its score is that of always guessing the most frequent class." if left < 2 else "."
    return f"Listwise deletion left {left:,} of {rows:,} training rows{outcome}"
