"""`gapless fill` on .npy arrays."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gapless.base.declared import Declared, parse_censored
from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.run import Run, generator
from gapless.base.threads import slices
from gapless.cli.job import Destinations, completions
from gapless.cli.options import given
from gapless.cli.options.columns import BlankOptions, ColumnOptions, SchemaOptions
from gapless.cli.options.draws import ModelOptions
from gapless.cli.options.fill import FillOptions
from gapless.cli.options.reading import ReadingOptions
from gapless.engine import Model, fit_model
from gapless.engine.cluster import Mapper
from gapless.engine.model import require_loss
from gapless.io.codes import as_code
from gapless.methods import Choice
from gapless.schema.codecs import is_table

SAMPLE_VALUES = 60_000_000  # pixel values held for fitting
SAMPLE_ROWS = 60_000
CHUNK_VALUES = 2_000_000


class ArrayJob:
    """A table (n, d), or images (n, h, w) or (n, h, w, c), with NaN or an `--na` code for gaps."""

    def __init__(self, options: FillOptions, model: Model[Any] | None) -> None:
        if unused := given(options, ModelOptions, ReadingOptions, SchemaOptions).keys() - {"na", "keep"}:
            raise InputError(f"--{min(unused)} is for table files, and {options.input} is an array of numbers")
        if model and (unused := given(options, ColumnOptions, BlankOptions).keys() - {"fill"}):
            raise InputError(f"--{min(unused)} takes effect when fitting, so it goes without --model")
        self.draws, self.saving = options.draws, bool(options.save)
        entries = {"keep": options.keep, "share": options.share, "censored": parse_censored(options.censored)}
        self.declared = Declared.check(options.declared() | entries)
        self.arrays = [_read_array(path) for path in (options.input, options.train) if path]
        if len({array.shape[1:] for array in self.arrays}) > 1:
            raise InputError(f"{options.train} is shaped {self.arrays[1].shape}, and the input {self.arrays[0].shape}")
        self.na = [*options.na, *(model.options.get("reading", {}).get("na", ()) if model else ())]
        self.codes = [as_code(text, self.arrays[0].dtype) for text in self.na]
        self.notes = [
            f"--na {text!r} matches no cell."
            for text, code in zip(options.na, self.codes, strict=False)
            if not any((part == code).any() for part in _chunks(self.arrays[0]))
        ]

    def fit(self, method: Choice, run: Run) -> Model[Any]:
        count = min(SAMPLE_ROWS, max(1, SAMPLE_VALUES // self.arrays[0][0].size // len(self.arrays)))
        rng = generator(run.seed, "sample")
        sample = np.concatenate([array[np.sort(rng.permutation(len(array))[:count])] for array in self.arrays])
        sample = _with_gaps(sample, self.codes)
        require_loss(method.method, run, is_table(sample))
        model: Model[Any]
        if is_table(sample):
            from gapless.engine.tables.model import TableModel  # pandas, which images do without
            from gapless.engine.tables.rows import FrameRows

            table = TableModel.fit(
                method.method, FrameRows(sample), run, method.settings, self.declared, bool(self.draws), strict=True
            )
            model = table.for_sharing(sample) if self.saving else table
        else:
            model = fit_model(method.method, sample, run, method.settings, self.declared, bool(self.draws))
        return replace(model, options={"reading": {"na": self.na}})

    def write(self, model: Model[Any], to: Destinations, spread: Mapper) -> list[str]:
        array, self.arrays = self.arrays[0], []  # Windows cannot replace a file that is still mapped
        chunks, work = _chunks(array), partial(_fill_chunk, model.prepared(bool(self.draws)), self.draws, self.codes)
        results = spread(work, enumerate(map(np.array, chunks)))
        header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
        for path in to.copies:
            with path.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
        gaps = left = 0
        for copies, before, after in progress(results, "chunks filled", True, len(chunks)):
            gaps, left = gaps + before, left + after
            for path, copy in zip(to.copies, copies, strict=True):
                with path.open("ab") as file:
                    file.write(copy.tobytes())
        note = f" {left:,} are left, in blank or excluded columns." if left else ""
        return [*self.notes, f"Filled {gaps - left:,} values; {gaps / array.size:.1%} of the array was missing.{note}"]


def _chunks(array: np.ndarray) -> list[np.ndarray]:
    return [array[part] for part in slices(len(array), CHUNK_VALUES // array[0].size)]


def _with_gaps(values: np.ndarray, codes: Sequence[np.generic]) -> np.ndarray:
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _fill_chunk(
    model: Model[Any], draws: int | None, codes: Sequence[np.generic], item: tuple[int, np.ndarray]
) -> tuple[list[np.ndarray], int, int]:
    """The chunk's completed copies in its own dtype, and its gaps before and after."""
    number, chunk = item
    holed = _with_gaps(chunk, codes)
    gaps, copies = np.isnan(holed), []
    for filled in completions(model, holed, draws, number):
        new = gaps & ~np.isnan(filled)
        copies.append(chunk.copy())
        copies[-1][new] = filled[new] if chunk.dtype.kind == "f" else filled[new].round()
    return copies, gaps.sum(), gaps.sum() - new.sum()


def _read_array(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a .npy array of numbers") from error
    if array.ndim not in (2, 3, 4) or array.dtype.kind not in "fiu" or not array.size:
        raise InputError(
            f"{path} holds {array.dtype} {array.shape}; allowed: numbers shaped (n, d), (n, h, w) or (n, h, w, c)"
        )
    return array
