"""Fill a row's gaps m from its observed cells o by the conditional mean of a multivariate Gaussian:

    x_m = mean_m + S_mo S_oo^-1 (x_o - mean_o)

This is the fixed point of chained linear regressions, and so the limit of the averaged MICE draws that Śmieja et al.,
"Can auto-encoders help with filling missing data?", take as a baseline. `stats.linear` fits the mean and S by EM.

A draw comes from the distribution to which those chains converge. With z a whole row drawn from the Gaussian,

    x_m = z_m + S_mo S_oo^-1 (x_o - z_o)

A table's labels are drawn first, one by one, with their indicators' conditional means as probabilities. Each of its
draws also has a mean and an S of its own, fitted to a bootstrap sample of the rows as in Amelia (Honaker and King,
2010).
"""

from dataclasses import asdict
from functools import cached_property

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from gapless.base.errors import InputError
from gapless.base.settings import Settings
from gapless.base.tiling import Tiling
from gapless.methods.base import Method, State
from gapless.schema.layout import Layout, too_wide
from gapless.stats.linear.factors import Factors
from gapless.stats.linear.gaussian import FILL_TOLERANCE, Gaussian, fit_linear, restore_linear, shared_linear

# These bound the work of EM. A table gets as many rounds as pass over this many cells, within the limits.
EM_CELLS, FEWEST_ROUNDS, MOST_ROUNDS = 2e7, 3, 30
IMAGE_ROUNDS = 2


class MiceSettings(Settings):
    """Of the full covariance; a very wide table's factor model has no settings."""

    #: Iterations of EM on incomplete data. By default 2 to 30, by the table's size.
    rounds: PositiveInt | None = None
    #: The weight of a prior of independent columns, in rows for each column. A factor model uses neither key.
    ridge: NonNegativeFloat = 0.5


class Mice(Method[MiceSettings]):
    schema = MiceSettings
    can_draw = True
    tiling = Tiling(side=16, most_values=4_096)  # the work grows with the cube of an image's size

    @classmethod
    def refusal(cls, layout: Layout, drawing: bool = False) -> str | None:
        return super().refusal(layout) or too_wide(layout)

    def fit(self, x: np.ndarray) -> None:
        self.state = asdict(self._fitted(x, self.run.rng("mice"))) | ({} if self.layout.image else {"donors": x})

    def _fitted(self, x: np.ndarray, rng: np.random.Generator) -> Gaussian | Factors:
        wide = self.layout.one_hot(x)
        default = IMAGE_ROUNDS if self.layout.image else int(np.clip(EM_CELLS / wide.size, FEWEST_ROUNDS, MOST_ROUNDS))
        rounds = self.settings.rounds or default
        return fit_linear(self.layout, wide, rounds, self.settings.ridge, rng, self.run.progress)

    @cached_property
    def _model(self) -> Gaussian | Factors:
        return restore_linear(self.state)

    def fill(self, x: np.ndarray) -> np.ndarray:
        if not (self.layout.image and isinstance(model := self._model, Gaussian)):
            return self.layout.collapse(self._model.fill(self.layout.one_hot(x)))
        filled = model.fill(x, FILL_TOLERANCE)
        held = np.isnan(x) & ((filled < 0) | (filled > 1))  # a pixel past black or white is held there
        filled[held] = filled[held].clip(0, 1)
        return model.fill(np.where(held, filled, x), FILL_TOLERANCE, filled)

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        model = self._model if self.layout.image else self._resampled(number)
        x = x.copy()
        for column in np.flatnonzero(self.layout.categorical & np.isnan(x).any(0)).tolist():
            rows = np.isnan(x[:, column])
            chances = model.fill(self.layout.one_hot(x[rows]))[:, self.layout.block(column)].clip(1e-9).cumsum(1)
            x[rows, column] = (chances < rng.random((len(chances), 1)) * chances[:, -1:]).sum(1)
        noise = model.sample(len(x), rng) - model.mean
        drawn = self.layout.collapse(model.fill(self.layout.one_hot(x) - noise) + noise)
        return np.where(np.isnan(x), drawn, x)

    def _resampled(self, number: int) -> Gaussian | Factors:
        if "donors" not in self.state:
            raise InputError("this imputer was saved before mice could draw; fit it again")
        rows, rng = self.state["donors"], self.run.rng("mice", str(number))
        return self._fitted(rows[rng.integers(len(rows), size=len(rows))], rng)

    def shared_state(self, private: np.ndarray) -> State:
        return self.state if self.layout.image else asdict(shared_linear(self._model, self.layout, private))


METHOD = Mice
