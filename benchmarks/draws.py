"""`make coverage`: whether pooled intervals cover the truth, and how like real rows the draws are."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed

from benchmarks import rivals
from benchmarks.inputs import holed_tables
from benchmarks.measure import Row, publish
from gapless import Imputer, pool
from gapless.missingness import hide
from gapless.scores.tables import energy_distance

PAGE = Path("docs/results.md")
ROWS, RATE, COPIES = 500, 0.3, 20
ENERGY_COPIES = 3
CORRELATION, SLOPE = 0.5, 1.0
PROCESSES = {"Linear": 0.0, "With a square and an interaction": 0.5}  # the weight of those two terms
Draw = Callable[[pd.DataFrame, int, int], list[pd.DataFrame]]


def ours(holed: pd.DataFrame, seed: int, copies: int) -> list[pd.DataFrame]:
    """The default draws. They do not use the point fill's networks, so those get next to no training."""
    return Imputer(random_state=seed, effort=0.001).fit(holed).sample(holed, copies)


def theirs(holed: pd.DataFrame, seed: int, copies: int) -> list[pd.DataFrame]:
    return rivals.miceforest(holed, copies, candidates=5, seed=seed)


def _terms(table: pd.DataFrame, bend: float) -> np.ndarray:
    a, b, c = table[["a", "b", "c"]].to_numpy().T
    return np.column_stack([a, b, c, np.ones(len(a)), *([a * a, a * b] if bend else [])])


def covered(draw: Draw, bend: float, seed: int) -> np.ndarray:
    """For one simulated data set: whether the intervals hold y's mean, and y's slope on a."""
    rng = np.random.default_rng(seed)
    covariance = np.full((3, 3), CORRELATION) + (1 - CORRELATION) * np.eye(3)
    table = pd.DataFrame(rng.multivariate_normal(np.zeros(3), covariance, ROWS), columns=["a", "b", "c"])
    table["y"] = _terms(table, 1) @ [SLOPE, 0.5, -0.5, 0, bend, bend] + rng.normal(size=ROWS)
    estimates, variances = [], []
    for copy in draw(hide(table, "mar", RATE, rng), seed, COPIES):
        terms, y = _terms(copy, bend), copy["y"].to_numpy()
        fit, (squares,), *_ = np.linalg.lstsq(terms, y)
        freedom = ROWS - len(fit)
        estimates.append([y.mean(), fit[0]])
        variances.append([y.var(ddof=1) / ROWS, squares / freedom * np.linalg.inv(terms.T @ terms)[0, 0]])
    pooled, truth = pool(estimates, variances, freedom), np.array([bend * (1 + CORRELATION), SLOPE])
    return (pooled.low <= truth) & (truth <= pooled.high)


def coverage(runs: dict[str, tuple[Draw, int]]) -> Iterator[Row]:
    for name, (draw, count) in runs.items():
        for process, bend in PROCESSES.items() if count else ():
            hits = np.mean(Parallel(-1)(delayed(covered)(draw, bend, seed) for seed in range(count)), 0)
            yield [f"{process}: {name}", f"{count:,}", *(f"{share:.1%}" for share in hits)]


def mean_energy(truth: pd.DataFrame, holed: pd.DataFrame, draw: Draw) -> float:
    return float(np.mean([energy_distance(truth, holed, copy).value for copy in draw(holed, 0, ENERGY_COPIES)]))


def energies(folder: Path) -> Iterator[Row]:
    both = []
    for name, truth, holed in holed_tables(folder):
        score = partial(mean_energy, truth, holed)
        mine = score(ours)
        try:
            other = score(theirs)
        except ValueError:  # its mean matching fails where a forest is certain
            yield [name, f"{mine:.5f}", "fails"]
        else:
            both.append((mine, other))
            yield [name, f"{mine:.5f}", f"{other:.5f}"]
    yield ["Mean where both run", *(f"{mean:.5f}" for mean in np.mean(both, 0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="a folder of CSV files, for the energy distance")
    parser.add_argument("--runs", type=int, nargs=2, default=(1_000, 40), help="data sets for auto and for miceforest")
    arguments = parser.parse_args()
    runs: dict[str, tuple[Draw, int]] = {"`auto`": (ours, arguments.runs[0]), "miceforest": (theirs, arguments.runs[1])}
    publish(PAGE, "coverage", ["Process and method", "Data sets", "Mean", "Slope"], coverage(runs))
    if arguments.tables:
        publish(PAGE, "energy", ["Table", "`auto`", "miceforest"], energies(arguments.tables), whole=True)


if __name__ == "__main__":
    main()
