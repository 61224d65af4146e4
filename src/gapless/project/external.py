"""Fills by other people's methods: from a class, from a command, or from files that were made by hand."""

import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from gapless.base.errors import InputError
from gapless.base.reading import Reading
from gapless.base.split import Roles
from gapless.engine import Data, fit_model
from gapless.evaluation.experiments.incomplete.fill import draw_name, fill
from gapless.evaluation.experiments.square.fill import fill_and_draw
from gapless.io.tables.files import open_table
from gapless.project.folders import Folder
from gapless.project.params import Params


def external_parts(name: str, holed: Folder, split: int, params: Params) -> dict[str, Data]:
    """The filled `test` rows, and whichever other parts the method gives. Any failure names the entry."""
    entry = params.external[name]
    try:
        if entry.class_ and holed.path.name == "square":
            model = fit_model(entry.method, holed.read(0, "train"), params.run(), entry.settings)
            return fill_and_draw(model, holed.read_parts(0), params.draws.images, params.draws.each)
        if entry.class_:
            return fill(entry.method, holed.read_split(split), params.run(), entry.settings).parts
        if not entry.command:
            return _checked_parts(entry.path / f"split-{split}", holed, split)
        return command_parts(entry.command, holed, split, params.seed)
    except InputError as error:
        raise InputError(f"external.{name}: {error}") from error


def command_parts(command: str, holed: Folder, split: int, seed: int) -> dict[str, Data]:
    with tempfile.TemporaryDirectory() as output:
        _run(command, str(holed.file(split, "test").parent), output, str(seed))
        return _checked_parts(Path(output), holed, split)


def command_words(command: str) -> list[str]:
    """Split at spaces outside quotes. A backslash is an ordinary character, as the paths of Windows need."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    return list(words)


def _run(command: str, *arguments: str) -> None:
    """Without a shell. The command's own output is shown as it comes."""
    try:
        status = subprocess.run([*command_words(command), *arguments]).returncode
    except (OSError, ValueError) as error:
        raise InputError(f"`{command}` could not be started: {error}") from error
    if status:
        raise InputError(f"`{command}` failed on {arguments[0]} with exit status {status}")


def _checked_parts(folder: Path, holed: Folder, split: int) -> dict[str, Data]:
    """Each file that the method was given may come back filled, and the test rows also as any number of draws."""
    given = [file.stem for file in sorted(holed.file(split, "test").parent.iterdir()) if "labels" not in file.stem]
    draws = [draw_name(number) for number in range(len(list(folder.glob("draw*"))))]
    parts = {}
    for part, rows in ({name: name for name in ("test", *given)} | dict.fromkeys(draws, "test")).items():
        source = holed.file(split, rows)
        if (path := folder / source.with_stem(part).name).is_file():
            gaps = holed.read(split, rows)
            parts[part] = filled = _read_table(path, gaps) if isinstance(gaps, pd.DataFrame) else _read_images(path)
            if filled.shape != gaps.shape:
                raise InputError(f"its fill of {source} is shaped {filled.shape}, and should be {gaps.shape}")
            if problem := _problem(gaps, filled, holed.roles):
                raise InputError(f"its fill of {source} {problem}")
        elif part == "test":
            raise InputError(f"{path} is missing; it should be {source} with its gaps filled")
    return parts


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


def _problem(gaps: pd.DataFrame | np.ndarray, filled: pd.DataFrame | np.ndarray, roles: Roles | None) -> str | None:
    pairs = (
        [("", gaps, filled)]
        if isinstance(gaps, np.ndarray)
        else [
            (f" in column {name!r}", before.to_numpy(), after.to_numpy())
            for (name, before), (_, after) in zip(gaps.items(), filled.items(), strict=True)  # type: ignore[union-attr]
            if not roles or roles.scored(name)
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
