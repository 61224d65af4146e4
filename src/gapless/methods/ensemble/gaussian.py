"""The ensemble's linear learner: each gap's conditional mean under one Gaussian of all columns.

    E[x_J | x_O] = m_J + C_JO C_OO⁻¹ (x_O - m_O)        for a row's gaps J and its observed columns O

`stats.linear.gaussian` fits it by EM and gives the source. The other learners start from its fills, and the file that
can be shared holds nothing else, so it is fitted even where the user gives it no weight.
"""

from dataclasses import asdict

import numpy as np

from gapless.methods.base import State
from gapless.methods.ensemble.learner import Donors, Learner, Needs, Query, Training
from gapless.schema.layout import Layout
from gapless.stats.linear.factors import Factors, fit_factors
from gapless.stats.linear.gaussian import WIDEST_FULL, Gaussian, fit_linear, restore_linear

FREEDOM = 4  # of a factor model's noise; tuned on validation cells of a proteome
RIDGE = 0.5  # rows of prior for each column, as for the method `mice`
MOST_ROWS = 10_000  # they fix a covariance to about 1%
EM_CELLS, MOST_ITERATIONS = 2e6, 15  # these bound the time: the cells that EM may visit in all, and its iterations
SEARCH_ROWS = 1_000  # on which the ridges are compared
RIDGE_STEP, LEAST_RIDGE = 30, 1e-5  # so the search takes four more fits at most
WORTH_A_STEP = 0.9  # of the squared error; a smaller gain is within the noise of the validation cells


class GaussianLearner(Learner):
    name = "gaussian"
    needs = Needs.GAUSSIAN

    def __init__(self, layout: Layout, state: State, donors: Donors | None) -> None:
        super().__init__(layout, state, donors)
        self.model = restore_linear(state)

    @classmethod
    def fit(cls, training: Training) -> State:
        assert training.gaussian
        return asdict(training.gaussian)

    def predict(self, query: Query) -> np.ndarray:
        return self.model.fill(self.layout.one_hot(query.x)).astype(np.float32)


def fit_gaussian(layout: Layout, x: np.ndarray, ridge: float | None, rng: np.random.Generator) -> Gaussian | Factors:
    """Without a ridge, it is a factor model."""
    one_hot = layout.one_hot(x[:MOST_ROWS])
    if ridge is None or one_hot.shape[1] > WIDEST_FULL:
        return fit_factors(one_hot, rng, FREEDOM)
    iterations = int(np.clip(EM_CELLS / one_hot.size, 1, MOST_ITERATIONS))
    return fit_linear(layout, one_hot, iterations, ridge, rng)


def search_ridge(
    layout: Layout, x: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> tuple[Gaussian | Factors, float | None]:
    """The best Gaussian and its ridge. `truth` is one-hot, and NaN but for the validation cells.

    The ridge acts as noise of variance ridge * columns / rows in every column. Where columns follow each other more
    closely than that, as a spectrum's or a population's years do, it is lowered for as long as the error falls.
    A table with more numbers than rows also tries a factor model.
    """
    rows = min(len(x), SEARCH_ROWS)
    scored = ~np.isnan(truth[:rows]) & ~layout.categorical[layout.owner]
    columns = scored.any(0)

    def error(model: Gaussian | Factors) -> float:
        squares = np.where(scored, model.fill(layout.one_hot(x[:rows])) - truth[:rows], 0) ** 2
        return float(np.median(squares.sum(0)[columns] / scored.sum(0)[columns]))

    best, ridge = fit_gaussian(layout, x, RIDGE, rng), RIDGE
    least = error(best) if columns.any() and isinstance(best, Gaussian) else np.inf
    while least < ridge * len(layout.owner) / len(x) < 1 and ridge > LEAST_RIDGE:
        candidate = fit_gaussian(layout, x, ridge / RIDGE_STEP, rng)
        if (lower := error(candidate)) >= WORTH_A_STEP * least:
            break
        best, ridge, least = candidate, ridge / RIDGE_STEP, lower
    if np.isfinite(least) and (~layout.categorical).sum() > len(x):
        factors = fit_gaussian(layout, x, None, rng)
        if error(factors) < least:
            return factors, None
    return best, ridge
