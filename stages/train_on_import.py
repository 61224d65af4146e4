"""Train the classifier on an external method's fills, for each of its data sets."""

from gapless.project import folders
from gapless.project.params import Params
from gapless.project.predictions import write_predictions
from stages import run


def main(params: Params, method: str) -> None:
    (folders.EXTERNAL_PREDICTIONS / method).mkdir(parents=True, exist_ok=True)
    for dataset in [name for name, joined in params.joined_by(method) if joined == "incomplete"]:
        fills = folders.external_fills(dataset, "incomplete", method)
        sources = {method: fills} if fills.file(0, "train").exists() else {}
        write_predictions(dataset, folders.external_predictions(dataset, method), sources, params)


if __name__ == "__main__":
    run(main)
