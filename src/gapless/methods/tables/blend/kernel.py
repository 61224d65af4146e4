"""Kernel ridge regression of each column on the others, for small tables, where it finds curves that trees step over.

guess[j] = k(x, V) (k(V, V) + ridge[j] I)^-1 V[:, j], over the completed donors V that have column j. With d the mean
squared difference over the other one-hot columns, k = exp(-d) + ROUGH exp(-sqrt(d / 2)).
"""

import numpy as np

from gapless.base.threads import slices, thread_map
from gapless.codecs.layout import Layout

MOST_ROWS = 1_500  # the work grows with their cube
LARGEST = 4  # standard deviations
ROUGH = 0.3  # the weight of the Laplace kernel, which follows sharp changes
RIDGES = (0.03, 3.0)  # the ends of a column's ridge, which is its noise over its signal as the Gaussian has them


def fit(layout: Layout, x: np.ndarray, completed: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(donors, one-hot columns): the weights, 0 where a donor lacks the column. `noise` is each column's share."""
    wide = layout.one_hot(completed)
    weights, distances = np.zeros_like(wide), _Distances(layout, wide, wide)

    def solve(column: int) -> None:
        seen, block = np.flatnonzero(~np.isnan(x[:, column])), layout.block(column)
        ridge = np.clip(noise[column] / max(1 - noise[column], 0.01), *RIDGES)
        gram = distances.kernel(column, seen, seen) + np.float32(ridge) * np.eye(len(seen), dtype=np.float32)
        weights[seen, block] = np.linalg.solve(gram, wide[seen, block])

    list(thread_map(solve, range(x.shape[1])))
    return weights


def predict(
    weights: np.ndarray, donors: np.ndarray, layout: Layout, completed: np.ndarray, missing: np.ndarray
) -> np.ndarray:
    """One-hot predictions at the missing cells."""
    wide, known = layout.one_hot(completed), layout.one_hot(donors)
    guesses, everyone = np.zeros_like(wide), np.arange(len(donors))
    for part in slices(len(wide), MOST_ROWS):
        distances = _Distances(layout, wide[part], known)
        for column in np.flatnonzero(missing[part].any(0)).tolist():
            rows, block = np.flatnonzero(missing[part, column]), layout.block(column)
            guesses[part][rows, block] = distances.kernel(column, rows, everyone) @ weights[:, block]
    return guesses


class _Distances:
    def __init__(self, layout: Layout, rows: np.ndarray, donors: np.ndarray) -> None:
        self.layout = layout
        self.rows, self.donors = (each.clip(-LARGEST, LARGEST) for each in (rows, donors))
        self.whole = _squared(self.rows, self.donors)

    def kernel(self, column: int, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        block = self.layout.block(column)
        others = self.whole[rows].take(donors, 1) - _squared(self.rows[rows, block], self.donors[donors, block])
        d = others.clip(0) / max(1, len(self.layout.levels) - 1)
        return np.exp(-d) + ROUGH * np.exp(-np.sqrt(d / 2 + 1e-4))  # the floor drowns float32's rounding near 0


def _squared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.shape[1] == 1:
        return np.square(a - b.T)
    return np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T
