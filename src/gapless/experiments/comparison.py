"""Rank the methods on a user's own data: the pipeline's incomplete-data experiment, in memory."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gapless import methods
from gapless.base.progress import progress
from gapless.base.run import Run
from gapless.classifiers import strategies
from gapless.classifiers.network import ClassifierSettings
from gapless.classifiers.strategies import Task
from gapless.experiments.datasets import Dataset
from gapless.missingness import hide_together
from gapless.model import Data, Model, fit_codec
from gapless.scores.boards import Board
from gapless.scores.experiments import accuracy_board, fill_boards


@dataclass(frozen=True)
class Split:
    """What methods may see: no hidden value, and no test label."""

    train: Data
    test: Data
    labels: np.ndarray | None  # of the training rows


@dataclass
class Outcome:
    """One method on one split."""

    seconds: float = 0
    filled: Data = None
    drawn: Data = None
    predictions: dict[str, np.ndarray] = field(default_factory=dict)  # by network
    rows: int = 0


@dataclass(frozen=True)
class Result:
    boards: list[Board]  # of the fills; none if nothing was hidden
    accuracy: dict[str, Board]  # by network
    truths: list[Data]  # these three have an item per split
    holed: list[Data]
    fills: dict[str, list[Data]]


@dataclass(frozen=True)
class Comparison:
    imputers: Sequence[str]
    networks: Sequence[ClassifierSettings]
    run: Run

    def __call__(self, item: tuple[str, Split]) -> Outcome:
        name, split = item
        outcome, train, test = Outcome(), split.train, split.test
        if name in self.imputers:
            methods.find(name)  # so that imports are not timed
            start = time.perf_counter()
            model = Model.fit(name, train, self.run)
            outcome.filled = test = model.fill(test)
            outcome.seconds = time.perf_counter() - start
            if model.can_draw and test.ndim == 2:
                outcome.drawn = next(model.draws(split.test))
            train = train if split.labels is None else model.fill(train)
        if split.labels is not None:
            task = Task.of(fit_codec(train), train, split.labels, test)
            for settings in self.networks:
                prediction = strategies.predict(name, task, settings, self.run)
                outcome.predictions[settings.network], outcome.rows = prediction.labels, prediction.rows
        return outcome

    def outcomes(
        self, splits: Sequence[Split], spread: Callable[..., Iterator[Outcome]] = map
    ) -> dict[str, list[Outcome]]:
        direct = ["annmind", "listwise", *["boosting"] * (splits[0].train.ndim == 2)]
        names = [*self.imputers, *(direct if splits[0].labels is not None else ())]
        items = [(name, split) for name in names for split in splits]
        found = defaultdict(list)
        for (name, _), outcome in zip(items, progress(spread(self, items), "compare", True, len(items)), strict=True):
            found[name].append(outcome)
        return found


def compare(
    name: str,
    dataset: Dataset,
    mechanism: str,
    rate: float,
    comparison: Comparison,
    spread: Callable[..., Iterator[Outcome]] = map,
) -> Result:
    splits = []
    for number, (train, test) in enumerate(dataset.splits):
        rng = comparison.run.rng(name, "incomplete", str(number))
        holed = hide_together([dataset.rows(train), dataset.rows(test)], mechanism, rate, rng)
        splits.append(Split(holed[0], holed[1], dataset.labels[train] if dataset.classes else None))
    outcomes = comparison.outcomes(splits, spread)
    fills = {method: [outcome.filled for outcome in outcomes[method]] for method in comparison.imputers}
    draws = {
        method: [outcome.drawn for outcome in each] for method, each in outcomes.items() if each[0].drawn is not None
    }
    truths, tests = [dataset.rows(test) for _, test in dataset.splits], [split.test for split in splits]
    boards = [board for board in fill_boards(name, truths, tests, fills, draws) if board.entries]
    for entry in boards[0].entries if boards else ():
        entry.seconds = sum(outcome.seconds for outcome in outcomes[entry.method]) / len(splits)
    accuracy: dict[str, Board] = {}
    for settings in comparison.networks if dataset.classes else ():
        labels = np.concatenate([dataset.labels[test] for _, test in dataset.splits])
        guesses = {
            method: np.concatenate([o.predictions[settings.network] for o in each]) for method, each in outcomes.items()
        }
        note = strategies.listwise_note(outcomes["listwise"][0].rows, outcomes["annmind"][0].rows)
        accuracy[settings.network] = accuracy_board(name, labels, guesses, [note])
    return Result(boards, accuracy, truths, tests, fills)
