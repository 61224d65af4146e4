"""`gapless fill` on a table file."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

from gapless.base.declared import Declared
from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.run import Run, generator
from gapless.cli.cluster import Mapper
from gapless.cli.options.fill import FillOptions
from gapless.cli.table_work import Done, TableWork
from gapless.codecs.table.columns import Category, Passed
from gapless.codecs.table.findings import doubts
from gapless.codecs.table.frames import FrameCodec, require_column
from gapless.formats.table.files import TableFile, open_table
from gapless.formats.table.notation import Hints
from gapless.model import Model
from gapless.trust.errors import column_errors
from gapless.trust.summary import Summary

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 4_000_000


class TableJob:
    def __init__(self, options: FillOptions, model: Model | None) -> None:
        self.exclude, self.draws = options.exclude, options.draws
        self.declared = Declared.check(options.declared() | {"keep": options.keep})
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
        model = Model.fit(method, self.sample, run, declared=self.declared, drawing=bool(self.draws))
        assert isinstance(model.codec, FrameCodec)
        for doubt in doubts(model.codec):
            raise doubt
        return model

    def write(self, model: Model, paths: list[Path], spread: Mapper) -> list[str]:
        assert isinstance(model.codec, FrameCodec)
        tallies = []
        work = partial(_fill_chunk, self.file, TableWork(model.prepared(bool(self.draws)), self.draws))
        with ExitStack() as stack:
            writers = [stack.enter_context(self.file.writer(path)) for path in paths]
            for done in progress(spread(work, enumerate(self.file.chunks())), "chunks filled", True):
                tallies.append(done.tally)
                for write, copy in zip(writers, done.copies, strict=True):
                    write(copy)
        errors = {} if self.draws else column_errors(model, self.sample, refit=True)
        return Summary.of(model.codec, self.sample, self.rows, reduce(add, tallies), errors).lines()


def _kinds_at_fit(model: Model) -> tuple[set[str], set[str], set[str]]:
    """The columns that held text labels, those passed through, and all the labels. New data may hide all three."""
    if not isinstance(codec := model.codec, FrameCodec):
        raise InputError("this imputer was fitted on images, and the input is a table")
    columns = dict(zip(codec.names, codec.columns, strict=True))
    labels = {name: column.labels for name, column in columns.items() if isinstance(column, Category)}
    passed = {name for name, column in columns.items() if isinstance(column, Passed)}
    return set(labels), passed, {str(label) for each in labels.values() for label in each}


def _fill_chunk(file: TableFile, work: TableWork, item: tuple[int, Any]) -> Done:
    number, chunk = item
    frame, refill = file.open(chunk)
    done = work(frame, frame.isna().to_numpy(), number)
    return replace(done, copies=[refill(copy) for copy in done.copies])
