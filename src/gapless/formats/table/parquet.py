"""Parquet files and partitioned folders. A filled file keeps its schema, codecs and metadata."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gapless.base.errors import InputError
from gapless.formats.table import table
from gapless.formats.table.arrays import TEXT, floats
from gapless.formats.table.kinds import StoredTable
from gapless.formats.table.notations.numbers import EXACT
from gapless.formats.table.part import Fills
from gapless.formats.table.sampling import Cells
from gapless.formats.table.suffixes import FORMATS, parquet_parts
from gapless.formats.table.table import Request

NANOSECOND_RANGE = 9.2e12  # milliseconds either side of 1970 that a count of nanoseconds can reach
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # whose names differ between reading and writing
_VIEWS = {pa.string_view().id: TEXT, pa.binary_view().id: pa.large_binary()}  # which few Arrow functions take


class ParquetTable(StoredTable):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if any((self.path / log).is_dir() for log in ("_delta_log", ".hoodie")):
            raise InputError(
                f"{self.path} is a Delta or Hudi table, whose files hold outdated rows too; export it first"
            )
        self.parts = parquet_parts(self.path) if self.path.is_dir() else [self.path]
        self.unit = "ms"
        self.unit = "us" if any(map(self._outlasts_nanoseconds, self.parts)) else "ns"
        schemas = []
        for part in self.parts:
            with self._file(part) as file:
                schemas.append(file.schema_arrow)
        self.keys = _partition_keys([part.relative_to(self.path) for part in self.parts]) if self.path.is_dir() else {}
        self.schema = self._common(schemas) if self.path.is_dir() else schemas[0]
        self.names = self.schema.names

    def _common(self, schemas: list[pa.Schema]) -> pa.Schema:
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"the files in {self.path} are not parts of one table: {error}") from error
        if any(set(each.names) != set(schema.names) for each in schemas):
            odd = next(part for part, each in zip(self.parts, schemas, strict=True) if each.names != schema.names)
            self.notes.append(f"{odd} lacks some of the folder's columns, which are gaps in its rows.")
        added = [pa.field(name, values.type) for name, values in self.keys.items() if name not in schema.names]
        return pa.schema([*(each.with_nullable(True) for each in schema), *added], schema.metadata)

    @contextmanager
    def _file(self, part: Path) -> Iterator[Any]:
        try:
            with pq.ParquetFile(
                part, pre_buffer=False, buffer_size=2**20, coerce_int96_timestamp_unit=self.unit
            ) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{part} is not a readable Parquet file: {error}") from error

    def _outlasts_nanoseconds(self, part: Path) -> bool:
        """Spark's INT96 times reach 9999-12-31, which would wrap round if read as nanoseconds."""
        with self._file(part) as file:
            paths = [column.path for column in file.schema if column.physical_type == "INT96"]
            if not set(paths) <= set(file.schema_arrow.names):
                return True  # nested, and not worth a search: Spark keeps only microseconds
            times = (
                column for batch in (file.iter_batches(columns=paths) if paths else ()) for column in batch.columns
            )
            return any((pc.max(pc.abs(each.cast(pa.int64()))).as_py() or 0) > NANOSECOND_RANGE for each in times)

    def _chunks(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        first = 1
        for number, part in enumerate(self.parts):
            with self._file(part) as file:
                for batch in file.iter_batches(max(100, table.CHUNK_CELLS // len(self.names))):
                    yield first, self._with_keys(batch, number) if self.path.is_dir() else batch
                    first += len(batch)

    def _with_keys(self, batch: pa.RecordBatch, number: int) -> pa.RecordBatch:
        columns = {name: pa.repeat(values[number], len(batch)) for name, values in self.keys.items()}
        columns |= zip(batch.schema.names, batch.columns, strict=True)
        return pa.record_batch(
            [columns.get(each.name, pa.nulls(len(batch))).cast(each.type) for each in self.schema], schema=self.schema
        )

    def cells(self, chunk: tuple[int, pa.RecordBatch]) -> Cells:
        first, batch = chunk
        columns = [each.cast(_VIEWS[each.type.id]) if each.type.id in _VIEWS else each for each in batch.columns]
        return Cells(columns, first + np.arange(len(batch)))

    def _is_opaque(self, name: str) -> bool:
        return bool(re.fullmatch(r"__(index_level_\d+|null_dask_index)__", name))

    def completed(self, cells: Cells, fills: Fills) -> list[pa.Array]:
        exact = {place: (where, _nearest(new, cells.columns[place])) for place, (where, new) in fills.items()}
        return super().completed(cells, exact)

    def _writes(self, suffix: str) -> bool:
        return FORMATS.get(suffix) == "parquet"

    def _grows(self) -> bool:
        return all(each.nullable for each in self.schema)

    def own_piece(self, cells: Cells, fills: Fills) -> pa.RecordBatch:
        return pa.RecordBatch.from_arrays(self.completed(cells, fills), schema=self.schema)

    @contextmanager
    def _own_writer(self, path: Path) -> Iterator[Callable[[pa.RecordBatch], Any]]:
        with self._file(self.parts[0]) as source:
            metadata, columns = source.metadata, list(source.schema)
        first = [metadata.row_group(0).column(place) for place in range(len(columns) * bool(metadata.num_row_groups))]
        codecs = {each.path_in_schema: _CODECS.get(each.compression, each.compression) for each in first}
        times = [
            each.physical_type == "INT96"
            for each in columns
            if "INT96" in each.physical_type or each.logical_type.type == "TIMESTAMP"
        ]
        with pq.ParquetWriter(
            path,
            self.schema,
            compression=codecs if len(set(codecs.values())) > 1 else next(iter(codecs.values()), "snappy"),
            use_deprecated_int96_timestamps=any(times) and all(times),
        ) as file:
            yield file.write_batch
            file.add_key_value_metadata(
                {key: value for key, value in (metadata.metadata or {}).items() if key != b"ARROW:schema"}
            )


def _nearest(new: pa.Array, column: pa.Array) -> pa.Array:
    """A fill too large for a float to tell from an observed whole number is that number."""
    if not pa.types.is_integer(column.type) or np.abs(floats(new)).max() < EXACT:
        return new
    seen = column.drop_null()
    return pc.coalesce(seen.take(pc.index_in(floats(new), pa.array(floats(seen)))), new)


def _partition_keys(parts: list[Path]) -> dict[str, pa.Array]:
    """Each part's values for the columns that its folders name, as in year=2024. Codes such as 007 stay text."""
    import pyarrow.dataset as ds

    names = dict.fromkeys(folder.split("=")[0] for part in parts for folder in part.parent.parts if "=" in folder)
    layout = ds.partitioning(pa.schema([(name, pa.string()) for name in names]), flavor="hive")
    found = [ds.get_partition_keys(layout.parse(part.as_posix())) for part in parts]
    keys = {name: pa.array([each.get(name) for each in found], pa.string()) for name in names}
    whole = (
        name
        for name, texts in keys.items()
        if pc.all(pc.match_substring_regex(texts, r"^(0|-?[1-9]\d{0,14})$")).as_py()
    )
    return keys | {name: keys[name].cast(pa.int64()) for name in whole}
