"""One point of the sweep: every data set, network and treatment of gaps, at one rate, mechanism and seed."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import yaml

import stages  # noqa: F401  # isort: skip  # puts this experiment's source first on the path
from gapless.base.errors import exit_status
from gapless.base.run import Run
from gapless.base.settings import Settings
from gapless.base.sources import Images, Splits, Table
from gapless.experiments.datasets import Extent
from gapless.experiments.image_sets import load_images
from gapless.experiments.incomplete.comparison import Comparison, Entrant, compare
from gapless.experiments.table_sets import load_table
from gapless.predictors.network import PredictorSettings
from gapless.project.params import Name, Rate


class Study(Settings):
    images: dict[Name, Images]
    tables: dict[Name, Table]
    splits: Splits
    imputers: dict[str, list[str]]
    networks: list[str]
    epochs: float


class Point(Settings):
    grid: dict[str, Any]
    missing_rate: Rate
    mechanism: dict[str, str]
    seed: int
    study: Study


def main() -> None:
    point = Point.check(yaml.safe_load(Path("sweep/params.yaml").read_text("utf-8")))
    root = Path(os.environ.get("DVC_ROOT", "sweep")).parent  # a queued run is a copy without the data that git ignores
    study, extent = point.study, Extent(point.seed, raw=root / "data" / "raw")
    sources: dict[str, Images | Table] = {**study.images, **study.tables}
    results = {}
    for name, source in sources.items():
        source = source.model_copy(update={"path": root / source.path})
        kind = "images" if isinstance(source, Images) else "tables"
        dataset = (
            load_images(name, source, extent)
            if isinstance(source, Images)
            else load_table(name, source, study.splits, extent)
        )
        networks = [
            PredictorSettings.check({"network": n, "epochs": study.epochs})
            for n in study.networks
            if kind == "images" or n != "conv"
        ]
        result = compare(
            name,
            dataset,
            point.mechanism[kind],
            point.missing_rate,
            Comparison({method: Entrant(method) for method in study.imputers[kind]}, networks, Run(point.seed)),
        )
        errors = {"error": result.boards[0].values} if result.boards else {}
        results[name] = errors | {network: board.values for network, board in result.accuracy.items()}
    Path("sweep/study.json").write_text(json.dumps(results, indent=1) + "\n", newline="\n")


if __name__ == "__main__":
    sys.exit(exit_status(main, "sweep"))
