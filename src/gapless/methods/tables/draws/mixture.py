"""Draws for tables: a Bayesian mixture, sampled by Gibbs with the gaps as unknowns.

Each completed copy uses another state of the chain, so copies differ by the model's uncertainty too.
"""

import threading

import numpy as np

from gapless.codecs.layout import Layout, observed_mean
from gapless.methods.tables.draws.components import Components, choose, log_student, row_weights
from gapless.methods.tables.draws.curve import Curve, curved_column

MOST_NUMBERS = 300
MOST_COMPONENTS = 40
SWEEP_BUDGET = 6e7  # array operations in one sweep of the chain
BURN_IN, THINNING = 40, 5
TAILS = (4.0, 8.0, 16.0, 50.0, 1000.0)  # the t's degrees of freedom that the chain may choose
# Floors under the variances keep a component from collapsing onto a repeated value, such as a column's many zeros.
FLOOR, TIED_FLOOR, TIED_SHARE = 1e-4, 1e-3, 0.3


class Mixture:
    """The chain runs only as far as the draws that are asked for."""

    def __init__(self, layout: Layout, x: np.ndarray, rng: np.random.Generator) -> None:
        self.layout, self.rng = layout, rng
        self.numbers = np.flatnonzero(~layout.categorical)
        width = len(self.numbers)
        work = len(x) * (10 + 2 * x.shape[1] + (np.isnan(x[:, self.numbers]).sum(1) ** 3.0).mean())
        self.count = int(np.clip(min(len(x) ** 0.5 / 2, SWEEP_BUDGET / work), 1, MOST_COMPONENTS))
        seen = (column[~np.isnan(column)] for column in x.T[self.numbers])
        tied = [np.unique(each, return_counts=True)[1].max(initial=0) > TIED_SHARE * len(each) for each in seen]
        self.floor = np.diag(np.where(tied, TIED_FLOOR, FLOOR))
        self.x = x.astype(np.float64)
        self.filled = np.where(np.isnan(x), np.where(layout.categorical, 0, observed_mean(x)), self.x)
        points = np.nan_to_num(layout.one_hot(self.filled))
        centres = points[rng.choice(len(x), self.count, replace=False)]
        self.member = ((centres**2).sum(1) - 2 * points @ centres.T).argmin(1)
        self.precisions = np.tile(np.eye(width), (self.count, 1, 1))
        self.means = self.filled[:, self.numbers].mean(0) + np.zeros((self.count, 1))
        self.scales = np.ones(self.count)
        self.curved: int | None = None
        self.kept: list[tuple[Components, Curve | None]] = []

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        with _CHAINS:
            if not self.kept:
                components, _ = self._sweep(BURN_IN)
                self.curved = curved_column(self.layout, self.x, self.filled, components, self.rng)
                self.kept.append(self._sweep(BURN_IN // 2))
            while len(self.kept) <= number:
                self.kept.append(self._sweep(THINNING))
        return _complete(x.astype(np.float64), *self.kept[number], rng)[0]

    def _sweep(self, times: int) -> tuple[Components, Curve | None]:
        for _ in range(times):
            components = self._draw_components()
            curve = None if self.curved is None else Curve.draw(self.layout, self.x, self.filled, self.curved, self.rng)
            self.filled, self.member = _complete(self.x, components, curve, self.rng)
        return components, curve

    def _draw_components(self) -> Components:
        """The parameters given the completed rows."""
        rng, count = self.rng, self.count
        sizes = np.bincount(self.member, minlength=count)
        values = self.filled[:, self.numbers]
        width = values.shape[1]
        members = np.split(np.argsort(self.member, kind="stable"), sizes.cumsum()[:-1])
        tails, weights = self._draw_tails(values, members)
        centred = values - values.mean(0)
        between = np.linalg.inv((centred.T @ centred + np.eye(width)) / len(values))
        certainty = between + np.bincount(self.member, weights, count)[:, None, None] * self.precisions
        totals = np.stack([weights[rows] @ values[rows] for rows in members])[:, :, None]
        noise = np.linalg.cholesky(certainty) @ rng.standard_normal((count, width, 1))
        pulls = self.precisions @ totals + (between @ values.mean(0))[:, None] + noise
        self.means = np.linalg.solve(certainty, pulls)[:, :, 0]
        residuals = (values - self.means[self.member]) * np.sqrt(weights)[:, None]
        self._draw_precisions(np.stack([residuals[rows].T @ residuals[rows] for rows in members]), sizes, between)
        chances = {}
        for column in np.flatnonzero(self.layout.categorical).tolist():
            levels = self.layout.levels[column]
            cells = self.member * levels + self.filled[:, column].astype(int)
            counts = np.bincount(cells, minlength=count * levels).reshape(count, levels)
            chances[column] = _dirichlet(counts + (counts.sum(0) + 1) / (len(cells) + levels), rng)
        shares = np.log(_dirichlet(sizes + 0.5, rng))
        return Components(self.numbers, shares, self.means, self.precisions, chances, tails)

    def _draw_precisions(self, scatter: np.ndarray, sizes: np.ndarray, between: np.ndarray) -> None:
        """The components' covariances share a learnt shape, each at a scale of its own under a Gamma(2, 2) prior,
        so that noisy rows do not blur the draws for tidy ones."""
        rng, width = self.rng, len(between)
        prior_rows = 2 * width + 2
        pooled = between + np.tensordot(self.scales, self.precisions, 1)
        shared = _wishart(np.array([self.count * prior_rows + width]), pooled[None], rng)
        floor = self.floor * (prior_rows + sizes)[:, None, None]
        self.precisions = _wishart(prior_rows + sizes, self.scales[:, None, None] * shared + scatter + floor, rng)
        self.scales = rng.gamma(2 + prior_rows * width / 2, 1 / (2 + (shared * self.precisions).sum((1, 2)) / 2))

    def _draw_tails(self, values: np.ndarray, members: list[np.ndarray]) -> tuple[float, np.ndarray]:
        """The t's degrees of freedom, and each row's weight."""
        residuals, squares = values - self.means[self.member], np.empty(len(values))
        for rows, precision in zip(members, self.precisions, strict=True):
            squares[rows] = (residuals[rows] @ precision * residuals[rows]).sum(1)
        fits = [log_student(squares, values.shape[1], tails).sum() for tails in TAILS]
        tails = TAILS[choose(np.array([fits]), self.rng)[0]]
        return tails, row_weights(squares, values.shape[1], tails, self.rng)


_CHAINS = threading.Lock()


def _complete(
    x: np.ndarray, components: Components, curve: Curve | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    return curve.complete(x, components, rng) if curve else components.complete(x, rng)


def _dirichlet(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gammas = rng.gamma(counts) + 1e-30
    return gammas / gammas.sum(-1, keepdims=True)


def _wishart(freedom: np.ndarray, inverse_scale: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A stack of draws by Bartlett's decomposition; SciPy's sampler takes one matrix at a time."""
    width = inverse_scale.shape[1]
    lower = np.tril(rng.standard_normal(inverse_scale.shape), -1)
    lower[:, np.arange(width), np.arange(width)] = np.sqrt(rng.chisquare(freedom[:, None] - np.arange(width)))
    root = np.linalg.solve(np.linalg.cholesky(inverse_scale).mT, lower)
    return root @ root.mT
