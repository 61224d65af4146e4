"""Learn from incomplete training data, and fill the test data, with each of the named methods."""

from gapless.model import Model
from gapless.project import folders
from gapless.project.params import BASELINES, Params
from stages import run


def main(params: Params, dataset: str, *methods: str) -> None:
    holed = folders.benchmark(dataset, "incomplete")
    effort = params.experiment(dataset).effort
    for name in methods:
        filled = folders.fills(dataset, "incomplete", name).describe(holed.about)
        for split in holed.splits if params.missing_rate or name in BASELINES else ():
            train, test = holed.read(split, "train"), holed.read(split, "test")
            model = Model.fit(name, train, params.run(effort), params.sections.get(name))
            filled.write(split, "test", model.fill(test))
            if name in BASELINES and holed.about["classes"]:  # a classifier is trained on these
                filled.write(split, "train", model.fill(train))
            if model.can_draw and dataset in params.tables:
                filled.write(split, "draw", next(model.draws(test)))


if __name__ == "__main__":
    run(main)
