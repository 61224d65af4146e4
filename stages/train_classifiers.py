"""Train what ANN-MIND is set against: the same network on complete, listwise and filled data."""

from gapless.project import folders
from gapless.project.params import BASELINES, Params
from gapless.project.predictions import write_predictions
from stages import run


def main(params: Params, dataset: str) -> None:
    holed = folders.benchmark(dataset, "incomplete")
    sources = {"complete": folders.prepared(dataset), "listwise": holed}
    ours = [*BASELINES, *params.experiment(dataset).methods]
    sources |= {method: folders.fills(dataset, "incomplete", method) for method in ours}
    sources |= {"boosting": holed} if dataset in params.tables else {}
    write_predictions(dataset, folders.result_file(dataset, "classifiers"), sources, params)


if __name__ == "__main__":
    run(main)
