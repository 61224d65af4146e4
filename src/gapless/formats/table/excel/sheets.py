"""Find the table in a workbook: its sheet, header and columns, with each cell's value as text."""

import datetime
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from python_calamine import CellError

from gapless.formats.table import margins
from gapless.formats.table.arrays import TEXT
from gapless.formats.table.notations.base import Marks, Status, span_text

HEAD_ROWS = 200  # looked at to find the header


@dataclass(frozen=True)
class Sheet:
    name: str
    names: list[str]
    top: int  # the header's row; rows and columns count from 1
    titled: bool
    columns: list[int]
    values: list[list[Any]]  # under the header, by column
    merged: list[tuple[int, int, int, int]]  # left, top, right, bottom

    @classmethod
    def of(cls, sheet: Any) -> Self | None:
        grid = sheet.to_python(preserve_errors=True, empty_as_none=True) if sheet.height else []
        for row in (row for row in grid if CellError in map(type, row)):
            row[:] = [value.value if isinstance(value, CellError) else value for value in row]  # such as #N/A
        head = [(place, [text_of(value) or "" for value in row]) for place, row in enumerate(grid[:HEAD_ROWS])]
        if not (head := [(place, row) for place, row in head if any(row)]):
            return None
        top, names = head[margins.header_row([row for _, row in head])]
        values = [list(column[1:]) for column in zip(*grid[top:], strict=True)]
        counts = [len(column) - column.count(None) for column in values]
        # A column with no name and few values is a margin or a remark beside the table.
        used = [place for place, name in enumerate(names) if name or 2 * counts[place] > max(counts)]
        ranges = sheet.merged_cell_ranges or []
        return cls(
            sheet.name,
            [names[place] for place in used],
            sheet.start[0] + top + 1,
            top > head[0][0],
            [sheet.start[1] + place + 1 for place in used],
            [values[place] for place in used],
            [(first[1] + 1, first[0] + 1, last[1] + 1, last[0] + 1) for first, last in ranges],
        )

    @property
    def size(self) -> int:
        return sum(len(column) - column.count(None) for column in self.values)

    @property
    def is_table(self) -> bool:
        return len(self.names) > 1 and len(self.values[0]) > 1

    @property
    def has_gaps(self) -> bool:
        cells = [texts(column, ".") for column in self.values]
        blank = np.array([column.is_null().to_numpy(zero_copy_only=False) for column in cells])
        marked = (Marks().status(column.drop_null()) == Status.MARKER for column in cells)
        return bool(blank[:, ~blank.all(0)].any()) or any(map(np.any, marked))


def text_of(value: Any, decimal: str = ".") -> str | None:
    match value:
        case None:
            return None
        case str():
            return value.strip() or None
        case bool():
            return str(value).upper()
        case float() | int():
            return repr(value).removesuffix(".0").replace(".", decimal)
        case datetime.datetime():
            return value.isoformat(" ", "milliseconds" if value.microsecond else "seconds")
        case datetime.time():
            return text_of(datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min)
        case datetime.timedelta():
            return span_text(round(value.total_seconds(), 3))
    return str(value)


def texts(values: list[Any], decimal: str) -> pa.Array:
    if datetime.datetime in set(map(type, values)):  # one at midnight is read as a date
        values = [
            datetime.datetime.combine(each, datetime.time()) if type(each) is datetime.date else each for each in values
        ]
    return pa.array([text_of(value, decimal) for value in values], TEXT)
