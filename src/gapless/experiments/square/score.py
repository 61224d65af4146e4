"""Step 4: score the fills for their error and their realism."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from gapless.methods import AUTOENCODERS
from gapless.predictors.network import Predictor
from gapless.scores import images
from gapless.scores.boards import Board
from gapless.scores.intervals import Score


def square_boards(
    dataset: str,
    truth: np.ndarray,
    labels: np.ndarray,
    holed: np.ndarray,
    parts: Mapping[str, Mapping[str, np.ndarray]],
    judge: Predictor,
    start: str,
) -> Iterator[Board]:
    """`parts` has what step 3 gave, by method, and `start` is where the auto-encoders' ascent began."""
    hidden = np.isnan(holed) & ~np.isnan(truth)

    def board(measure: str, score: Callable[..., Score], fills: dict[str, np.ndarray]) -> Board:
        return Board.of(
            dataset, measure, {name: score(truth[: len(x)], x, hidden[: len(x)]) for name, x in fills.items()}
        )

    def recognised(_: np.ndarray, filled: np.ndarray, __: np.ndarray) -> Score:
        known = labels[: len(filled)] >= 0
        if not known.any():
            return Score.mean_of(np.empty(0))
        return Score.mean_of(
            (judge.probabilities(filled.reshape(len(filled), -1)).argmax(1) == labels[: len(filled)])[known]
        )

    fills = {name: each["test"] for name, each in parts.items()}
    noisy = {f"{name} from noise": parts[name]["from-noise"] for name in AUTOENCODERS}
    starts = {f"{start} start": parts["dae"]["start"], "noise start": parts["dae"]["noise"]}
    yield board("table1", images.mse, fills)
    yield board("starts", images.mse, {f"{name} from {start}": fills[name] for name in AUTOENCODERS} | noisy | starts)
    yield board("ssim", lambda true, filled, _: images.ssim(true, filled), fills | noisy)
    yield board("sharpness", images.sharpness, fills | noisy)
    yield board("recognised", recognised, {"truth": truth} | fills | noisy)
    draws = parts["unet"]["draws"]
    drawn = {"one draw": draws[0], f"mean of {len(draws)} draws": draws.mean(0)}
    drawn |= {name: fills[name][: draws.shape[1]] for name in ("unet", "ce")}
    yield board("draws_mse", images.mse, drawn)
    yield board("draws_sharpness", images.sharpness, drawn)
    yield board("draws_recognised", recognised, drawn)
