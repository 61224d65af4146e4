"""Fill the square holes with each of the named methods. A baseline learns here, and a network has a stage for that."""

from gapless.experiments.square.fill import fill
from gapless.model import Model
from gapless.project import folders
from gapless.project.params import BASELINES, Params
from stages import run


def main(params: Params, dataset: str, *methods: str) -> None:
    holed = folders.benchmark(dataset, "square")
    for method in methods:
        if method in BASELINES:
            model = Model.fit(method, holed.read(0, "train"), params.run(), params.sections.get(method))
        else:
            model = Model.load(folders.model_file(dataset, method), params.device, progress=True)
        parts = fill(model, holed.read_parts(0), params.dynamics, params.draws.images, params.draws.each)
        folders.fills(dataset, "square", method).describe(holed.about).write_parts(0, parts)


if __name__ == "__main__":
    run(main)
