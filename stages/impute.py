"""Fill the square holes with baselines, which learn here, or with a trained auto-encoder."""

from gapless.engine import fit_model, load_model
from gapless.evaluation.experiments.square.fill import fill_and_draw, fill_by_ascent
from gapless.project import folders
from gapless.project.cores import side_by_side
from gapless.project.params import BASELINES, Params
from stages import run


def main(params: Params, dataset: str, *methods: str) -> None:
    holed = folders.benchmark(dataset, "square")
    for method in methods:
        if method in BASELINES:
            model = fit_model(method, holed.read(0, "train"), params.run(), params.sections.get(method))
            parts = fill_and_draw(model, holed.read_parts(0), params.draws.images, params.draws.each)
        else:
            model = load_model(folders.model_file(dataset, method), params.device, progress=True)
            parts = fill_by_ascent(model, holed.read_parts(0), params.dynamics, side_by_side)
        folders.fills(dataset, "square", method).describe(holed.about).write_parts(0, parts)


if __name__ == "__main__":
    run(main)
