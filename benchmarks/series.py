"""`make series`: the tables of docs/measured/series.md, from a folder with the four CSV files of `PANELS`."""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.signal import lfilter

from benchmarks.measure import GAPLESS, Row, publish, timed, usage
from gapless import Imputer
from gapless.evaluation.suites.series import ett_months

PAGE = Path("docs/measured/series.md")
WINDOW, LONG_RUN = 48, 36
PUBLISHED = {("points", 0.5): "0.223", ("runs", 0.5): "0.558"}  # the best in TSI-Bench
PANELS = {  # the time, the group, the rows of a run, and any other columns that keep their values
    "ETTh1": ("date", None, 6, []),
    "wage_panel": ("year", "nr", 3, []),
    "tbc": ("age", "id", 3, []),
    "brandsma": (None, "sch", 3, ["pup"]),
}
RATE = 0.2
SERIES, SIGNALS = 1_000, 15


def in_windows(table: pd.DataFrame, shape: str, rate: float, rng: np.random.Generator) -> list[pd.DataFrame]:
    """Whole windows, complete and with gaps. A run takes one column of one window."""
    table = table[: len(table) // WINDOW * WINDOW]
    hidden = rng.random(table.shape) < rate
    if shape == "runs":
        slots = hidden.size // WINDOW
        steps = np.arange(WINDOW) - rng.integers(WINDOW - LONG_RUN, size=(slots, 1))
        chosen = rng.permutation(slots)[:, None] < rate * slots * WINDOW / LONG_RUN
        hidden = (chosen & (steps >= 0) & (steps < LONG_RUN)).reshape(-1, table.shape[1], WINDOW)
        hidden = hidden.swapaxes(1, 2).reshape(table.shape)
    return [each.assign(window=each.index[::WINDOW].repeat(WINDOW)) for each in (table, table.mask(hidden))]


def ett_parts(folder: Path, shape: str, rate: float) -> list[list[pd.DataFrame]]:
    """The training and the test months, standardised by the first."""
    (train, _, test), rng = ett_months(pd.read_csv(folder / "ETTh1.csv")), np.random.default_rng(0)
    return [in_windows((part - train.mean()) / train.std(ddof=0), shape, rate, rng) for part in (train, test)]


def ett_fill(method: str, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """Each window is a group, so no fill sees beyond its window."""
    return as_windows(Imputer(method, time="date", group="window").fit(train).transform(test))


def as_windows(table: pd.DataFrame) -> np.ndarray:
    return table.drop(columns="window").to_numpy(np.float32).reshape(-1, WINDOW, table.shape[1] - 1)


def ett(folder: Path) -> Iterator[Row]:
    for (shape, rate), published in PUBLISHED.items():
        (_, train), (truth, test) = ett_parts(folder, shape, rate)
        seconds, ours = timed(partial(ett_fill, "auto", train, test))
        fills = [ours, ett_fill("interpolate", train, test)]
        errors = [f"{np.abs(each - as_windows(truth))[np.isnan(as_windows(test))].mean():.3f}" for each in fills]
        yield [f"{rate:.0%}, as {shape}", errors[0], f"{seconds:.0f} s", errors[1], published]


def with_gaps(name: str, truth: pd.DataFrame, shape: str, rate: float = RATE, seed: int = 0) -> pd.DataFrame:
    (time, group, run, kept), rng = PANELS[name], np.random.default_rng(seed)
    length, columns = 1 if shape == "points" else run, truth.columns.difference([time, group, *kept], sort=False)
    blocks = rng.random((len(truth) // length + 2, 1 if shape == "outages" else len(columns))) < rate
    hidden = [np.roll(each.repeat(length), rng.integers(length))[: len(truth)] for each in blocks.T]
    return truth.assign(**{each: truth[each].mask(hidden[n % len(hidden)]) for n, each in enumerate(columns)})


def by_hand(name: str, holed: pd.DataFrame) -> pd.DataFrame:
    """pandas: straight lines in time within each group, or the group's mean; then the column's mean."""
    time, group = PANELS[name][:2]
    numbers = holed.drop(columns=holed.select_dtypes("str").columns).astype(float)
    groups = holed[group] if group else np.zeros(len(holed))
    if time not in numbers:
        filled = numbers.interpolate(limit_direction="both") if time else numbers.groupby(groups).transform("mean")
    else:
        parts = (part.set_index(time, drop=False) for _, part in numbers.groupby(groups))
        filled = pd.concat(part.interpolate("index", limit_direction="both") for part in parts).set_axis(holed.index)
    return numbers.fillna(filled).fillna(numbers.mean())


def by_command(holed: pd.DataFrame, work: Path, *options: str) -> pd.DataFrame:
    holed.convert_dtypes().to_csv(work / "in.csv", index=False)
    usage(*GAPLESS, "fill", work / "in.csv", "-o", work / "out.csv", "--overwrite", "--fill", "all", *options)
    return pd.read_csv(work / "out.csv")


def column_errors(truth: pd.DataFrame, holed: pd.DataFrame, filled: pd.DataFrame) -> pd.Series:
    """RMSE in standard deviations, with fills rounded in a column of whole numbers."""
    truth = truth.drop(columns=truth.select_dtypes("str").columns).astype(float)
    filled = filled[truth.columns].astype(float)
    filled = filled.round({name: 0 for name, column in truth.items() if not (column.dropna() % 1).any()})
    return (((filled - truth) / truth.std()).where(holed[truth.columns].isna()) ** 2).mean().dropna() ** 0.5


def panels(folder: Path, work: Path) -> Iterator[Row]:
    for name in PANELS:
        truth = pd.read_csv(folder / f"{name}.csv")
        for shape in ("points", "runs", "outages"):
            holed = with_gaps(name, truth, shape)
            fills = by_command(holed, work), by_hand(name, holed), by_command(holed, work, "--no-context")
            errors = pd.concat([column_errors(truth, holed, each) for each in fills], axis=1)
            overall, worst = (errors**2).mean() ** 0.5, (errors[0] + 1e-3) / (errors[[1, 2]].min(axis=1) + 1e-3)
            figures = [*(f"{each:.3f}" for each in overall), f"{overall[0] / overall[1] - 1:+.0%}"]
            yield [f"{name}, {shape}", *figures, f"{worst.max() - 1:+.0%} (`{worst.idxmax()}`)"]


def intraclass(values: pd.Series, groups: pd.Series) -> float:
    """By the analysis of variance, for groups of unequal size."""
    by_group = values.dropna().groupby(groups)
    sizes, rows = by_group.size(), values.count()
    within = (by_group.var() * (sizes - 1)).sum() / (rows - len(sizes))
    between = (sizes * (by_group.mean() - values.mean()) ** 2).sum() / (len(sizes) - 1)
    return float((between - within) / (between + ((rows - (sizes**2).sum() / rows) / (len(sizes) - 1) - 1) * within))


def levels(folder: Path) -> Iterator[Row]:
    for name, column in (("wage_panel", "lwage"), ("brandsma", "lpo")):
        truth, (time, group) = pd.read_csv(folder / f"{name}.csv"), PANELS[name][:2]
        holed, known = with_gaps(name, truth, "points", 0.3), truth[column].notna()
        figures = [intraclass(truth[column], truth[group])]
        for imputer in (Imputer(time=time, group=group), Imputer()):
            copies = imputer.fit_sample(holed, 5)
            figures.append(float(np.mean([intraclass(copy[column][known], truth[group]) for copy in copies])))
        yield [f"{name}: `{column}`", *(f"{each:.3f}" for each in figures)]


def write_sensors(path: Path, rows: int) -> None:
    """Hourly series with levels, a daily cycle, shared drifts and noise; a fifth of the cells are gaps."""
    rng, length = np.random.default_rng(0), rows // SERIES
    mixing, hours = rng.normal(size=(5, SIGNALS)), np.arange(length)
    daily, schema = np.sin(2 * np.pi * hours[:, None] / 24 + rng.uniform(0, 6, SIGNALS)), None
    with pa.OSFile(str(path), "w") as file:
        for series in range(SERIES):
            drifts = lfilter([0.3], [1, -0.95], rng.normal(size=(length, 5)), axis=0) @ mixing
            values = 20 + rng.normal(size=SIGNALS) + daily + drifts + 0.3 * rng.normal(size=daily.shape)
            columns = {
                f"x{n}": pa.array(each.round(3), mask=rng.random(length) < RATE) for n, each in enumerate(values.T)
            }
            when = np.datetime64("2024-01-01", "s") + 3_600 * hours
            table = pa.table({"sensor": np.full(length, series), "when": when, **columns})
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=schema is None))
            schema = table.schema


def lengths(work: Path) -> Iterator[Row]:
    for rows in (10**6, 10**7):
        write_sensors(work / "in.csv", rows)
        yield [f"{rows:,}", str(usage(*GAPLESS, "fill", work / "in.csv", "-o", work / "out.csv", "--overwrite"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["ett", "panels", "levels", "lengths"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, work = arguments.folder, Path(name)
        tables = {
            "ett": (["Hidden", "`auto`", "Fit and fill", "`interpolate`", "Published best"], ett(folder)),
            "panels": (
                ["Data", "`auto`", "pandas", "`--no-context`", "Against pandas", "Worst column"],
                panels(folder, work),
            ),
            "levels": (["Column", "Complete", "Drawn in groups", "Drawn row by row"], levels(folder)),
            "lengths": (["Rows", "`gapless fill`"], lengths(work)),
        }
        for table in arguments.only:
            publish(PAGE, table, *tables[table])


if __name__ == "__main__":
    main()
