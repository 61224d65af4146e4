"""`gapless fill` on a table file."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.run import Run, generator
from gapless.cli.cluster import Mapper
from gapless.cli.job import completions
from gapless.cli.options.fill import FillOptions
from gapless.codecs.table.columns import Category, Passed
from gapless.codecs.table.frames import FrameCodec, require_column
from gapless.formats.table.files import TableFile, open_table
from gapless.formats.table.notation import Hints
from gapless.model import Model

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 4_000_000


class TableJob:
    def __init__(self, options: FillOptions, model: Model | None) -> None:
        self.exclude, self.draws = options.exclude, options.draws
        labels, passed, known = _kinds_at_fit(model) if model else (set(), set(), set())
        if model and not passed.issuperset(self.exclude):
            raise InputError("--exclude takes effect when fitting; the saved imputer uses that column")
        text, passed = {*options.text, *labels}, {*self.exclude, *passed}
        hints = Hints(options.na, {*options.keep, *known}, options.decimal, options.dates, text, passed)
        self.file = open_table(options.input, hints, options.encoding)
        for name in (*options.text, *self.exclude):
            require_column(self.file.names, name)
        rows = min(SAMPLE_ROWS, SAMPLE_CELLS // len(self.file.names))
        self.sample, self.rows = self.file.sample(rows, generator(options.run.seed, "sample"))

    def fit(self, method: str, run: Run) -> Model:
        return Model.fit(method, self.sample, run, exclude=self.exclude, drawing=bool(self.draws))

    def write(self, model: Model, paths: list[Path], spread: Mapper) -> list[str]:
        counts = np.zeros((2, len(self.file.names)), int)
        work = partial(_fill_chunk, self.file, model, self.draws)
        with ExitStack() as stack:
            writers = [stack.enter_context(self.file.writer(path)) for path in paths]
            for copies, gaps in progress(spread(work, enumerate(self.file.chunks())), "chunks filled", True):
                counts += gaps
                for write, copy in zip(writers, copies, strict=True):
                    write(copy)
        assert isinstance(model.codec, FrameCodec)
        return _summary(model.codec, self.file.names, counts, self.rows)


def _kinds_at_fit(model: Model) -> tuple[set[str], set[str], set[str]]:
    """The columns that held text labels, those passed through, and all the labels. New data may hide all three."""
    if not isinstance(codec := model.codec, FrameCodec):
        raise InputError("this imputer was fitted on images, and the input is a table")
    columns = dict(zip(codec.names, codec.columns, strict=True))
    labels = {name: column.labels for name, column in columns.items() if isinstance(column, Category)}
    passed = {name for name, column in columns.items() if isinstance(column, Passed)}
    return set(labels), passed, {str(label) for each in labels.values() for label in each}


def _fill_chunk(
    file: TableFile, model: Model, draws: int | None, item: tuple[int, Any]
) -> tuple[list[Any], np.ndarray]:
    """The chunk's completed copies, and each column's gaps before and after."""
    number, chunk = item
    frame, refill = file.open(chunk)
    filled = completions(model, frame, draws, number)
    return [refill(copy) for copy in filled], np.array([frame.isna().sum(), filled[0].isna().sum()])


def _summary(codec: FrameCodec, names: list[str], counts: np.ndarray, rows: int) -> list[str]:
    same = codec.names == names or codec.unnamed
    columns = (
        codec.columns if same else [dict(zip(codec.names, codec.columns, strict=True)).get(name) for name in names]
    )
    shown = [name if name.isprintable() and name else repr(name) for name in names]
    width = min(32, max(map(len, shown)))
    lines = []
    for name, column, (before, after) in zip(shown, columns, counts.T, strict=True):
        if column is None or isinstance(column, Passed):
            outcome = f"left alone: {column.reason if column else 'new since the fit'}" + (
                f", with {after:,} gaps" if after else ""
            )
        else:
            kind = "whole number" if column.kind == "number" and column.grid else column.kind
            outcome = f"filled {before:,} ({kind})" if before else f"no gaps ({kind})"
        lines.append(f"{name:<{width}}  {outcome}")
    return [*lines, f"Filled {(counts[0] - counts[1]).sum():,} cells in {rows:,} rows."]
