"""Train what ANN-MIND is set against: the same network on complete, listwise and filled data."""

from gapless.project.classify import classify, rivals
from gapless.project.params import Params
from stages import run


def main(params: Params, dataset: str) -> None:
    classify(dataset, rivals(dataset, params), "classifiers", params)


if __name__ == "__main__":
    run(main)
