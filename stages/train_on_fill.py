"""Train the classifier on one method's fills."""

from gapless.project import folders
from gapless.project.params import Params
from gapless.project.predictions import write_predictions
from stages import run


def main(params: Params, method: str, *datasets: str) -> None:
    """An external method has one stage for all of its data sets, so its command names none."""
    if method in params.external:
        (folders.EXTERNAL_PREDICTIONS / method).mkdir(parents=True, exist_ok=True)
    for dataset in datasets or [name for name, joined in params.joined_by(method) if joined == "incomplete"]:
        fills = folders.all_fills(params, dataset, "incomplete")[method]
        sources = {method: fills} if fills.file(0, "train").exists() else {}
        write_predictions(dataset, folders.fill_predictions(params, dataset, method), sources, params)


if __name__ == "__main__":
    run(main)
