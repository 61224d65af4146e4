"""Fill the square holes with each of the named methods."""

from gapless.project.params import Params
from gapless.project.square import impute
from stages import run


def main(params: Params, dataset: str, *methods: str) -> None:
    for method in methods:
        impute(dataset, method, params)


if __name__ == "__main__":
    run(main)
