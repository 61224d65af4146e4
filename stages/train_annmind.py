"""Train the classifier directly on incomplete input."""

from gapless.project.classify import classify
from gapless.project.params import Params
from stages import run


def main(params: Params, dataset: str) -> None:
    classify(dataset, ["annmind"], "annmind", params)


if __name__ == "__main__":
    run(main)
