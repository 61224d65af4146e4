"""scikit-learn's `IterativeImputer`: chained Bayesian ridge regressions, kept within each column's observed range."""

import warnings

import numpy as np
from pydantic import PositiveInt
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from gapless.base.settings import Settings
from gapless.methods.base import Method

MARGIN = 1e-6  # the library refuses a range of no width, which a constant column has


class IterativeSettings(Settings):
    max_iter: PositiveInt = 10
    n_nearest_features: PositiveInt | None = None


class Iterative(Method[IterativeSettings]):
    """A label goes in as its code. One-hot columns would each be learnt from their siblings, which are missing
    whenever they are, and every label would be filled with the mode."""

    schema = IterativeSettings
    takes = ("tables",)
    can_save = False

    def fit(self, x: np.ndarray) -> None:
        self.learnt = ~np.isnan(x).all(0)
        x = x[:, self.learnt].astype(np.float64)
        bounds = {"min_value": np.nanmin(x, 0), "max_value": np.nanmax(x, 0) + MARGIN}
        self.imputer = IterativeImputer(**self.settings.model_dump(), **bounds, random_state=self.run.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.imputer.fit(x)

    def fill(self, x: np.ndarray) -> np.ndarray:
        filled = np.zeros_like(x)
        filled[:, self.learnt] = self.imputer.transform(x[:, self.learnt].astype(np.float64))
        return np.where(self.layout.categorical, filled.round(), filled)


METHOD = Iterative
