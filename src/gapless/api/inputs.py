"""The input checks that the estimators share, and the way in and out for frames that are not pandas'."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import NonNegativeInt, PositiveFloat
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array

from gapless.base.errors import InputError
from gapless.base.run import Loss, Run
from gapless.base.settings import Settings

NULLABLE = ["boolean", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))]


class _Options(Settings):
    random_state: NonNegativeInt
    device: Literal["auto", "cpu", "cuda"]
    effort: PositiveFloat
    loss: Loss


def checked_run(random_state: Any, device: str, effort: float, verbose: bool, loss: str = "squared") -> Run:
    if random_state is None or isinstance(random_state, np.random.RandomState | np.random.Generator):
        random_state = int(np.random.default_rng(random_state).integers(2**31))
    options = _Options.check({"random_state": random_state, "device": device, "effort": effort, "loss": loss})
    return Run(options.random_state, options.device, options.effort, verbose, options.loss)


def checked_input(estimator: BaseEstimator, X: Any, fitting: bool) -> Any:
    """Any frame as a pandas frame, a list of images of different sizes as it is, and anything else as an array."""
    if (foreign := _foreign_frame(X)) is not None:
        X = _as_pandas(foreign.to_arrow())
    if (
        isinstance(X, list)
        and X
        and all(np.ndim(image) >= 2 for image in X[:1])
        and len({np.shape(image) for image in X}) > 1
    ):
        return [np.asarray(image) for image in X]
    if not isinstance(X, pd.DataFrame):
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(X.mask, np.nan, X.data)
        elif isinstance(X, list) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, object)  # or NumPy would turn the numbers, and NaN, into text
        X = check_array(X, dtype=None, ensure_all_finite=False, allow_nd=True, estimator=estimator)
    if X.ndim == 2 and fitting:
        remember_columns(estimator, X.columns if isinstance(X, pd.DataFrame) else range(X.shape[1]))
    expected = getattr(estimator, "n_features_in_", None)
    if isinstance(X, np.ndarray) and X.ndim == 2 and expected not in (None, X.shape[1]):
        raise InputError(
            f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting {expected} features as input"
        )
    return X


def as_given(X: Any, result: Any) -> Any:
    """A result for `checked_input(X)`, in X's own library. Columns keep their types; those unchanged are X's own."""
    if (foreign := _foreign_frame(X)) is None:
        return result
    table = foreign.to_arrow()
    before, fields, columns = _as_pandas(table), [], []
    for name, values in result.items():
        known = name in before
        column = table[name] if known and values.equals(before[name]) else pa.array(values, from_pandas=True)
        if known and not pa.types.is_null(table[name].type) and str(values.dtype) == str(before[name].dtype):
            fields.append(table.field(name))
        else:
            fields.append(pa.field(name, column.type))
        columns.append(column.cast(fields[-1].type))
    filled = pa.table(columns, schema=pa.schema(fields, table.schema.metadata))
    return nw.from_arrow(filled, backend=foreign.implementation).to_native()


def _foreign_frame(X: Any) -> "nw.DataFrame[Any] | None":
    """A frame of Polars, Arrow or another library that narwhals knows."""
    frame = None if isinstance(X, pd.DataFrame) else nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise InputError("X is a lazy frame; collect it first")
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_pandas(table: pa.Table) -> pd.DataFrame:
    """Whole numbers and booleans get pandas' nullable types, since floats would round the large ones."""
    nullable = {pa.from_numpy_dtype(dtype.numpy_dtype): dtype for dtype in map(pd.api.types.pandas_dtype, NULLABLE)}
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(kind := field.type):  # Polars' codes are unsigned, which pyarrow 21 cannot convert
            signed = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
            table = table.set_column(place, field.name, table[place].cast(signed))
    return table.to_pandas(types_mapper=nullable.get, ignore_metadata=True)


def remember_columns(estimator: BaseEstimator, names: Sequence[Hashable]) -> None:
    estimator.n_features_in_ = len(names)
    vars(estimator).pop("feature_names_in_", None)
    if all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, object)
