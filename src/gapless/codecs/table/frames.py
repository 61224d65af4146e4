"""The codec between a table and a method's matrix."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from gapless.base.errors import InputError
from gapless.codecs.layout import Layout
from gapless.codecs.table.columns import Category, Column, Number, Passed, as_floats, fit_column

MOST_COLUMNS = 5_000


class FrameCodec(BaseModel):
    kind: Literal["table"] = "table"
    names: list[str]
    columns: list[Column]

    @classmethod
    def fit(cls, table: pd.DataFrame | np.ndarray, exclude: Sequence[Hashable] = ()) -> "FrameCodec":
        frame = _as_frame(table)
        require_width(frame.shape[1])
        for name in exclude:
            require_column(list(frame.columns), name)
        columns = [
            Passed(reason="excluded") if name in exclude else fit_column(values) for name, values in frame.items()
        ]
        return cls(names=[str(name) for name in frame.columns], columns=columns)

    @property
    def modelled(self) -> list[tuple[int, Number | Category]]:
        return [(place, column) for place, column in enumerate(self.columns) if not isinstance(column, Passed)]

    @property
    def unnamed(self) -> bool:
        return self.names == [str(place) for place in range(len(self.names))]

    def left_alone(self, filled: pd.DataFrame | np.ndarray) -> list[tuple[str, str]]:
        """The columns that still have gaps, each with the reason."""
        frame = _as_frame(filled)
        reasons = {
            name: column.reason
            for name, column in zip(self.names, self.columns, strict=True)
            if isinstance(column, Passed)
        }
        names = self.names if self.unnamed or isinstance(filled, np.ndarray) else [str(name) for name in frame.columns]
        return [
            (name, reasons.get(name, "new since the fit"))
            for name, gaps in zip(names, frame.isna().any(), strict=True)
            if gaps
        ]

    @property
    def layout(self) -> Layout:
        return Layout(tuple(len(column.labels) if isinstance(column, Category) else 0 for _, column in self.modelled))

    def encode(self, table: pd.DataFrame | np.ndarray) -> np.ndarray:
        frame = _as_frame(table)
        found = self._find(table)
        x = np.empty((len(frame), len(found)), np.float32)
        for j, (place, column) in enumerate(found):
            x[:, j] = column.encode(frame.iloc[:, place])
        return x

    def apply(self, table: Any, fill: Callable[[np.ndarray], np.ndarray]) -> Any:
        """A copy of the table with its gaps taken from `fill(matrix)`."""
        x = fill(self.encode(table))
        frame = _as_frame(table).copy()
        for j, (place, column) in enumerate(self._find(table)):
            values = frame.iloc[:, place]
            gaps = values.isna().to_numpy()
            if gaps.any():
                frame.isetitem(place, _put(values, gaps, column.decode(x[gaps, j], values)))
        return frame if isinstance(table, pd.DataFrame) else frame.to_numpy(table.dtype, copy=True)

    def _find(self, table: pd.DataFrame | np.ndarray) -> list[tuple[int, Number | Category]]:
        """Where each modelled column is: by name in a frame, by position in an array."""
        names = [str(name) for name in table.columns] if isinstance(table, pd.DataFrame) else None
        by_position = names is None or self.unnamed
        if by_position and table.shape[1] != len(self.names):
            raise InputError(f"X has {table.shape[1]} features, but {len(self.names)} were seen at fit")
        if names is None or by_position or names == self.names:
            return self.modelled
        counts, places = Counter(names), {name: place for place, name in enumerate(names)}
        for place, _ in self.modelled:
            if counts[name := self.names[place]] != 1 or self.names.count(name) != 1:
                raise InputError(f"column {name!r} was seen at fit, and appears {counts[name]} times now")
        return [(places[self.names[place]], column) for place, column in self.modelled]


def require_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"the table has {columns:,} columns; the limit is {MOST_COLUMNS:,}")


def require_column(names: Sequence[Hashable], name: Hashable) -> None:
    if name not in names:
        known = ", ".join(map(repr, names[:30]))
        raise InputError(f"there is no column {name!r}; the columns are {known}")


def _as_frame(table: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, dtype=table.dtype, copy=False)


def _put(column: pd.Series, gaps: np.ndarray, fills: Any) -> pd.Series:
    """The column with `fills` in its gaps, in its own dtype wherever that can hold them."""
    column, fills = column.copy(), pd.Series(fills)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.add_categories(pd.Index(fills.unique().tolist()).difference(column.cat.categories))
    elif gaps.all() and column.dtype.kind == "f" and fills.dtype.kind != "f":  # an empty column is read as float
        column = column.astype(object)
    column.iloc[gaps] = fills.astype(column.dtype).array
    return column


def plain_frame(table: pd.DataFrame) -> pd.DataFrame:
    """The modelled columns alone, as floats and text; a time becomes days since 1970."""
    columns = []
    for place, column in FrameCodec.fit(table).modelled:
        values = table.iloc[:, place]
        if isinstance(column, Category):
            columns.append(values.astype(object).astype("str"))
        else:
            numbers = as_floats(values, column.kind) / (86400 if column.kind == "time" else 1)
            columns.append(pd.Series(numbers, values.index, name=values.name))
    if not columns:
        raise InputError("no column can be modelled: each is blank, a key or free text")
    return pd.concat(columns, axis=1).reset_index(drop=True)
