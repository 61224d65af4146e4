"""Fill the square holes with `ce` or `unet`, after adapting it to their size."""

from gapless.engine import load_model
from gapless.evaluation.experiments.square.adapt import adapted
from gapless.evaluation.experiments.square.fill import fill_and_draw
from gapless.project import folders
from gapless.project.params import Params
from stages import run


def main(params: Params, dataset: str, method: str) -> None:
    holed = folders.benchmark(dataset, "square")
    model = load_model(folders.model_file(dataset, method), params.device, progress=True)
    model = adapted(model, holed.read(0, "train"), params.missing_rate)
    parts = fill_and_draw(model, holed.read_parts(0), params.draws.images, params.draws.each)
    folders.fills(dataset, "square", method).describe(holed.about).write_parts(0, parts)


if __name__ == "__main__":
    run(main)
