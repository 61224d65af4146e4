"""`gapless fill` on a table file."""

from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

from gapless.base.declared import Declared
from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.reading import Reading
from gapless.base.run import Run, generator
from gapless.cli.cluster import Mapper
from gapless.cli.options import given
from gapless.cli.options.fill import FillOptions
from gapless.cli.options.reading import ReadingOptions
from gapless.cli.table_work import Done, TableWork
from gapless.codecs.table.columns import Labelled, Passed
from gapless.codecs.table.findings import doubts
from gapless.codecs.table.frames import FrameCodec, require_column
from gapless.formats.output import many_writers
from gapless.formats.table.files import TableFile, open_table
from gapless.formats.table.suffixes import require_writable
from gapless.model import Model
from gapless.trust.errors import column_errors
from gapless.trust.summary import Summary

SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 4_000_000


class TableJob:
    def __init__(self, options: FillOptions, model: Model | None) -> None:
        self.draws = options.draws
        if options.output.suffix:
            require_writable(options.output)
        reading = Reading.check(given(options, ReadingOptions))
        self.declared = Declared.check(options.declared() | {"keep": reading.kept_values})
        labels, passed = _kinds_at_fit(model) if model else ({}, set())
        if model and not passed.issuperset(options.exclude):
            raise InputError("--exclude takes effect when fitting; the saved imputer uses that column")
        saved = Reading.check(model.options.get("reading")) if model else None
        self.file = open_table(options.input, reading, passed, labels, saved, self.declared)
        for name in options.exclude:
            require_column(self.file.names, name)
        rows = min(SAMPLE_ROWS, SAMPLE_CELLS // len(self.file.names))
        self.sample, self.rows = self.file.sample(rows, generator(options.run.seed, "sample"))
        self.file.require_clear()
        self.file.convert_to(options.output)

    def fit(self, method: str, run: Run) -> Model:
        model = Model.fit(method, self.sample, run, declared=self.declared, drawing=bool(self.draws))
        assert isinstance(model.codec, FrameCodec)
        for doubt in doubts(model.codec):
            raise doubt
        return replace(model, options={"reading": self.file.settled.model_dump()})

    def write(self, model: Model, paths: list[Path], spread: Mapper) -> list[str]:
        assert isinstance(model.codec, FrameCodec)
        tallies = []
        work = partial(_fill_chunk, self.file, TableWork(model.prepared(bool(self.draws)), self.draws))
        with many_writers(self.file.writer, paths) as writers:
            for done in progress(spread(work, enumerate(self.file.chunks())), "chunks filled", True):
                tallies.append(done.tally)
                for write, copy in zip(writers, done.copies, strict=True):
                    write(copy)
        errors = {} if self.draws else column_errors(model, self.sample, refit=True)
        return [
            *self.file.notes,
            *Summary.of(model.codec, self.sample, self.rows, reduce(add, tallies), errors).lines(),
        ]


def _kinds_at_fit(model: Model) -> tuple[dict[str, list[str]], set[str]]:
    """The columns that held text labels, each with its labels, and those passed through. New data may hide both."""
    if not isinstance(codec := model.codec, FrameCodec):
        raise InputError("this imputer was fitted on images, and the input is a table")
    columns = dict(zip(codec.names, codec.columns, strict=True))
    labels = {
        name: [str(label) for label in column.labels if label is not None]
        for name, column in columns.items()
        if isinstance(column, Labelled) and any(isinstance(label, str | bool) for label in column.labels)
    }
    return labels, {name for name, column in columns.items() if isinstance(column, Passed)}


def _fill_chunk(file: TableFile, work: TableWork, item: tuple[int, Any]) -> Done:
    number, chunk = item
    part = file.open(chunk)
    done = work(part.frame, part.gaps, number)
    return replace(done, copies=[part.refill(copy) for copy in done.copies])
