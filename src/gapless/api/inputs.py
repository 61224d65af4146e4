"""The input checks that `Imputer` and `MindClassifier` share."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array

from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.base.settings import Settings


class _Options(Settings):
    random_state: NonNegativeInt
    device: Literal["auto", "cpu", "cuda"]
    effort: PositiveFloat


def checked_run(random_state: Any, device: str, effort: float, verbose: bool) -> Run:
    if random_state is None or isinstance(random_state, np.random.RandomState | np.random.Generator):
        random_state = int(np.random.default_rng(random_state).integers(2**31))
    options = _Options.check({"random_state": random_state, "device": device, "effort": effort})
    return Run(options.random_state, options.device, options.effort, verbose)


def checked_input(estimator: BaseEstimator, X: Any, fitting: bool) -> Any:
    """A DataFrame as it is, a list of images of different sizes as it is, and anything else as an array."""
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


def remember_columns(estimator: BaseEstimator, names: Sequence[Hashable]) -> None:
    estimator.n_features_in_ = len(names)
    vars(estimator).pop("feature_names_in_", None)
    if all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, object)
