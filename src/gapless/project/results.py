"""Read every stored fill and prediction, and hand them to the experiments' last step."""

from collections.abc import Iterator

import numpy as np

from gapless.experiments.incomplete.score import accuracy_board, fill_boards
from gapless.experiments.square.judge import untrained_judge
from gapless.experiments.square.score import square_boards
from gapless.project import folders
from gapless.project.params import Params
from gapless.project.predictions import read_predictions
from gapless.scores.boards import Board


def all_boards(params: Params) -> list[Board]:
    boards: list[Board] = []
    for dataset in params.datasets:
        if params.missing_rate:
            boards += _square(dataset, params) if dataset in params.images else ()
            boards += _incomplete(dataset, params)
        boards += _accuracy(dataset, params)
    return [board for board in boards if board.entries]


def _square(dataset: str, params: Params) -> Iterator[Board]:
    prepared = folders.prepared(dataset)
    truth, holed = prepared.read(0, "test"), folders.benchmark(dataset, "square").read(0, "test")
    judge = untrained_judge(truth, len(prepared.about["classes"]), params.judge, params.run())
    judge.state = dict(np.load(folders.result_file(dataset, "judge")))
    parts = {name: folder.read_parts(0) for name, folder in folders.all_fills(params, dataset, "square").items()}
    start = params.dynamics.get("start", "knn")
    return square_boards(dataset, truth, prepared.read_labels(0, "test"), holed, parts, judge, start)


def _incomplete(dataset: str, params: Params) -> list[Board]:
    prepared, benchmark = folders.prepared(dataset), folders.benchmark(dataset, "incomplete")
    truths, holed = ([folder.read(split, "test") for split in prepared.splits] for folder in (prepared, benchmark))
    parts = {
        name: [folder.read_parts(split) for split in prepared.splits]
        for name, folder in folders.all_fills(params, dataset, "incomplete").items()
    }
    return fill_boards(dataset, truths, holed, parts)


def _accuracy(dataset: str, params: Params) -> Iterator[Board]:
    prepared = folders.prepared(dataset)
    if prepared.about["classes"]:
        labels = np.concatenate([prepared.read_labels(split, "test") for split in prepared.splits])
        filled_by = folders.all_fills(params, dataset, "incomplete")
        files = dict.fromkeys(folders.fill_predictions(params, dataset, method) for method in filled_by)
        yield accuracy_board(dataset, labels, read_predictions([folders.result_file(dataset, "annmind"), *files]))
