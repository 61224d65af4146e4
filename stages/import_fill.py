"""Get an external method's fills, from its class, its command or its files, for each experiment that it joins."""

from gapless.project import folders
from gapless.project.external import external_parts
from gapless.project.params import Params
from stages import run


def main(params: Params, name: str) -> None:
    (folders.EXTERNAL_FILLS / name).mkdir(parents=True, exist_ok=True)
    for dataset, experiment in params.joined_by(name):
        holed = folders.benchmark(dataset, experiment)
        target = folders.external_fills(dataset, experiment, name).describe(holed.about)
        for split in holed.splits:
            target.write_parts(split, external_parts(name, holed, split, params))


if __name__ == "__main__":
    run(main)
