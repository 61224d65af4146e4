"""The errors of `auto`'s three predictors on held-out cells, and the stacking weights and the gains that follow.

The weights are those of stats/stacking.py, in three levels. Those of all columns together are shrunk towards a prior,
and a column's towards those. It then gets one set for rows that are mostly missing and one for the others, each shrunk
towards the column's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapless.base.run import Loss
from gapless.methods.temporal.holdout import run_starts, run_totals
from gapless.methods.temporal.pieces import Piece
from gapless.schema.layout import Layout
from gapless.stats.gains import Gain, paired_gain
from gapless.stats.stacking import REWEIGHTINGS, stacking_weights, towards_absolute

PREDICTORS = ("process", "network", "rows")  # as the settings name them
SMOOTHER, NETWORK, ROWS = range(len(PREDICTORS))
ROWS_ONLY = np.eye(len(PREDICTORS))[ROWS]
# These are heuristic. At each of the three levels, the weights of the one above count as so many held-out runs.
PRIOR_WEIGHTS = np.array([0.3, 0.5, 0.2])
PRIOR_RUNS, COLUMN_RUNS, POOLING_RUNS = 4, 8, 16
EXACT_LOSS = 1e-5  # Nothing is gained over a baseline whose loss in a run is this small, since it is all but exact.


@dataclass(frozen=True)
class ValidationErrors:
    """Weights are shaped (2 kinds of row, columns, predictors)."""

    layout: Layout
    predictions: np.ndarray  # (predictors, rows, one-hot columns), made without the held cells
    piece: Piece
    held: np.ndarray
    loss: Loss

    @cached_property
    def _kinds(self) -> np.ndarray:
        return mostly_missing(self.piece.without(self.held).x)

    def weights(self, used: np.ndarray) -> np.ndarray:
        """For the predictors that this marks; the others get none."""
        errors = self._errors(self.predictions[used]).astype(np.float64)
        weights = self._least_squares(errors, used)
        for _ in range(REWEIGHTINGS if self.loss == "absolute" else 0):
            stacked = np.einsum("pnw,nwp->nw", errors, weights[self._kinds][:, self.layout.owner][:, :, used])
            factors = towards_absolute(stacked, self.held[:, self.layout.owner])
            weights = self._least_squares(
                errors * np.where(self.layout.categorical[self.layout.owner], 1, factors), used
            )
        return weights

    def _least_squares(self, errors: np.ndarray, used: np.ndarray) -> np.ndarray:
        by_kind = [errors[:, self._kinds == kind] for kind in (0, 1)]
        products = np.add.reduceat([np.einsum("pnw,qnw->wpq", each, each) for each in by_kind], self.layout.starts, 1)
        runs, whole = run_starts(self.held, self.piece.line).sum(0), products.sum(0)
        run_loss = whole.diagonal(0, 1, 2).min(1) / runs.clip(1) + 1e-12  # of the best predictor
        # A column in which some predictor is far off must not decide for the others, so each counts by its mean loss.
        scaled = whole * (runs / (whole.diagonal(0, 1, 2).mean(1) + 1e-12))[:, None, None]
        prior = stacking_weights(scaled.sum(0), PRIOR_WEIGHTS[used] / PRIOR_WEIGHTS[used].sum(), PRIOR_RUNS)
        weights = np.zeros((2, len(self.layout.levels), len(PREDICTORS)))
        for column, unit in enumerate(run_loss):
            pooled = stacking_weights(whole[column] / unit, prior, COLUMN_RUNS)
            for kind in (0, 1):
                weights[kind, column, used] = stacking_weights(products[kind, column] / unit, pooled, POOLING_RUNS)
        return weights

    def gain(self, weights: np.ndarray, baseline: np.ndarray) -> Gain:
        """By column. The loss is the user's, or the number of wrong levels."""
        losses = np.stack([self._losses(baseline), self._losses(weights)])
        totals = run_totals(losses, self.held, self.piece.line)
        return paired_gain(totals[0], totals[1], EXACT_LOSS)

    def _errors(self, predictions: np.ndarray) -> np.ndarray:
        return np.where(self.held[:, self.layout.owner], predictions - self.layout.one_hot(self.piece.x), 0)

    def _losses(self, weights: np.ndarray) -> np.ndarray:
        """At the held cells. One set of weights may stand for all."""
        by_row = np.broadcast_to(weights, (2, len(self.layout.levels), len(PREDICTORS)))[self._kinds]
        fills = self.layout.collapse(np.einsum("pnw,nwp->nw", self.predictions, by_row[:, self.layout.owner]))
        errors = np.abs(fills - self.piece.x) ** (1 if self.loss == "absolute" else 2)
        return np.where(self.layout.categorical, fills != self.piece.x, errors)[self.held]


def mostly_missing(x: np.ndarray) -> np.ndarray:
    """1 for the rows that lack most of their cells, which leaves little but their neighbours to go by; else 0."""
    return (np.isnan(x).mean(1) > 0.5).astype(int)
