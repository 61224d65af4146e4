"""A mixture for mixed rows: within a component, numbers are jointly Student's t and labels independent."""

import math
from dataclasses import dataclass

import numpy as np

from gapless.base.threads import slices


@dataclass(frozen=True)
class Components:
    numbers: np.ndarray  # the numeric columns
    log_weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, numbers)
    precisions: np.ndarray  # (K, numbers, numbers)
    chances: dict[int, np.ndarray]  # per categorical column, (K, levels)
    freedom: float  # of the t; few degrees let rows differ in how noisy they are

    def _log_odds(self, x: np.ndarray) -> np.ndarray:
        """(rows, K): of each component, from its weight, its normaliser and the row's observed labels."""
        scores = np.tile(self.log_weights + 0.5 * np.linalg.slogdet(self.precisions)[1], (len(x), 1))
        for column, chances in self.chances.items():
            table = np.vstack([np.log(chances.T), np.zeros(len(chances))])
            scores += table[np.nan_to_num(x[:, column], nan=-1).astype(int)]
        return scores

    def log_conditional(self, filled: np.ndarray, column: int) -> np.ndarray:
        """The log-density of one numeric column given the rest of each completed row, plus log(2 pi) / 2."""
        j = np.searchsorted(self.numbers, column)
        centred = filled[:, self.numbers] - self.means[:, None]  # (K, rows, numbers)
        pull = centred @ self.precisions
        odds, squares = self._log_odds(filled).T, np.einsum("kri,kri->kr", pull, centred)
        own, width = self.precisions[:, j, j, None], len(self.numbers)
        joint = odds + log_student(squares, width, self.freedom)
        without = odds + log_student(squares - pull[:, :, j] ** 2 / own, width - 1, self.freedom) - 0.5 * np.log(own)
        top = without.max(0)
        return np.log(np.exp(joint - top).sum(0) + 1e-300) - np.log(np.exp(without - top).sum(0))

    def complete(self, x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw each row's component given its observed cells, and then its gaps."""
        scores, numbers = self._log_odds(x), self.numbers
        filled, member = x.copy(), np.empty(len(x), int)
        missing = np.isnan(x[:, numbers])
        sizes = missing.sum(1)
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            for part in slices(len(alike), 2**18 // (len(self.means) * (1 + size**2 + len(numbers)))):
                rows = alike[part]
                gaps = np.nonzero(missing[rows])[1].reshape(len(rows), size).T
                known = np.where(missing[rows], 0, x[rows[:, None], numbers])
                member[rows], filled[rows, numbers[gaps]] = self._draw_numbers(known, gaps, scores[rows], rng)
        for column, chances in self.chances.items():
            rows = np.flatnonzero(np.isnan(x[:, column]))
            ladder = (chances.cumsum(1) + np.arange(len(chances))[:, None]).ravel()  # all components' CDFs, end to end
            level = np.searchsorted(ladder, member[rows] + rng.random(len(rows))) - member[rows] * chances.shape[1]
            filled[rows, column] = level.clip(0, chances.shape[1] - 1)
        return filled, member

    def _draw_numbers(
        self, known: np.ndarray, gaps: np.ndarray, scores: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Integrate the gaps (m, rows) out by elimination, for all rows and components at once."""
        count, width = self.means.shape
        rows = np.arange(len(known))
        linear = np.einsum("kij,kj->ki", self.precisions, self.means)
        pull = (known @ self.precisions.transpose(1, 2, 0).reshape(width, width * count)).reshape(
            len(known), width, count
        )
        squares = np.einsum("rik,ri->rk", pull, known) - 2 * known @ linear.T + (linear * self.means).sum(1)
        a = self.precisions.transpose(1, 2, 0)[gaps[:, None], gaps]  # (m, m, rows, K)
        b = linear.T[gaps] - pull[rows, gaps]  # (m, rows, K)
        for i in range(len(gaps)):
            factor = a[i + 1 :, i] / a[i, i]
            a[i + 1 :, i + 1 :] -= factor[:, None] * a[i, i + 1 :]
            b[i + 1 :] -= factor * b[i]
            squares -= b[i] ** 2 / a[i, i]
            scores -= 0.5 * np.log(a[i, i])
        seen = width - len(gaps)
        member = choose(scores + log_student(squares, seen, self.freedom), rng)
        a, b = a[:, :, rows, member], b[:, rows, member]
        values = rng.standard_normal(b.shape) / np.sqrt(row_weights(squares[rows, member], seen, self.freedom, rng))
        for i in reversed(range(len(gaps))):
            values[i] = (b[i] - (a[i, i + 1 :] * values[i + 1 :]).sum(0)) / a[i, i] + values[i] / np.sqrt(a[i, i])
        return member, values


def log_student(squares: np.ndarray, width: int, freedom: float) -> np.ndarray:
    """A standard t's log-density at such squared distances, plus `width` * log(2 pi) / 2."""
    half = (freedom + width) / 2
    constant = math.lgamma(half) - math.lgamma(freedom / 2) - width / 2 * math.log(freedom / 2)
    return constant - half * np.log1p(squares.clip(0) / freedom)


def row_weights(squares: np.ndarray, width: int, freedom: float, rng: np.random.Generator) -> np.ndarray:
    """A t is a Gaussian whose precision each row multiplies by a weight; these are draws of it."""
    return rng.chisquare(freedom + width, len(squares)) / (freedom + squares.clip(0))


def choose(log_odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One random place in each row."""
    ladder = np.exp(log_odds - log_odds.max(1, keepdims=True)).cumsum(1)
    return (ladder < ladder[:, -1:] * rng.random((len(ladder), 1))).sum(1)
