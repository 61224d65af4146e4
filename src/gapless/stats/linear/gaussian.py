"""A Gaussian over all columns, learnt from incomplete rows by EM.

Row j of the precision matrix P is column j's regression on the rest, with coefficients
-P[j] / P[j, j]. Chaining these over a row's gaps J converges to the solution of one linear
system, P[J, J] x[J] = -P[J, O] x[O].

Each EM iteration fills the rows so, and takes the covariance of the filled rows plus the gaps' conditional covariance,
P[J, J]⁻¹. Source: `emNorm` in R's package norm2, with its ridge prior, after Schafer (1997).
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from gapless.base.progress import progress
from gapless.schema.layout import Layout, observed_mean
from gapless.stats.linear.factors import Factors, fit_factors
from gapless.stats.linear.systems import inverse_diagonals, solve_rows, summed_inverses

WIDEST_FULL = 1_500  # one-hot columns; a wider table gets a factor model
ROUND_BUDGET = 2e9  # operations for the conditional covariances of one round; beyond it, rows are sampled
# An image's system is iterated until the RMS residual, in conditional standard deviations, is below these.
# A table's is not: its columns may follow each other so closely that a small residual hides a large error.
FILL_TOLERANCE, EM_TOLERANCE = 2e-4, 0.005
COMPLETE_ROWS = 10  # for each column; so many give a usable covariance
CONVERGED = 1e-3  # of the mean variance: EM stops when no covariance moves further


@dataclass(frozen=True)
class Gaussian:
    mean: np.ndarray
    covariance: np.ndarray

    @cached_property
    def precision(self) -> np.ndarray:
        return np.linalg.inv(self.covariance)

    def fill(self, x: np.ndarray, tolerance: float = 0, guess: np.ndarray | None = None) -> np.ndarray:
        """Conditional means, by whichever of a row's systems is smaller: that of its gaps, or of its other columns.

        An iteration starts from `guess`, which is x with some fill.
        """
        missing, dtype = np.isnan(x), np.float32 if tolerance else np.float64  # An iteration is far less exact.
        mean, precision = self.mean.astype(dtype, copy=False), self.precision.astype(dtype, copy=False)
        centred, sparse = np.where(missing, 0, x - mean), missing.mean(1, keepdims=True) > 0.5
        start = centred if guess is None else guess - mean
        shift = start - solve_rows(precision, missing & ~sparse, start @ precision, tolerance)
        if len(rows := np.flatnonzero(sparse)):
            shift[rows] = solve_rows(self.covariance, ~missing[rows], centred[rows]) @ self.covariance
        return np.where(missing, mean + shift, x)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return self.mean + rng.standard_normal((rows, len(self.mean))) @ self._root.T

    @cached_property
    def _root(self) -> np.ndarray:
        return np.linalg.cholesky(self.covariance)

    def gap_covariance(self, missing: np.ndarray) -> np.ndarray:
        """The mean over rows of the gaps' conditional covariance."""
        sparse = missing.mean(1) > 0.5
        total = summed_inverses(self.precision, missing[~sparse])
        if sparse.any():
            explained = self.covariance @ summed_inverses(self.covariance, ~missing[sparse]) @ self.covariance
            total += sparse.sum() * self.covariance - explained
        return total / len(missing)

    def variances(self, missing: np.ndarray) -> np.ndarray:
        """Each gap's variance given its row's observed cells: the diagonal of P[J, J]^-1."""
        return inverse_diagonals(self.precision, missing)


def fit_linear(
    layout: Layout, wide: np.ndarray, rounds: int, ridge: float, rng: np.random.Generator, show: bool = False
) -> Gaussian | Factors:
    if not layout.image and wide.shape[1] > WIDEST_FULL:
        return fit_factors(wide, rng)
    return fit_gaussian(wide, rounds, ridge, rng, show, EM_TOLERANCE if layout.image else 0)


def restore_linear(state: Mapping[str, np.ndarray]) -> Gaussian | Factors:
    """From a state that holds the model's fields."""
    if "loadings" in state:
        return Factors(**{each.name: state[each.name] for each in fields(Factors) if each.name in state})
    return Gaussian(state["mean"], state["covariance"])


def shared_linear(model: Gaussian | Factors, layout: Layout, private: np.ndarray) -> Gaussian | Factors:
    """The model with its private one-hot columns made constant.

    A label's rare levels are counted as its first. Left out, they would still show as what the others lack of 1.
    """
    firsts = layout.starts[layout.categorical & ~private[layout.starts]]

    def merged(values: np.ndarray, total: float = 0) -> np.ndarray:
        values = values.copy()
        values[private] = values[firsts] = 0
        values[firsts] = total - np.add.reduceat(values, layout.starts)[layout.owner[firsts]]
        return values

    if isinstance(model, Factors):
        return Factors(merged(model.mean, 1), merged(model.loadings), np.where(private, 1, model.noise), model.freedom)
    noise = private.astype(float)
    noise[firsts] = 0.01  # keeps the matrix invertible
    return Gaussian(merged(model.mean, 1), merged(merged(model.covariance).T) + np.diag(noise))


def fit_gaussian(
    x: np.ndarray, rounds: int, ridge: float, rng: np.random.Generator, show: bool = False, tolerance: float = 0
) -> Gaussian:
    """EM under a prior worth `ridge` rows per column, in which the columns are independent.

    Its variance for a column is the geometric mean of that column's and the usual one, since a pixel or
    level that seldom varies says much when it does.
    """
    rows, columns = x.shape
    missing = np.isnan(x)
    mean = observed_mean(x).astype(np.float64)
    covariance = _pairwise_covariance(np.where(missing, 0, x - mean), missing)
    # Where a column is missing beyond a cut-off, EM would take many iterations to undo the pairs' bias in its slope.
    # The complete rows have no such bias, so it starts from them if there are enough.
    if rounds and COMPLETE_ROWS * columns <= len(complete := x[~missing.any(1)]) < rows:
        mean = complete.mean(0, dtype=np.float64)
        start = (complete - mean).T @ (complete - mean) / len(complete)
    else:
        start = covariance
    usual = covariance.diagonal().mean() or 1
    prior = np.diag(max(ridge * columns / rows, 1e-9) * np.sqrt(usual * covariance.diagonal().clip(0.01 * usual)))
    model = Gaussian(mean, start + prior)
    system = np.minimum(missing.sum(1), (~missing).sum(1)).astype(float)
    affordable = max(100, int(ROUND_BUDGET / ((system**3).mean() + 100 * (system**2).mean() + 1)))
    for _ in progress(range(rounds if missing.any() else 0), "mice", show):
        filled = model.fill(x, tolerance)
        mean = filled.mean(0)
        filled -= mean
        unseen = model.gap_covariance(missing[rng.permutation(rows)[:affordable]])
        before, model = model, Gaussian(mean, filled.T @ filled / rows + unseen + prior)
        if np.abs(model.covariance - before.covariance).max() < CONVERGED * model.covariance.diagonal().mean():
            break
    return model


def _pairwise_covariance(centred: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """EM's start: each pair's covariance over the rows that have both, made positive definite."""
    products = centred.T @ centred
    if not missing.any():
        return products / len(centred)
    seen = (~missing).astype(np.float32)
    values, vectors = np.linalg.eigh(products / (seen.T @ seen).clip(1))
    return (vectors * np.maximum(values, max(0, -values[0]))) @ vectors.T
