"""Learn from incomplete training data, and fill, with each of the named methods."""

from dataclasses import replace

from gapless.experiments.incomplete.fill import fill
from gapless.project import folders
from gapless.project.params import BASELINES, Params
from stages import run


def main(params: Params, dataset: str, *methods: str) -> None:
    holed, effort = folders.benchmark(dataset, "incomplete"), params.experiment(dataset).effort
    for method in methods:
        target = folders.fills(dataset, "incomplete", method).describe(holed.about)
        for number in holed.splits if params.missing_rate or method in BASELINES else ():
            split = holed.read_split(number)
            split = split if method in BASELINES else replace(split, labels=None)  # no classifier follows
            target.write_parts(number, fill(method, split, params.run(effort), params.sections.get(method)).parts)


if __name__ == "__main__":
    run(main)
