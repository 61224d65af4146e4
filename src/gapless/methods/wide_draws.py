"""`auto`'s draws for a table with too many columns to give each a model of its own.

They are those of `mice`, from a factor model that is fitted to a bootstrap sample of the rows for each draw. Where the
table shows a detection limit, they are lowered as the point fills are.
"""

from dataclasses import replace

import numpy as np

from gapless.methods.baselines.mice import Mice
from gapless.stats.detection import detection_shifts
from gapless.stats.linear.factors import Factors, fit_factors


class FactorDraws(Mice):
    def _fitted(self, x: np.ndarray, rng: np.random.Generator) -> Factors:
        return fit_factors(self.layout.one_hot(x), rng)

    def fit(self, x: np.ndarray) -> None:
        super().fit(x)
        assert isinstance(self._model, Factors)
        self.state["shifts"] = detection_shifts(self.layout, self._model, x)

    def _resampled(self, number: int) -> Factors:
        """Among so many factors, a row that was sampled twice explains its own noise. So the whole table's is kept."""
        model = super()._resampled(number)
        assert isinstance(model, Factors)
        return replace(model, noise=self.state["noise"])

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        return np.asarray(super().draw(x, number, rng) + np.isnan(x) * self.state["shifts"])
