"""Factor analysis: a Gaussian whose covariance is a few factors plus each column's own noise, for wide tables.

    x = mean + L z + noise,        z ~ N(0, I),  noise ~ N(0, diagonal Ψ)
    E[z | x_O] = (I + L_O' Ψ_O⁻¹ L_O)⁻¹ L_O' Ψ_O⁻¹ (x_O - mean_O)        for a row's observed columns O

A row's gaps then follow from one small system, however many columns there are. It is fitted by variational EM, in which
each factor's loadings have a prior variance of their own, so the factors that few rows cannot support die away
(Bishop, "Variational principal components", 1999).

With finite degrees of freedom f, the noise has Student's t distribution. A cell with the residual r then counts by
(f + 1) / (f + r² / Ψ), so that an outlier draws no factor to itself.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gapless.base.threads import slices
from gapless.schema.layout import observed_mean

MOST_FACTORS, ROWS_PER_FACTOR = 64, 5  # These bound the time.
ITERATIONS, POWER_ITERATIONS, REWEIGHTINGS = 6, 3, 2  # So do these.
PRIOR_NOISE = 0.5  # Each column's noise has a prior of one cell with this variance, so that no column can fix a factor.
BATCH_ROWS = 512  # each has a system of its own in memory


@dataclass(frozen=True)
class Factors:
    mean: np.ndarray
    loadings: np.ndarray  # (columns, factors)
    noise: np.ndarray  # Ψ
    freedom: np.ndarray = field(default_factory=lambda: np.array(np.inf))

    @cached_property
    def _products(self) -> np.ndarray:
        """(columns, factors * factors): what observing each column adds to the factors' precision."""
        return _outer(self.loadings / np.sqrt(self.noise)[:, None])

    def fill(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), self.common(x), x)

    def common(self, x: np.ndarray) -> np.ndarray:
        """mean + L E[z | x_O], at every cell."""
        fitted, count = np.empty(x.shape), self.loadings.shape[1]
        for part in slices(len(x), BATCH_ROWS):
            weights = seen = ~np.isnan(x[part])
            centred = np.where(seen, x[part] - self.mean, 0)
            for _ in range(1 + REWEIGHTINGS * bool(np.isfinite(self.freedom))):
                precision = (weights @ self._products).reshape(-1, count, count) + np.eye(count)
                pull = weights * centred / self.noise @ self.loadings
                fitted[part] = np.linalg.solve(precision, pull[:, :, None])[:, :, 0] @ self.loadings.T
                weights = seen * _weights((centred - fitted[part]) ** 2 / self.noise, self.freedom)
        return np.asarray(fitted + self.mean)

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        common = rng.standard_normal((rows, self.loadings.shape[1])) @ self.loadings.T
        return self.mean + common + rng.standard_normal(common.shape) * np.sqrt(self.noise)


def fit_factors(x: np.ndarray, rng: np.random.Generator, freedom: float = np.inf) -> Factors:
    """It starts from the principal axes, and then finds the loadings given the scores, and the scores given those."""
    seen, mean = ~np.isnan(x), observed_mean(x)
    centred, weights = np.where(seen, x - mean, 0).astype(np.float32), seen.astype(np.float32)
    usual = float(np.square(centred).sum() / max(1, seen.sum())) or 1.0
    scores = _principal_scores(centred, int(np.clip(len(x) // ROWS_PER_FACTOR, 1, min(MOST_FACTORS, x.shape[1]))), rng)
    score_covariances = np.zeros((len(x), scores.shape[1], scores.shape[1]))
    prior = np.square(centred.T @ scores / len(x)).mean(0) + 1e-9
    noise = np.full(x.shape[1], PRIOR_NOISE * usual)
    for _ in range(ITERATIONS):
        loadings, loading_covariances = _posteriors((weights / noise).T, centred.T, scores, score_covariances, prior)
        scores, score_covariances = _posteriors(weights / noise, centred, loadings, loading_covariances, 1.0)
        of_scores, of_loadings = (each.diagonal(0, 1, 2) for each in (score_covariances, loading_covariances))
        residuals = centred - scores @ loadings.T
        shift = (weights * residuals).sum(0) / (weights.sum(0) + 1)
        mean, centred = mean + shift, seen * (centred - shift).astype(np.float32)
        squares = (residuals - shift) ** 2 + of_scores @ (loadings**2 + of_loadings).T + scores**2 @ of_loadings.T
        noise = ((weights * squares).sum(0) + PRIOR_NOISE * usual) / (seen.sum(0) + 1)
        prior, weights = (loadings**2 + of_loadings).mean(0), seen * _weights(squares / noise, freedom)
    return Factors(mean.astype(np.float64), loadings, noise, np.array(freedom))


def _principal_scores(centred: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each has a variance of 1."""
    basis = rng.standard_normal((len(centred), count), np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    axes = centred.T @ basis
    return np.asarray(basis @ np.linalg.eigh(axes.T @ axes)[1] * len(centred) ** 0.5)


def _posteriors(
    precisions: np.ndarray, targets: np.ndarray, design: np.ndarray, covariances: np.ndarray, prior: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The means and covariances of a Bayesian regression for each row of the targets, on a design that is uncertain."""
    count, precisions = design.shape[1], precisions.astype(np.float32)
    products = (_outer(design) + covariances.reshape(len(design), -1)).astype(np.float32)
    inverses = np.linalg.inv((precisions @ products).reshape(-1, count, count) + np.eye(count) / prior)
    return (inverses @ (precisions * targets @ design)[:, :, None])[:, :, 0], inverses


def _outer(vectors: np.ndarray) -> np.ndarray:
    return (vectors[:, :, None] * vectors[:, None]).reshape(len(vectors), -1)


def _weights(squares: np.ndarray, freedom: np.ndarray | float) -> np.ndarray:
    return np.asarray((1 + 1 / freedom) / (1 + squares / freedom))
