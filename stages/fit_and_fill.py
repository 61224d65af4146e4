"""Learn from incomplete training data, and fill, with each of the named methods."""

from gapless.experiments.incomplete.fill import fill
from gapless.project import folders
from gapless.project.params import Params
from stages import run


def main(params: Params, dataset: str, *methods: str) -> None:
    holed, effort = folders.benchmark(dataset, "incomplete"), params.experiment(dataset).effort
    for method in methods:
        target = folders.fills(dataset, "incomplete", method).describe(holed.about)
        for split in holed.splits:
            filled = fill(method, holed.read_split(split), params.run(effort), params.settings_of(method))
            target.write_parts(split, filled.parts)


if __name__ == "__main__":
    run(main)
