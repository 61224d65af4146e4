"""Train what ANN-MIND is set against: the same network after each fill."""

from gapless.project import folders
from gapless.project.params import BASELINES, Params
from gapless.project.predictions import write_predictions
from stages import run


def main(params: Params, dataset: str) -> None:
    methods = [*BASELINES, *params.experiment(dataset).methods]
    sources = {method: folders.fills(dataset, "incomplete", method) for method in methods}
    write_predictions(dataset, folders.result_file(dataset, "classifiers"), sources, params)


if __name__ == "__main__":
    run(main)
