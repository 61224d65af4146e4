"""Step 4: score the fills and the predictions. Only this step holds the hidden values and the test labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gapless.predictors.strategies import Prediction, listwise_note
from gapless.scores import images, tables
from gapless.scores.boards import Board
from gapless.scores.intervals import Score

Data = Any  # a plain frame, or a stack of images


def fill_boards(
    dataset: str, truths: Sequence[Data], holed: Sequence[Data], parts: Mapping[str, Sequence[Mapping[str, Data]]]
) -> list[Board]:
    """The fill error and, for a table, the energy distance. Every sequence has an item per split."""

    def board(measure: str, score: Callable[..., Score], entrants: dict[str, list[Data]]) -> Board:
        scores = {name: Score.joined(list(map(score, truths, holed, each))) for name, each in entrants.items()}
        return Board.of(dataset, measure, scores)

    fills = {name: [split["test"] for split in each] for name, each in parts.items()}
    if truths[0].ndim > 2:
        return [board("imputation", images.rmse, fills)]
    draws = {
        f"{name}, one draw": [split["draw"] for split in each]
        for name, each in parts.items()
        if all("draw" in split for split in each)
    }
    return [board("imputation", tables.error, fills), board("energy", tables.energy_distance, fills | draws)]


def accuracy_board(dataset: str, labels: np.ndarray, predictions: Mapping[str, Prediction]) -> Board:
    scores = {name: Score.mean_of((guess.targets == labels)[labels >= 0]) for name, guess in predictions.items()}
    note = listwise_note(predictions["listwise"].rows, predictions["annmind"].rows)
    return Board.of(dataset, "accuracy", scores, [note])
