"""Table files, read in chunks. A chunk gives a typed frame, and takes the filled frame back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapless.base.errors import InputError
from gapless.codecs.table.columns import Passed
from gapless.codecs.table.frames import FrameCodec, require_width
from gapless.formats.table import notation
from gapless.formats.table.delimited import Dialect
from gapless.formats.table.notation import Hints, Notation

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")
CHUNK_CHARACTERS = 2**22
CHUNK_CELLS = 600_000
Refill = Callable[[pd.DataFrame], Any]  # from a chunk's filled frame to what the writer takes


class TableFile(ABC):
    names: list[str]

    @abstractmethod
    def chunks(self) -> Iterator[Any]:
        """Pieces of the file that can be sent to another process."""

    @abstractmethod
    def open(self, chunk: Any) -> tuple[pd.DataFrame, Refill]: ...

    @abstractmethod
    def writer(self, path: Path) -> AbstractContextManager[Callable[[Any], Any]]: ...

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
        """At most so many random rows, in order, and how many the file has. Call it before `open`."""


def open_table(path: Path, hints: Hints, encoding: str = "utf-8") -> TableFile:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not a table that gapless reads; allowed: {', '.join(SUFFIXES)}")
    table = ParquetFile(path) if path.suffix.lower() in (".parquet", ".pq") else TextFile(path, hints, encoding)
    require_width(len(table.names))
    return table


def _reservoir(
    frames: Iterator[pd.DataFrame], rows: int, rng: np.random.Generator, path: Path
) -> tuple[pd.DataFrame, int]:
    """Keeps the rows with the lowest random keys. A row with a column's first value is always kept,
    so that a column that begins late in the file is still modelled."""
    kept: list[pd.DataFrame] = []
    keys, total, unseen = np.empty(0), 0, np.array(True)
    for frame in frames:
        total += len(frame)
        new = rng.random(len(frame))
        if unseen.any() and len(frame):
            present = frame.notna().to_numpy()
            new[present.argmax(0)[unseen & present.any(0)]] = 0
            unseen = unseen & ~present.any(0)
        low = new <= (keys.max() if len(keys) >= rows else 1)
        kept, keys = [pd.concat([*kept, frame[low]])], np.r_[keys, new[low]]
        if len(keys) > rows:
            best = np.sort(np.argpartition(keys, rows)[:rows])
            kept, keys = [kept[0].iloc[best]], keys[best]
    if not total:
        raise InputError(f"{path} has no rows")
    return kept[0], total


class TextFile(TableFile):
    def __init__(self, path: Path, hints: Hints, encoding: str) -> None:
        self.dialect = Dialect.of(path, encoding)
        self.names, self.hints = self.dialect.names, hints
        self.notations: list[Notation] = []

    def chunks(self) -> Iterator[tuple[int, list[str]]]:
        return self.dialect.texts(CHUNK_CHARACTERS)

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
        cells, total = _reservoir(self._text_frames(), rows, rng, self.dialect.path)
        cells = cells.fillna("")
        hints = self.hints
        decimal = hints.decimal or notation.decimal_mark(cells, self.dialect.delimiter)
        self.notations = [notation.infer(column, hints, decimal) for _, column in cells.items()]
        frame = self._typed(cells)
        for place, spelling in enumerate(self.notations):
            labels = frame.iloc[:, place]
            if (
                spelling.kind == "label"
                and labels.name not in hints.passed
                and not isinstance(FrameCodec.fit(labels.to_frame()).columns[0], Passed)
            ):
                notation.require_clear_labels(cells.iloc[:, place], hints)
        return frame, total

    def _text_frames(self) -> Iterator[pd.DataFrame]:
        last = pd.DataFrame()
        for chunk in self.chunks():
            cells = self.dialect.cells(self.dialect.split(*chunk))
            last = pd.concat([last.tail(1_000), cells]) if len(last) and len(cells) < 1_000 else cells
            yield cells.replace("", None)
        notation.require_no_total(last, self.hints)

    def _typed(self, cells: pd.DataFrame) -> pd.DataFrame:
        columns = [spelling.read(column) for spelling, (_, column) in zip(self.notations, cells.items(), strict=True)]
        return pd.concat(columns, axis=1).set_axis(self.names, axis=1)

    def open(self, chunk: tuple[int, list[str]]) -> tuple[pd.DataFrame, Refill]:
        block = self.dialect.split(*chunk)
        frame = self._typed(self.dialect.cells(block))

        def refill(filled: pd.DataFrame) -> str:
            fills = {place: (gaps, self.notations[place].write(new)) for place, gaps, new in _new_cells(frame, filled)}
            return self.dialect.join(block, fills)

        return frame, refill

    @contextmanager
    def writer(self, path: Path) -> Iterator[Callable[[str], Any]]:
        with path.open("w", encoding=self.dialect.encoding, newline="") as file:
            file.writelines(self.dialect.head)
            yield file.write


class ParquetFile(TableFile):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._file() as file:
            self.schema = file.schema_arrow
        self.names = self.schema.names

    @contextmanager
    def _file(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(self.path, pre_buffer=False, buffer_size=2**20) as file:
                yield file
        except pa.ArrowInvalid as error:
            raise InputError(f"{self.path} is not a readable Parquet file: {error}") from error

    def chunks(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        with self._file() as file:
            first = 1
            for batch in file.iter_batches(max(100, CHUNK_CELLS // len(self.names))):
                yield first, batch
                first += len(batch)

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, int]:
        return _reservoir((self.open(chunk)[0] for chunk in self.chunks()), rows, rng, self.path)

    def open(self, chunk: tuple[int, pa.RecordBatch]) -> tuple[pd.DataFrame, Refill]:
        first, batch = chunk
        plain = [pc.cast(c, c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in batch.columns]
        frame = pa.Table.from_arrays(plain, self.names).to_pandas()
        frame.index += first
        for place, column in enumerate(batch.columns):
            if pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type):
                frame.isetitem(
                    place, frame.iloc[:, place].astype("boolean" if column.type == pa.bool_() else "category")
                )

        def refill(filled: pd.DataFrame) -> pa.RecordBatch:
            columns = batch.columns
            for place, gaps, new in _new_cells(frame, filled):
                values = pa.array(new.to_numpy(object), from_pandas=True).cast(plain[place].type, safe=False)
                whole = pc.replace_with_mask(plain[place], gaps, values)
                columns[place] = _like(whole, columns[place])
            return pa.RecordBatch.from_arrays(columns, schema=self.schema)

        return frame, refill

    @contextmanager
    def writer(self, path: Path) -> Iterator[Callable[[pa.RecordBatch], Any]]:
        import pyarrow.parquet as pq

        with pq.ParquetWriter(path, self.schema) as file:
            yield file.write_batch


def _like(values: pa.Array, original: pa.Array) -> pa.Array:
    """Dictionary-encoded as the original was, keeping the order of its levels."""
    if not pa.types.is_dictionary(original.type):
        return values
    levels = pc.unique(pa.concat_arrays([original.dictionary, values.drop_null()]))
    codes = pc.index_in(values, levels).cast(original.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=original.type.ordered)


def _new_cells(frame: pd.DataFrame, filled: pd.DataFrame) -> Iterator[tuple[int, np.ndarray, pd.Series]]:
    changed = frame.isna().to_numpy() & filled.notna().to_numpy()
    for place in np.flatnonzero(changed.any(0)).tolist():
        gaps = changed[:, place].copy()
        yield place, gaps, filled.iloc[gaps, place]
