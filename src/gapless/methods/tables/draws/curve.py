"""A regression with squares and interactions for the one column, if any, that plainly follows one.

A mixture traces a curve in straight pieces, which flattens the slopes that an analysis then finds.
The regression replaces the mixture's conditional for that column, and the row's other gaps are
resampled to agree with it, as in Bartlett et al.'s (2015) substantive-model-compatible imputation.
"""

from dataclasses import dataclass

import numpy as np

from gapless.base.threads import slices
from gapless.codecs.layout import Layout
from gapless.methods.tables.draws.components import Components, choose

MOST_NUMBERS = 16
PROPOSALS = 12
SLACK = 0.2  # nats a row by which the mixture, with its many more parameters, may seem better


@dataclass(frozen=True)
class Curve:
    layout: Layout
    column: int
    coefficients: np.ndarray
    spread: float

    @classmethod
    def draw(cls, layout: Layout, x: np.ndarray, filled: np.ndarray, column: int, rng: np.random.Generator) -> "Curve":
        """From the posterior of a linear regression on the rows that have the column."""
        rows = filled[~np.isnan(x[:, column])]
        best, gram, squares = _regress(_terms(layout, rows, column), rows[:, column])
        spread = np.sqrt(squares / rng.chisquare(len(rows) - len(best)))
        return cls(
            layout,
            column,
            best + spread * np.linalg.solve(np.linalg.cholesky(gram).T, rng.standard_normal(len(best))),
            spread,
        )

    def log_density(self, filled: np.ndarray) -> np.ndarray:
        residuals = filled[:, self.column] - _terms(self.layout, filled, self.column) @ self.coefficients
        return -0.5 * (residuals / self.spread) ** 2 - np.log(self.spread)

    def complete(
        self, x: np.ndarray, components: Components, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        filled, member = components.complete(x, rng)
        absent = np.isnan(x[:, self.column])
        noise = self.spread * rng.standard_normal(absent.sum())
        filled[absent, self.column] = _terms(self.layout, filled[absent], self.column) @ self.coefficients + noise
        informed = np.flatnonzero(np.isnan(x).any(1) & ~absent)
        for part in slices(len(informed), 512):
            rows = informed[part]
            proposals, members = components.complete(x[rows].repeat(PROPOSALS, 0), rng)
            gain = self.log_density(proposals) - components.log_conditional(proposals, self.column)
            taken = PROPOSALS * np.arange(len(rows)) + choose(gain.reshape(-1, PROPOSALS), rng)
            filled[rows], member[rows] = proposals[taken], members[taken]
        return filled, member


def curved_column(
    layout: Layout, x: np.ndarray, filled: np.ndarray, components: Components, rng: np.random.Generator
) -> int | None:
    """The column whose products help most, of those where they pass BIC and the mixture is no better."""
    if len(components.numbers) > MOST_NUMBERS:
        return None
    gains: dict[int | None, float] = {None: 0}
    for column in components.numbers.tolist():
        rows = filled[~np.isnan(x[:, column])]
        terms = _terms(layout, rows, column)
        linear = len(layout.owner)
        if len(rows) < 10 * terms.shape[1] or terms.shape[1] == linear:
            continue
        straight, curved = (_regress(used, rows[:, column])[2] for used in (terms[:, :linear], terms))
        gain = np.log(straight / curved) - (terms.shape[1] - linear) * np.log(len(rows)) / len(rows)
        curve = Curve.draw(layout, x, filled, column, rng)
        if np.mean(components.log_conditional(rows, column) - curve.log_density(rows)) < SLACK:
            gains[column] = gain
    return max(gains, key=gains.__getitem__)


def _terms(layout: Layout, filled: np.ndarray, column: int) -> np.ndarray:
    """The other columns, with a constant in this one's place, and then the other numbers' products."""
    wide = layout.one_hot(filled).copy()
    wide[:, layout.starts[column]] = 1
    others = filled[:, ~layout.categorical & (np.arange(filled.shape[1]) != column)]
    first, second = np.triu_indices(others.shape[1])
    return np.hstack([wide, others[:, first] * others[:, second]])


def _regress(terms: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    gram = terms.T @ terms + 0.1 * np.eye(terms.shape[1])
    best = np.linalg.solve(gram, terms.T @ target)
    return best, gram, float(((target - terms @ best) ** 2).sum()) + 1e-6
