"""Inputs for the benchmarks. No method was tuned on the made-up ones."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

FACTORS = 4


def mixed_table(rows: int, columns: int = 15, rate: float = 0.2, levels: int = 8, part: int = 0) -> pd.DataFrame:
    """Measurements, counts and labels that follow a few hidden factors. The first column has `levels` labels."""
    design, rng = np.random.default_rng(0), np.random.default_rng([1, part])
    factors = rng.normal(size=(rows, FACTORS))
    table = {}
    for place in range(columns):
        linear, bent = design.normal(size=(2, FACTORS)) / FACTORS**0.5
        signal = factors @ linear + 0.5 * np.abs(factors @ bent) + rng.normal(0, 0.2, rows)
        if place % 3 == 0:
            count = levels if place == 0 else 2 + place % 7
            codes = (count / (1 + np.exp(-1.5 * signal))).astype(int).clip(0, count - 1)
            table[f"label{place}"] = np.array([f"kind-{code}" for code in range(count)], object)[codes]
        elif place % 6 == 1:
            table[f"count{place}"] = pd.array(rng.poisson(np.exp(1 + signal / 2)), "Int64")
        else:
            table[f"measure{place}"] = (50 + 10 * signal).round(2)
    return pd.DataFrame(table).mask(rng.random((rows, columns)) < rate)


def write_mixed_table(path: Path, millions: int) -> None:
    for part in range(millions):
        mixed_table(1_000_000, part=part).to_csv(path, index=False, header=not part, mode="a" if part else "w")


def colour_images(count: int, side: int) -> np.ndarray:
    """Smooth random fields in [0, 1]."""
    fields = gaussian_filter(np.random.default_rng(0).normal(size=(count, side, side, 3)), (0, 5, 5, 0.7))
    return (1 / (1 + np.exp(-2 * fields / fields.std()))).astype(np.float32)


def holed_tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each CSV file's name, its table, and the table with 20% of the cells hidden at random."""
    for file in sorted(folder.glob("*.csv")):
        truth = pd.read_csv(file, keep_default_na=False, na_values=[""])
        truth = truth.astype(dict.fromkeys(truth.select_dtypes("number"), float))
        yield file.stem, truth, truth.mask(np.random.default_rng(0).random(truth.shape) < 0.2)
