"""R's mice, run through Rscript. Debian's packages: r-cran-mice, r-cran-rpart, r-cran-nnet and r-cran-mass."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

# Labels travel as their codes, and the first row of a file says what each column is.
SCRIPT = """
suppressMessages(library(mice))
arguments <- commandArgs(TRUE)
for (path in arguments[-(1:2)]) {
  table <- read.csv(path)
  kinds <- unlist(table[1, ])
  table <- table[-1, ]
  for (j in which(kinds > 0)) table[[j]] <- factor(table[[j]], ordered = kinds[j] == 2)
  method <- if (arguments[1] == "default") NULL else arguments[1]
  spent <- system.time(drawn <- suppressWarnings(
    mice(table, m = as.integer(arguments[2]), method = method, printFlag = FALSE, seed = 1, remove.collinear = FALSE)
  ))
  write.csv(complete(drawn, "long")[names(table)], path, row.names = FALSE)
  cat(spent[["user.self"]] + spent[["sys.self"]], "\\n")
}
"""


@dataclass(frozen=True)
class Drawn:
    copies: list[pd.DataFrame]
    seconds: float  # of CPU, in the call of mice() alone


def available() -> bool:
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(["Rscript", "-e", "loadNamespace('mice')"], capture_output=True).returncode
    )


def mice(tables: Sequence[pd.DataFrame], copies: int, method: str = "default") -> list[Drawn]:
    """mice() with its default settings, except that collinear columns are imputed and not left empty."""
    typed = [table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")) for table in tables]
    with tempfile.TemporaryDirectory() as folder:
        script, paths = Path(folder, "draw.R"), [Path(folder, f"{number}.csv") for number in range(len(tables))]
        script.write_text(SCRIPT)
        for table, path in zip(typed, paths, strict=True):
            _coded(table).to_csv(path, index=False)
        command = ["Rscript", str(script), method, str(copies), *map(str, paths)]
        seconds = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        return [
            Drawn(_read(path, copies, table, given), float(spent))
            for table, given, path, spent in zip(typed, tables, paths, seconds, strict=True)
        ]


def _read(path: Path, copies: int, typed: pd.DataFrame, given: pd.DataFrame) -> list[pd.DataFrame]:
    """True and False come back as they were, so that an analysis can multiply by them."""
    flags = dict.fromkeys(given.select_dtypes(bool), bool)
    return [_decoded(each, typed).astype(flags) for each in np.split(pd.read_csv(path).to_numpy(float), copies)]


def _coded(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            f"v{place}": np.r_[1 + each.cat.ordered, each.cat.codes.where(each.notna())]
            if each.dtype == "category"
            else np.r_[0, each]
            for place, (_, each) in enumerate(table.items())
        }
    )


def _decoded(codes: np.ndarray, like: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(values.astype(int), dtype=each.dtype)
            if each.dtype == "category"
            else values
            for (name, each), values in zip(like.items(), codes.T, strict=True)
        }
    )
