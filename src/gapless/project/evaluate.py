"""Score every fill and prediction against the truth."""

from collections.abc import Callable, Iterator

import numpy as np

from gapless.classifiers.strategies import listwise_note
from gapless.project import folders
from gapless.project.classify import judge
from gapless.project.params import BASELINES, SQUARE_NETWORKS, Params
from gapless.scores import images
from gapless.scores.boards import Board
from gapless.scores.experiments import accuracy_board, fill_boards
from gapless.scores.intervals import Score


def evaluate(params: Params) -> list[Board]:
    boards: list[Board] = []
    for dataset in params.datasets:
        if params.missing_rate:
            boards += _square(dataset, params) if dataset in params.images else ()
            boards += _incomplete(dataset, params)
        boards += _accuracy(dataset)
    return [board for board in boards if board.entries]


def incomplete_methods(dataset: str, params: Params) -> list[str]:
    external = [name for name, fill in params.external.items() if fill.dataset == dataset]
    return [*params.experiment(dataset).methods, *BASELINES, *external]


def _square(dataset: str, params: Params) -> Iterator[Board]:
    truth, labels = folders.prepared(dataset).read(0, "test"), folders.prepared(dataset).read_labels(0, "test")
    hidden = np.isnan(folders.benchmark(dataset, "square").read(0, "test")) & ~np.isnan(truth)
    classifier = judge(dataset, truth, params)
    classifier.state = dict(np.load(folders.result_file(dataset, "judge")))

    def read(method: str, part: str = "test") -> np.ndarray:
        return folders.fills(dataset, "square", method).read(0, part)

    def board(measure: str, score: Callable[..., Score], fills: dict[str, np.ndarray]) -> Board:
        return Board.of(
            dataset, measure, {name: score(truth[: len(x)], x, hidden[: len(x)]) for name, x in fills.items()}
        )

    def recognised(_: np.ndarray, filled: np.ndarray, __: np.ndarray) -> Score:
        known = labels[: len(filled)] >= 0
        if not known.any():
            return Score.mean_of(np.empty(0))
        return Score.mean_of(
            (classifier.probabilities(filled.reshape(len(filled), -1)).argmax(1) == labels[: len(filled)])[known]
        )

    fills = {name: read(name) for name in (*SQUARE_NETWORKS, *BASELINES)}
    noisy = {f"{name} from noise": read(name, "from-noise") for name in ("dae", "wae")}
    start = params.dynamics.get("start", "knn")
    starts = {f"{start} start": read("dae", "start"), "noise start": read("dae", "noise")}
    yield board("table1", images.mse, fills)
    yield board("starts", images.mse, {f"{name} from {start}": fills[name] for name in ("dae", "wae")} | noisy | starts)
    yield board("ssim", lambda true, filled, _: images.ssim(true, filled), fills | noisy)
    yield board("sharpness", images.sharpness, fills | noisy)
    yield board("recognised", recognised, {"truth": truth} | fills | noisy)
    draws = read("unet", "draws")
    drawn = {"one draw": draws[0], f"mean of {len(draws)} draws": draws.mean(0)}
    drawn |= {name: fills[name][: draws.shape[1]] for name in ("unet", "ce")}
    yield board("draws_mse", images.mse, drawn)
    yield board("draws_sharpness", images.sharpness, drawn)
    yield board("draws_recognised", recognised, drawn)


def _incomplete(dataset: str, params: Params) -> list[Board]:
    prepared, benchmark = folders.prepared(dataset), folders.benchmark(dataset, "incomplete")
    truths, holed = ([folder.read(split, "test") for split in prepared.splits] for folder in (prepared, benchmark))
    sources = {name: folders.fills(dataset, "incomplete", name) for name in incomplete_methods(dataset, params)}
    fills, draws = (
        {
            name: [folder.read(split, part) for split in prepared.splits]
            for name, folder in sources.items()
            if folder.file(0, part).exists()
        }
        for part in ("test", "draw")
    )
    return fill_boards(dataset, truths, holed, fills, draws)


def _accuracy(dataset: str) -> Iterator[Board]:
    prepared = folders.prepared(dataset)
    if not prepared.about["classes"]:
        return
    labels = np.concatenate([prepared.read_labels(split, "test") for split in prepared.splits])
    arrays = {
        name: array
        for file in ("annmind", "classifiers")
        for name, array in np.load(folders.result_file(dataset, file)).items()
    }
    note = listwise_note(arrays["listwise.rows"][0], arrays["annmind.rows"][0])
    yield accuracy_board(dataset, labels, {name: guess for name, guess in arrays.items() if "." not in name}, [note])
