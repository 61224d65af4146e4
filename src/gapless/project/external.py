"""Take in a fill that was made by another tool, after checking it against the benchmark's files."""

from pathlib import Path

import numpy as np
import pandas as pd

from gapless.base.errors import InputError
from gapless.base.reading import Reading
from gapless.formats.table.files import open_table
from gapless.project import folders
from gapless.project.params import External


def import_fill(name: str, fill: External) -> None:
    holed = folders.benchmark(fill.dataset, "incomplete")
    target = folders.fills(fill.dataset, "incomplete", name).describe(holed.about)
    for split in holed.splits:
        gaps, path = holed.read(split, "test"), fill.path / holed.file(split, "test").relative_to(holed.path)
        if not path.is_file():
            raise InputError(
                f"external.{name}: {path} is missing; it should be {holed.file(split, 'test')} with its gaps filled"
            )
        filled = _read_table(path, gaps) if isinstance(gaps, pd.DataFrame) else _read_images(path)
        if filled.shape != gaps.shape:
            raise InputError(f"external.{name}: {path} is shaped {filled.shape}, and should be {gaps.shape}")
        if problem := _problem(gaps, filled):
            raise InputError(f"external.{name}: {path} {problem}")
        target.write(split, "test", filled)


def _read_images(path: Path) -> np.ndarray:
    try:
        return np.load(path).astype(np.float32)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a .npy array of numbers") from error


def _read_table(path: Path, gaps: pd.DataFrame) -> pd.DataFrame:
    """By position, since R renames columns; a first column of row names, as R and pandas write, is dropped."""
    labels = gaps.select_dtypes(exclude="number")
    names = open_table(path).names
    extra = int(len(names) == gaps.shape[1] + 1 and not names[0])
    text = [name for name, dtype in zip(names[extra:], gaps.dtypes, strict=False) if dtype.kind != "f"]
    known = set(labels.stack().dropna()) if labels.shape[1] else set()
    file = open_table(path, Reading(na=sorted({"NA"} - known), keep=sorted(known), text=text))
    table = file.sample(len(gaps) + 1, np.random.default_rng(0))[0].iloc[:, extra:].reset_index(drop=True)
    file.require_clear()
    return table.set_axis(gaps.columns, axis=1) if table.shape[1] == gaps.shape[1] else table


def _problem(gaps: pd.DataFrame | np.ndarray, filled: pd.DataFrame | np.ndarray) -> str | None:
    pairs = (
        [("", gaps, filled)]
        if isinstance(gaps, np.ndarray)
        else [
            (f" in column {name!r}", before.to_numpy(), after.to_numpy())
            for (name, before), (_, after) in zip(gaps.items(), filled.items(), strict=True)  # type: ignore[union-attr]
        ]
    )
    for where, before, after in pairs:
        seen, numeric = ~pd.isna(before), before.dtype.kind == "f"
        if pd.isna(after).any():
            return f"still has gaps{where}"
        if numeric and (after.dtype.kind != "f" or np.isinf(after).any()):
            return f"has values that are not finite numbers{where}"
        if not (
            np.allclose(before[seen], after[seen], rtol=1e-5, atol=1e-6)
            if numeric
            else (before[seen] == after[seen]).all()
        ):
            return f"differs from the observed values{where}; was it made for another missing_rate or seed?"
    return None
