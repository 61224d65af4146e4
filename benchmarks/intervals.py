"""How often `Imputer.interval` covers hidden numbers, and how wide it is."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.inputs import holed_tables
from benchmarks.measure import Row
from gapless import Imputer
from gapless.base.run import generator
from gapless.missingness import hide

LEVEL, RATE = 0.9, 0.2
HEADER = ["Table", "`mcar`: covered", "`mcar`: width", "`mar`: covered", "`mar`: width"]


def measure(truth: pd.DataFrame, holed: pd.DataFrame) -> tuple[float, float]:
    """The share covered, and the mean width over that of a constant width with each column's coverage."""
    imputer = Imputer().fit(holed)
    filled, (low, high) = imputer.transform(holed), imputer.interval(holed, LEVEL)
    covered, widths, constant = [], [], []
    for name, true in truth.select_dtypes("number").items():
        if (hidden := holed[name].isna() & true.notna()).any() and true.std():
            covered.append(true.between(low[name], high[name])[hidden])
            widths.append((high[name] - low[name])[hidden] / true.std())
            errors = (filled[name] - true)[hidden].abs() / true.std()
            constant.append(np.full(len(errors), 2 * errors.quantile(covered[-1].mean())))
    share, ours, theirs = (float(np.concatenate(each).mean()) for each in (covered, widths, constant))
    return share, ours / theirs


def rows(folder: Path) -> Iterator[Row]:
    results = []
    for name, truth, holed in holed_tables(folder):
        if truth.select_dtypes("number").shape[1]:
            results.append([measure(truth, each) for each in (holed, hide(truth, "mar", RATE, generator(0)))])
            yield _row(name, np.array(results[-1]))
    yield _row("Mean", np.mean(results, 0))


def _row(name: str, results: np.ndarray) -> Row:
    return [name, *(text for share, width in results for text in (f"{share:.1%}", f"{width:.2f}"))]
