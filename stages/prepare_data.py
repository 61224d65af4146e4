"""Check the params, and write a data set's training and test splits."""

from typing import Any

from gapless.experiments.datasets import Extent
from gapless.project import folders
from gapless.project.checks import check_params
from gapless.project.params import Params
from stages import run


def main(params: Params, name: str) -> None:
    check_params(params)
    extent = Extent(params.seed, params.scale == "full")
    about: dict[str, Any] = {}
    if name in params.images:
        from gapless.experiments.image_sets import load_images

        dataset = load_images(name, params.images[name], extent)
    else:
        from gapless.experiments.table_sets import load_table

        dataset = load_table(name, params.tables[name], params.splits, extent)
        about["columns"] = [
            [column, "number" if dtype.kind == "f" else "label"] for column, dtype in dataset.data.dtypes.items()
        ]
    if params.score_on == "validation":
        dataset = dataset.for_tuning()
    folder = folders.prepared(name).describe({"splits": len(dataset.splits), "classes": dataset.classes, **about})
    for split, parts in enumerate(dataset.splits):
        for part, rows in zip(("train", "test"), parts, strict=True):
            folder.write(split, part, dataset.rows(rows))
            folder.write_labels(split, part, dataset.labels[rows])


if __name__ == "__main__":
    run(main)
