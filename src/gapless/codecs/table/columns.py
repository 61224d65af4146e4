"""One column's coding: decided at fit, replayed on new data, and stored as JSON."""

from decimal import Decimal
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from gapless.base.errors import InputError

FEWEST_KEYS = 10  # with no more distinct values than this, short text is a category
FREE_TEXT_LENGTH = 40
NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal"}
TIMES = {"datetime64", "datetime", "date", "timedelta64", "timedelta"}
FARTHEST = 1e6  # standard deviations; keeps squares of new data finite in float32


class Number(BaseModel):
    """Numbers, and times as seconds. Fills keep to the observed range and grid."""

    kind: Literal["number", "time"]
    centre: float
    scale: float
    low: float
    high: float
    grid: float  # 1 for whole numbers, 86400 for dates, 0 for none

    @classmethod
    def fit(cls, column: pd.Series, kind: Literal["number", "time"]) -> "Number":
        values = as_floats(column, kind)
        seen = values[~np.isnan(values)]
        grids = (86400.0, 60.0, 1.0) if kind == "time" else (1.0,)
        grid = next((grid for grid in grids if not (seen % grid).any()), 0.0)
        size = np.abs(seen).max() or 1.0
        centre, scale = (seen / size).mean() * size, (seen / size).std() * size
        low, high = seen.min(), seen.max()
        return cls(kind=kind, centre=centre, scale=scale if low < high else 1.0, low=low, high=high, grid=grid)

    def encode(self, column: pd.Series) -> np.ndarray:
        return ((as_floats(column, self.kind) - self.centre) / self.scale).clip(-FARTHEST, FARTHEST)

    def decode(self, codes: np.ndarray, column: pd.Series) -> Any:
        values = codes.astype(np.float64) * self.scale + self.centre
        grid = self.grid or float(column.dtype.kind in "iu")
        values = values.clip(self.low, self.high)
        if grid:
            values = np.round(values / grid) * grid + 0.0  # the sum turns -0.0 into 0.0
        example = next(iter(column.dropna().head(1)), None)
        if self.kind == "time":
            return _times(values, column, example)
        if isinstance(example, Decimal):
            return [Decimal(value).quantize(example) for value in values]
        return values


class Category(BaseModel):
    kind: Literal["category"] = "category"
    labels: list[bool | int | float | str]  # most frequent first

    @classmethod
    def fit(cls, counts: pd.Series) -> "Category":
        ranked = sorted(zip(counts.index.tolist(), counts, strict=True), key=lambda pair: (-pair[1], _key(pair[0])))
        plain = {_key(label): label if isinstance(label, bool | int | float) else str(label) for label, _ in ranked}
        return cls(labels=list(plain.values()))

    def encode(self, column: pd.Series) -> np.ndarray:
        """A label that was not seen at fit is a gap to the method, and stays as it is in the data."""
        ranks = {_key(label): rank for rank, label in enumerate(self.labels)}
        codes, labels = pd.factorize(column)
        return np.array([*(ranks.get(_key(label), np.nan) for label in labels), np.nan])[codes]

    def decode(self, codes: np.ndarray, column: pd.Series) -> Any:
        own = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column.dropna().unique()
        by_key = {_key(label): label for label in own}
        labels = pd.Series([by_key.get(_key(label), label) for label in self.labels], dtype=object)
        return labels.to_numpy()[codes.astype(int)]


class Passed(BaseModel):
    """A column that is neither an input nor filled."""

    kind: Literal["passed"] = "passed"
    reason: Literal["excluded", "blank", "a key or free text", "not numbers, times or labels"]


Column = Annotated[Number | Category | Passed, Field(discriminator="kind")]


def fit_column(column: pd.Series) -> Number | Category | Passed:
    seen = column.dropna()
    if seen.empty:
        return Passed(reason="blank")
    content = pd.api.types.infer_dtype(seen)
    if content == "complex":
        raise InputError(f"Complex data not supported: column {column.name!r}")
    if content in NUMBERS or content in TIMES:
        return Number.fit(column, "number" if content in NUMBERS else "time")
    if seen.dtype == object and not seen.map(pd.api.types.is_scalar).all():
        return Passed(reason="not numbers, times or labels")
    counts = seen.value_counts().loc[lambda counts: counts > 0]
    mostly_unique = (counts == 1).sum() > len(seen) / 2
    if mostly_unique and (len(counts) > FEWEST_KEYS or seen.astype(str).str.len().mean() > FREE_TEXT_LENGTH):
        return Passed(reason="a key or free text")
    return Category.fit(counts)


def _key(label: object) -> str:
    """Labels match by their text, and 1.0 matches 1, since gaps turn integers into floats."""
    return str(int(label) if isinstance(label, float | np.floating) and label.is_integer() else label)


def as_floats(column: pd.Series, kind: str) -> np.ndarray:
    if column.isna().all():
        return np.full(len(column), np.nan)
    if (pd.api.types.infer_dtype(column.dropna()) in TIMES) != (kind == "time"):
        raise InputError(f"column {column.name!r} held {kind}s at fit, and now holds {column.dtype}")
    try:
        if kind == "time":
            column = _seconds(column)
        values = column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"column {column.name!r} should hold {kind}s: {error}") from error
    if np.isinf(values).any():
        row = column.index.tolist()[np.isinf(values).argmax()]
        raise InputError(f"column {column.name!r}, row {row!r} holds an infinity; make it a gap or a number")
    return values


def _seconds(column: pd.Series) -> pd.Series:
    """Durations, or wall-clock times since 1970, so that local midnights stay whole days."""
    if pd.api.types.infer_dtype(column.dropna()).startswith("timedelta"):
        return pd.to_timedelta(column).dt.total_seconds()
    return (pd.to_datetime(column).dt.tz_localize(None) - pd.Timestamp(0, unit="s")).dt.total_seconds()


def _times(seconds: np.ndarray, column: pd.Series, example: object) -> Any:
    content = pd.api.types.infer_dtype([example])
    micro = np.round(seconds * 1e6).astype(np.int64)
    if column.dtype.kind == "m" or content.startswith("timedelta"):
        return pd.TimedeltaIndex(micro.astype("m8[us]"))
    times = pd.DatetimeIndex(micro.astype("M8[us]"))
    if content == "date":
        return times.date
    zone = getattr(column.dtype, "tz", getattr(example, "tzinfo", None))
    return times.tz_localize(zone, ambiguous=np.zeros(len(times), bool), nonexistent="shift_forward")
