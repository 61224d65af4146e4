"""The four steps chained in memory, for `gapless compare` and `gapless study`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gapless import methods
from gapless.base.progress import progress
from gapless.base.run import Run
from gapless.base.split import Split
from gapless.engine import Data
from gapless.evaluation.experiments.datasets import Dataset
from gapless.evaluation.experiments.incomplete.classify import classify, joined
from gapless.evaluation.experiments.incomplete.fill import Fill, fill
from gapless.evaluation.experiments.incomplete.hide import hide
from gapless.evaluation.experiments.incomplete.score import Truth, fill_boards, target_board
from gapless.evaluation.scores.boards import Board
from gapless.methods import WITHOUT_FILL, Choice
from gapless.predictors.architectures import PredictorSettings
from gapless.predictors.strategies import Prediction


@dataclass(frozen=True)
class Entrant(Choice):
    def for_data(self, about: dict[str, Any]) -> "Entrant":
        """Only a command needs to be told the data set's description."""
        return self

    def fill(self, holed: Split, run: Run, draws: int) -> Fill:
        return fill(self.method, holed, run, self.settings, draws)


@dataclass(frozen=True)
class Outcome:
    """One method on one split."""

    fill: Fill | None
    predictions: dict[str, Prediction]  # by network


@dataclass(frozen=True)
class Result:
    boards: list[Board]  # of the fills; none if nothing was hidden
    accuracy: dict[str, Board]  # by network
    truth: Truth
    outcomes: dict[str, list[Outcome]]  # by method and split

    @property
    def fills(self) -> dict[str, list[Data]]:
        found = {
            name: [split.fill.parts["test"] for split in each if split.fill] for name, each in self.outcomes.items()
        }
        return {name: each for name, each in found.items() if each}


@dataclass(frozen=True)
class Comparison:
    imputers: Mapping[str, Entrant]  # by their names in the rankings
    networks: Sequence[PredictorSettings]
    run: Run
    others: Sequence[str] = WITHOUT_FILL
    draws: int = 1

    def __call__(self, item: tuple[str, Split]) -> Outcome:
        name, split = item
        entrant = self.imputers.get(name)
        filled = entrant.fill(split, self.run, self.draws) if entrant else None
        if split.targets is None or (filled and "train" not in filled.parts):
            return Outcome(filled, {})
        if filled:
            split = replace(split, train=filled.parts.pop("train"), test=filled.parts["test"])
        return Outcome(filled, {each.network: classify(name, split, each, self.run) for each in self.networks})

    def outcomes(
        self, truths: Sequence[Split], holed: Sequence[Split], mapper: Callable[..., Iterator[Outcome]]
    ) -> dict[str, list[Outcome]]:
        """Other people's methods go first, so that a fault in one shows at once."""
        names = sorted(self.imputers, key=lambda name: not methods.is_foreign(self.imputers[name].method))
        if holed[0].targets is not None:
            names += [name for name in self.others if name != "boosting" or holed[0].is_table]
        items = [(name, split) for name in names for split in (truths if name == "complete" else holed)]
        found = defaultdict(list)
        for (name, _), outcome in zip(items, progress(mapper(self, items), "compare", True, len(items)), strict=True):
            found[name].append(outcome)
        return found


def compare(
    name: str,
    dataset: Dataset,
    mechanism: str,
    rate: float,
    comparison: Comparison,
    mapper: Callable[..., Iterator[Outcome]] = map,
) -> Result:
    truths = [dataset.split(number) for number in range(len(dataset.splits))]
    holed = [hide(name, number, truth, mechanism, rate, comparison.run.seed) for number, truth in enumerate(truths)]
    outcomes = comparison.outcomes(truths, holed, mapper)
    fills = {method: [each.fill for each in outcomes[method] if each.fill] for method in comparison.imputers}
    parts = {method: [split.parts for split in each] for method, each in fills.items()}
    units = None if dataset.units is None else dataset.units[dataset.tested]
    tests = [split.test for split in truths], [split.test for split in holed]
    truth = Truth(*tests, dataset.targets[dataset.tested], units, dataset.roles)
    boards = [board for board in fill_boards(name, truth, parts) if board.entries]
    for entry in boards[0].entries if boards else ():
        entry.seconds = sum(split.seconds for split in fills[entry.method]) / len(holed)
    accuracy = {}
    for network in next(iter(outcomes.values()))[0].predictions:
        guesses = {method: joined([split.predictions[network] for split in each]) for method, each in outcomes.items()}
        accuracy[network] = target_board(name, truth, guesses)
    return Result(boards, accuracy, truth, outcomes)
