"""Train the classifier directly on incomplete input."""

from gapless.project import folders
from gapless.project.params import Params
from gapless.project.predictions import write_predictions
from stages import run


def main(params: Params, dataset: str) -> None:
    sources = {"annmind": folders.benchmark(dataset, "incomplete")}
    write_predictions(dataset, folders.result_file(dataset, "annmind"), sources, params)


if __name__ == "__main__":
    run(main)
