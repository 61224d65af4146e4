"""Train one network on complete images, for the square hole."""

from gapless.project.params import Params
from gapless.project.square import train
from stages import run


def main(params: Params, dataset: str, method: str) -> None:
    train(dataset, method, params)


if __name__ == "__main__":
    run(main)
