"""CPU seconds of twenty multilevel draws, beside R's mice with `2l.pan` and R's jomo.

Debian's packages: r-cran-mice, r-cran-pan and r-cran-jomo.
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.design_processes import schools
from benchmarks.measure import Row, publish
from gapless import Imputer

PAGE = Path("docs/measured/draws.md")
COPIES = 20
LARGE = 20_000  # cells; R draws twice for such a table

# Both packages keep their default numbers of iterations. jomo takes a random slope only of a complete column.
SCRIPT = """
suppressMessages({library(mice); library(jomo)})
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1]); group <- arguments[2]; slope <- arguments[3]; m <- as.integer(arguments[4])
columns <- setdiff(names(table), group)
constant <- function(x) all(tapply(x, table[[group]], function(own) length(unique(own)) == 1))
upper <- columns[sapply(table[columns], constant)]
lower <- setdiff(columns, upper)
holed <- columns[colSums(is.na(table[columns])) > 0]
seconds <- function(call) sum(system.time(capture.output(suppressWarnings(call)))[c("user.self", "sys.self")])

method <- make.method(table)
method[intersect(holed, lower)] <- "2l.pan"
method[intersect(holed, upper)] <- "2lonly.pmm"
predictors <- make.predictorMatrix(table)
predictors[columns, group] <- -2
predictors[setdiff(lower, slope), slope] <- 2
pan <- seconds(mice(table, m = m, method = method, predictorMatrix = predictors, printFlag = FALSE, seed = 1))

with_one <- function(names) cbind(one = 1, table[names])
model <- list(Y = table[intersect(holed, lower)], X = with_one(setdiff(columns, holed)), Z = with_one(slope))
if (any(upper %in% holed)) {
  model <- c(model, list(Y2 = table[intersect(holed, upper)], X2 = with_one(setdiff(upper, holed))))
}
cat(pan, seconds(do.call(jomo, c(model, list(clus = table[group], nimp = m, output = 0)))))
"""


@dataclass(frozen=True)
class Grouped:
    name: str
    table: pd.DataFrame
    group: str
    slope: str  # the column whose slope R is told to vary


def rscript(*arguments: str) -> str:
    return subprocess.run(["Rscript", *arguments], capture_output=True, text=True, check=True).stdout


def of_mice(name: str, left_out: list[str]) -> pd.DataFrame:
    return pd.read_csv(StringIO(rscript("-e", f"write.csv(mice::{name}, row.names = FALSE)"))).drop(columns=left_out)


def seconds_in_r(grouped: Grouped, copies: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        script, path = Path(folder, "draw.R"), Path(folder, "table.csv")
        script.write_text(SCRIPT)
        grouped.table.to_csv(path, index=False)
        return list(map(float, rscript(str(script), str(path), grouped.group, grouped.slope, str(copies)).split()))


def speeds(tables: list[Grouped]) -> Iterator[Row]:
    """mice runs a chain for each draw, and jomo 1,000 iterations, so their times are in proportion to the draws."""
    for each in tables:
        Imputer(group=each.group, fill="all").fit_sample(each.table[:150], 1)  # imports are not timed, here or in R
        start = time.process_time()
        Imputer(group=each.group, fill="all").fit_sample(each.table, COPIES)
        mine = time.process_time() - start
        copies, mark = (2, " *") if each.table.size > LARGE else (COPIES, "")
        others = [seconds * COPIES / copies for seconds in seconds_in_r(each, copies)]
        shape = f"{each.name}, {len(each.table):,} x {each.table.shape[1]}"
        yield [shape, f"{mine:.2f}", *(f"{other:,.1f}{mark} ({other / mine:.0f} times)" for other in others)]


def main() -> None:
    tables = [
        Grouped("60 simulated schools", schools(np.random.default_rng(0), "y")[1], "school", "ses"),
        Grouped("popmis", of_mice("popmis", ["pupil", "const"]), "school", "sex"),
        Grouped("brandsma", of_mice("brandsma", ["pup"]), "sch", "min"),
    ]
    publish(PAGE, "groups-speed", ["Table", "gapless", "R mice, `2l.pan`", "R jomo"], speeds(tables))


if __name__ == "__main__":
    main()
