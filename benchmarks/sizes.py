"""Every method through each interface, on inputs of awkward sizes."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.inputs import colour_images, mixed_table
from benchmarks.measure import GAPLESS, Row, usage
from gapless import methods
from gapless.base.run import generator
from gapless.missingness import hide
from gapless.project.template import copy_template

HEADER = ["Input and method", "Library", "Command", "Pipeline stage"]
LIMIT = 90  # seconds
IMAGE_EFFORT = 0.02
INPUTS: dict[str, Callable[[], Any]] = {
    "200 rows": partial(mixed_table, 200),
    "A million rows, 1% missing": partial(mixed_table, 1_000_000, rate=0.01),
    "2,000 columns, 500 rows": partial(mixed_table, 500, 2_000),
    "5,000 categories, 20,000 rows": partial(mixed_table, 20_000, 6, levels=5_000),
    "80% missing, 2,000 rows": partial(mixed_table, 2_000, rate=0.8),
    "72 colour images, 128 by 128": lambda: hide(colour_images(72, 128), "localized", 0.2, generator(0)),
}
LIBRARY = (
    "import sys, pandas, gapless;"
    "gapless.Imputer(sys.argv[1], effort=float(sys.argv[2])).fit_transform(pandas.read_pickle('data.pickle'))"
)


def _lay_out(data: Any, folder: Path) -> tuple[Path, float]:
    """Write the data for each interface. Gives the command's input, and the effort."""
    pd.to_pickle(data, folder / "data.pickle")
    if isinstance(data, pd.DataFrame):
        kind, source, effort = "tables", folder / "data.csv", 1.0
        data.to_csv(source, index=False)
    else:
        kind, source, effort = "images", folder / "data", IMAGE_EFFORT
        source.mkdir()
        for number, image in enumerate(data):
            layers = np.dstack([np.nan_to_num(image), ~np.isnan(image).any(2)])
            Image.fromarray((255 * layers).astype(np.uint8)).save(source / f"{number}.png")
    params = {"images": {}, "tables": {}, "figure1.datasets": [], "splits.enough_rows": 1}
    copy_template(folder, params | {kind: {"own": {"path": source.name}}, f"incomplete.{kind}.effort": effort}, False)
    for stage in ("prepare_data", "inject_missingness"):
        usage(sys.executable, "-m", f"stages.{stage}", "own", cwd=folder)
    return source, effort


def rows(wanted: Callable[[str], bool]) -> Iterator[Row]:
    for name, make in INPUTS.items():
        kind = "images" if "images" in name else "tables"
        able = [
            each for each in methods.names() if kind in methods.find(each).takes and not methods.find(each).sequential
        ]
        labels = {method: f"{name}: `{method}`" for method in able if (method, kind) != ("auto", "images")}
        if not any(map(wanted, labels.values())):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            source, effort = _lay_out(make(), Path(scratch))
            for method in (method for method, label in labels.items() if wanted(label)):
                output = source.with_stem(method)
                commands = [
                    (sys.executable, "-c", LIBRARY, method, effort),
                    (*GAPLESS, "fill", source, "-o", output, "--method", method, "--effort", effort),
                    (sys.executable, "-m", "stages.fit_and_fill", "own", method),
                ]
                yield [labels[method], *(str(usage(*each, cwd=Path(scratch), limit=LIMIT)) for each in commands)]
