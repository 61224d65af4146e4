"""The boards of the incomplete-data experiment, for the pipeline and for `gapless compare`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gapless.scores import images, tables
from gapless.scores.boards import Board
from gapless.scores.intervals import Score

Data = Any  # a plain frame, or a stack of images


def fill_boards(
    dataset: str,
    truths: Sequence[Data],
    holed: Sequence[Data],
    fills: dict[str, list[Data]],
    draws: dict[str, list[Data]],
) -> list[Board]:
    """The fill error and, for a table, the energy distance. Every sequence has an item per split."""

    def board(measure: str, score: Callable[..., Score], entrants: dict[str, list[Any]]) -> Board:
        return Board.of(
            dataset,
            measure,
            {name: Score.joined(list(map(score, truths, holed, each))) for name, each in entrants.items()},
        )

    if truths[0].ndim > 2:
        return [board("imputation", images.rmse, fills)]
    drawn = {f"{name}, one draw": each for name, each in draws.items()}
    return [board("imputation", tables.error, fills), board("energy", tables.energy_distance, fills | drawn)]


def accuracy_board(dataset: str, labels: np.ndarray, predictions: dict[str, np.ndarray], notes: list[str]) -> Board:
    scores = {name: Score.mean_of((guess == labels)[labels >= 0]) for name, guess in predictions.items()}
    return Board.of(dataset, "accuracy", scores, notes)
