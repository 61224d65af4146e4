"""Mix the smoother, the networks and the model of single rows, column by column, by their errors on held-out cells."""

from dataclasses import dataclass

import numpy as np

from gapless.codecs.layout import Layout
from gapless.methods.tables.series.pieces import Piece

# Two networks correct the smoother and the interpolation. They err differently, so their mean does better than either.
SMOOTHER, CORRECTED, FROM_PLAIN, ROWS = range(4)
CAUTION = 4  # held-out runs' worth of belief in the weights that a column would have without any


@dataclass(frozen=True)
class Errors:
    """Sums of the products of the parts' errors, (kinds of row, columns, parts, parts), and their cells."""

    products: np.ndarray
    cells: np.ndarray
    runs: np.ndarray  # by column, of held cells; those of one run err together

    @classmethod
    def of(cls, layout: Layout, guesses: np.ndarray, piece: Piece, held: np.ndarray) -> "Errors":
        """`guesses` is (parts, rows, one-hot columns), made without the held cells."""
        errors = np.where(held[:, layout.owner], guesses - layout.one_hot(piece.x), 0).astype(np.float64)
        kinds = [kind_of_row(piece.without(held).x) == kind for kind in range(2)]
        products = [np.einsum("pnw,qnw->wpq", errors[:, rows], errors[:, rows]) for rows in kinds]
        cells, runs = np.array([held[rows].sum(0) for rows in kinds]), (np.diff(held * 1, axis=0, prepend=0) > 0).sum(0)
        return cls(np.add.reduceat(products, layout.starts, 1), cells, runs)

    def squares(self, weights: np.ndarray) -> np.ndarray:
        """Each column's sum of squared errors."""
        return np.einsum("kcp,kcpq,kcq->c", weights, self.products, weights)

    def alone(self, part: int) -> np.ndarray:
        return self.products[:, :, part, part].sum(0)

    def best(self, prior: np.ndarray) -> np.ndarray:
        """Weights, (kinds of row, columns, parts), for the parts that have some in the prior."""
        weights, parts = np.zeros(self.products.shape[:3]), np.flatnonzero(prior)
        for column in range(self.cells.shape[1]):
            products = self.products[:, column][:, parts][:, :, parts]
            usual = products.sum(0).diagonal().min() / max(self.runs[column], 1) + 1e-12
            pooled = _mix(products.sum(0) / usual, prior[parts] / prior.sum(), CAUTION)
            weights[:, column, parts] = [_mix(each / usual, pooled, 4 * CAUTION) for each in products]
        return weights


def kind_of_row(x: np.ndarray) -> np.ndarray:
    """1 where most of the row is missing, which leaves little but its neighbours to go by."""
    return (np.isnan(x).mean(1) > 0.5).astype(int)


def _mix(products: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    """w >= 0 with sum 1 that minimises w' products w + pull |w - prior|^2."""
    from scipy.optimize import nnls

    away = np.eye(len(prior)) - prior
    values, vectors = np.linalg.eigh(products + pull * away @ away.T)
    root = (vectors * np.sqrt(values.clip(0))).T
    weights = nnls(np.vstack([root, np.ones(len(prior))]), np.r_[np.zeros(len(prior)), 1])[0]
    return weights / weights.sum()
