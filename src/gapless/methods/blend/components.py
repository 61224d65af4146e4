"""A mixture for mixed rows: within a component, numbers are jointly Gaussian and labels independent."""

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
        joint = self._log_odds(filled).T - 0.5 * np.einsum("kri,kri->kr", pull, centred)
        own = self.precisions[:, j, j, None]
        without = joint + 0.5 * (pull[:, :, j] ** 2 / own - np.log(own))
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
        scores += known @ linear.T - 0.5 * np.einsum("rik,ri->rk", pull, known)
        scores -= 0.5 * (linear * self.means).sum(1)
        a = self.precisions.transpose(1, 2, 0)[gaps[:, None], gaps]  # (m, m, rows, K)
        b = linear.T[gaps] - pull[rows, gaps]  # (m, rows, K)
        for i in range(len(gaps)):
            factor = a[i + 1 :, i] / a[i, i]
            a[i + 1 :, i + 1 :] -= factor[:, None] * a[i, i + 1 :]
            b[i + 1 :] -= factor * b[i]
            scores += 0.5 * (b[i] ** 2 / a[i, i] - np.log(a[i, i]))
        member = choose(scores, rng)
        a, b = a[:, :, rows, member], b[:, rows, member]
        values = rng.standard_normal(b.shape)
        for i in reversed(range(len(gaps))):
            values[i] = (b[i] - (a[i, i + 1 :] * values[i + 1 :]).sum(0)) / a[i, i] + values[i] / np.sqrt(a[i, i])
        return member, values


def choose(log_odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One random place in each row."""
    ladder = np.exp(log_odds - log_odds.max(1, keepdims=True)).cumsum(1)
    return (ladder < ladder[:, -1:] * rng.random((len(ladder), 1))).sum(1)
