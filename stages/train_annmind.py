"""Train the classifier directly on incomplete input."""

from gapless.pipeline.classify import classify
from gapless.pipeline.common.params import Params
from stages import run


def main(params: Params, dataset: str) -> None:
    classify(dataset, ["annmind"], "annmind", params)


if __name__ == "__main__":
    run(main)
