"""How Stata, SPSS and SAS store times and name variables, and new files for the first two."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from gapless.base.errors import InputError
from gapless.formats.table.arrays import INSTANT, SPAN, floats, is_number, nulls, undictionary
from gapless.formats.table.conversion import Piece
from gapless.formats.table.notations.base import as_text
from gapless.formats.table.notations.numbers import EXACT
from gapless.formats.table.suffixes import FORMATS

DAY, SECOND = 86_400 * 10**6, 10**6  # in microseconds
LARGEST_LONG = 2_147_483_620  # Stata's missing values lie above
_RESERVED = {
    "stata": "_all _b byte _coef _cons double float if in int long _n _N _pi _pred _rc _skip strL using with",
    "spss": "all and by eq ge gt le lt ne not or to with",
}


@dataclass(frozen=True)
class Clock:
    """A time stored as a count of units since an epoch, which only the variable's display format reveals."""

    formats: str  # a pattern
    kind: pa.DataType
    unit: int
    epoch: str = "1970-01-01"
    usual: str = ""  # the format for a new variable

    def times(self, counts: pa.Array) -> pa.Array:
        micro = floats(counts) * self.unit + self._origin
        times = pa.array(np.nan_to_num(micro).round(-2).astype(np.int64), mask=np.isnan(micro))
        return times.cast(SPAN) if self.kind == SPAN else times.cast(INSTANT).cast(self.kind)

    def counts(self, times: pa.Array) -> np.ndarray:
        micro = times.cast(SPAN if self.kind == SPAN else INSTANT, safe=False).cast(pa.int64())
        return (floats(micro) - self._origin) / self.unit

    @property
    def _origin(self) -> int:
        return int(np.datetime64(self.epoch, "us").astype(np.int64))


_SAS_DAYS = r"(DATE|DAY|YYMMDD|MMDDYY|DDMMYY|MONYY|YYMM|YYMON|WEEKDAT|WORDDAT|JULIAN|[BE]8601DA|IS8601DA)[A-Z]?[\d.]*"
CLOCKS = {
    "stata": [
        Clock(r"%-?t?d.*", pa.date32(), DAY, "1960-01-01", "%td"),
        Clock(r"%-?t[cC].*", INSTANT, 1_000, "1960-01-01", "%tc"),
    ],
    "spss": [
        Clock(r"([AEJS]?DATE|MOYR|QYR|WKYR)[\d.]*", pa.date32(), SECOND, "1582-10-14", "SDATE10"),
        Clock(r"(DATETIME|YMDHMS)[\d.]*", INSTANT, SECOND, "1582-10-14", "DATETIME20"),
        Clock(r"[DM]?TIME[\d.]*", SPAN, SECOND, usual="TIME11"),
    ],
    "sas": [
        Clock(r"(DATETIME|DATEAMPM|[BE]8601DT|IS8601DT)[\d.]*", INSTANT, SECOND, "1960-01-01"),
        Clock(_SAS_DAYS, pa.date32(), DAY, "1960-01-01"),
        Clock(r"(TIME|TIMEAMPM|HHMM|MMSS|TOD|[BE]8601TM)[\d.]*", SPAN, SECOND),
    ],
}


def save(frame: pd.DataFrame, path: Path, suffix: str, **about: Any) -> None:
    """`about` are pyreadstat's keywords."""
    try:
        if suffix == ".dta":
            pyreadstat.write_dta(frame, path, version=14, **about)  # the first version that is UTF-8
        else:
            pyreadstat.write_sav(frame, path, compress=suffix == ".zsav", row_compress=suffix == ".sav", **about)
    except (pyreadstat.PyreadstatError, pyreadstat.ReadstatError) as error:
        raise InputError(f"the table cannot be written as {suffix}: {error}") from error


def variable_names(names: Sequence[str], suffix: str) -> list[str]:
    """The nearest names that the package allows, each different."""
    stata = suffix == ".dta"
    reserved, longest = _RESERVED[FORMATS[suffix]].lower().split(), 32 if stata else 64
    found: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"\W+" if stata else r"[^\w.]+", "_", name, flags=re.ASCII if stata else 0)
        stem = stem if stem == name and not name.endswith(".") else stem.strip("_.")
        stem = (
            stem if (stem[:1].isalpha() or (stata and stem[:1] == "_")) and stem.lower() not in reserved else f"v{stem}"
        )
        endings = (f"_{count}" * (count > 1) for count in range(1, len(names) + 2))
        tries = (stem.encode()[: longest - len(ending)].decode(errors="ignore") + ending for ending in endings)
        new = next(each for each in tries if (each if stata else each.lower()) not in found)
        found[new if stata else new.lower()] = new
    return list(found.values())


@contextmanager
def new_file(
    path: Path, suffix: str, descriptions: Mapping[str, str], codes: Mapping[str, Mapping[Any, str]]
) -> Iterator[Callable[[Piece], Any]]:
    pieces: list[Piece] = []
    yield pieces.append
    names = pieces[0].table.column_names
    columns = map(pa.concat_arrays, zip(*(piece.columns() for piece in pieces), strict=True))
    data, about = (
        {},
        {
            key: dict[str, Any]()
            for key in ("column_labels", "variable_value_labels", "variable_format", "variable_measure")
        },
    )
    for name, variable, column in zip(names, variable_names(names, suffix), columns, strict=True):
        data[variable], labels, shown = _variable(column, suffix, codes.get(name, {}))
        measure = "ordinal" if getattr(column.type, "ordered", False) else None
        found = descriptions.get(name, name * (name != variable)), labels, shown, measure
        for each, value in zip(about.values(), found, strict=True):
            each.update({variable: value} if value else {})
    if suffix == ".dta":
        del about["variable_measure"]
    save(pd.DataFrame(data), path, suffix, **about)


def _variable(column: pa.Array, suffix: str, codes: Mapping[Any, str]) -> tuple[Any, Mapping[Any, str], str]:
    """The values to store, their labels and their format."""
    stata = suffix == ".dta"
    codes = {code: label for code, label in codes.items() if not isinstance(code, str) and not (stata and code % 1)}
    codes = {int(code) if stata else code: label for code, label in codes.items()}
    if pa.types.is_boolean(column.type):
        column, codes = column.cast(pa.int8()), {0: "FALSE", 1: "TRUE"}
    elif pa.types.is_dictionary(column.type) and not is_number(column.type.value_type):
        levels = as_text(column.dictionary).to_pylist()
        codes = codes if set(levels) <= set(codes.values()) else dict(enumerate(levels, 1))
        column = pa.array(list(codes)).take(pc.index_in(as_text(column), pa.array(codes.values(), pa.large_string())))
    column = undictionary(column)
    if is_number(column.type) and (clear := _numbers(column, stata)) is not None:
        return clear, codes, "F8.0" * (pa.types.is_integer(column.type) and not stata)
    kind = pa.date32() if pa.types.is_date(column.type) else SPAN if pa.types.is_duration(column.type) else None
    kind = INSTANT if pa.types.is_timestamp(column.type) and not column.type.tz else kind
    if clock := next((each for each in CLOCKS[FORMATS[suffix]] if each.kind == kind), None):
        return clock.counts(column), {}, clock.usual
    return np.array(as_text(column).fill_null("").to_pylist(), object), {}, ""


def _numbers(column: pa.Array, stata: bool) -> Any:
    """None if a double would change them."""
    values = floats(column.cast(pa.string()) if pa.types.is_decimal(column.type) else column)
    largest = np.abs(values[~nulls(column)]).max(initial=0)
    if not pa.types.is_floating(column.type) and largest * 10 ** getattr(column.type, "scale", 0) >= EXACT:
        return None
    return (
        pd.array(values, "Int32") if stata and pa.types.is_integer(column.type) and largest <= LARGEST_LONG else values
    )
