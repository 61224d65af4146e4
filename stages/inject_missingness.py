"""Hide values, once for all methods. Test labels and hidden values stay behind in data/prepared."""

from gapless.base.run import generator
from gapless.missingness import hide, hide_together
from gapless.project import folders
from gapless.project.params import Params
from stages import run


def main(params: Params, dataset: str) -> None:
    truth, rate = folders.prepared(dataset), params.missing_rate
    if dataset in params.images:
        square = folders.benchmark(dataset, "square").describe(truth.about)
        square.write(0, "test", hide(truth.read(0, "test"), "square", rate, generator(params.seed, dataset, "square")))
        square.write(0, "train", truth.read(0, "train"))
    incomplete = folders.benchmark(dataset, "incomplete").describe(truth.about)
    for split in truth.splits:
        parts = [truth.read(split, "train"), truth.read(split, "test")]
        rng = generator(params.seed, dataset, "incomplete", str(split))
        train, test = hide_together(parts, params.experiment(dataset).mechanism, rate, rng)
        incomplete.write(split, "train", train)
        incomplete.write(split, "test", test)
        incomplete.write_labels(split, "train", truth.read_labels(split, "train"))


if __name__ == "__main__":
    run(main)
