"""The linear fills: the Gaussian process's conditional mean P(y), corrected by what the process does not model.

    fill = P(y) + a (I(y) - P(y)) + sum_c b_c (S_c - P(S_c))

I interpolates each column alone, which is robust where the fitted kernels are wrong, as in a very short series.
S_c is the seasonal average of period c: the mean of the same phase in nearby cycles. P(S_c) fills it at the data's
gaps, so the difference is what the process would have missed there. Each column's a and b_c are the weights of
stats/stacking.py, among P(y) and P(y) with each correction, on hidden cells.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapless.methods.auto_settings import AutoSettings, Component
from gapless.methods.temporal.blocks import BlockedProcess
from gapless.methods.temporal.pieces import Piece
from gapless.methods.temporal.process import Prior
from gapless.methods.temporal.timeline import Timeline
from gapless.stats.stacking import stacking_weights

# The seasonal average takes so many cycles on each side, and each further one counts this share of the last. They were
# heuristic.
NEARBY_CYCLES, CYCLE_DECAY = 6, 0.75
PRIOR_CELLS = 5  # Heuristic. The prior, which is the process alone, counts as much as this many hidden cells.
LEAST_WEIGHT = 0.05  # A correction with no larger weight in any column is dropped, which saves a solve.


@dataclass(frozen=True)
class Smoother:
    process: BlockedProcess
    weights: np.ndarray  # (corrections, one-hot columns), in the order of `correction_names`

    @classmethod
    def fit(
        cls,
        process: BlockedProcess,
        piece: Piece,
        masks: Sequence[np.ndarray],
        refit: Callable[[Piece], BlockedProcess] | None,
        settings: AutoSettings,
    ) -> Self:
        """The weights that do best when each mask is hidden in turn. `refit` fits the process anew without each."""
        layout, priors = process.layout, process.priors(piece.line)
        chosen = np.array([settings.has_component(name) for name in correction_names(process)])
        truth, candidates = layout.one_hot(piece.x), 1 + len(chosen)
        products, cells = np.zeros((truth.shape[1], candidates, candidates)), np.zeros(truth.shape[1])
        for mask in masks:
            rest, held = piece.without(mask), mask[:, layout.owner]
            tried = refit(rest) if refit else process
            mean, corrections = _corrections(tried, rest, tried.priors(piece.line) if refit else priors, chosen)
            errors = np.tile(np.where(held, mean - truth, 0), (candidates, 1, 1))  # (candidates, rows, columns)
            for number, correction in corrections:
                errors[1 + number] += np.where(held, correction, 0)
            products += errors.transpose(2, 0, 1) @ errors.transpose(2, 1, 0)
            cells += held.sum(0)
        weights = np.column_stack([_correction_weights(*column) for column in zip(products, cells, strict=True)])
        return cls(process, weights * (weights.max(1, keepdims=True) >= LEAST_WEIGHT))

    @property
    def used(self) -> np.ndarray:
        """The corrections that have a weight in some column."""
        return self.weights.max(1) > 0

    def fill(self, piece: Piece, priors: Sequence[Prior] | None = None) -> np.ndarray:
        """One-hot rows."""
        priors = priors or self.process.priors(piece.line)
        mean, corrections = _corrections(self.process, piece, priors, self.used)
        return (mean + sum(self.weights[number] * correction for number, correction in corrections)).astype(np.float32)


def correction_names(process: BlockedProcess) -> list[Component]:
    """The component to which each correction belongs. There is a seasonal average for each period."""
    seasonal: list[Component] = ["cycles"] * len(process.calendar.periods)
    return ["interpolation", *seasonal]


def _correction_weights(products: np.ndarray, cells: float) -> np.ndarray:
    """For one column. A correction that changed no hidden cell is left out, or it would share the process's weight."""
    loss = products.diagonal()
    tried = np.r_[True, ~np.isclose(loss[1:], loss[0], rtol=1e-9, atol=0)]
    cell_loss = loss.min() / max(cells, 1) + 1e-9 * loss[0] + 1e-18  # of the best candidate
    weights, process_alone = np.zeros(len(products)), np.eye(tried.sum())[0]
    weights[tried] = stacking_weights(products[np.ix_(tried, tried)] / cell_loss, process_alone, PRIOR_CELLS)
    return weights[1:]


def interpolation(process: BlockedProcess, y: np.ndarray, line: Timeline) -> np.ndarray:
    """I(y). From the past alone it is the last observed value, and without a time the group's mean."""
    if process.past_only:
        return line.carried(y)
    return line.interpolated(y) if process.calendar.step else np.where(np.isnan(y), line.means(y), y)


def _corrections(
    process: BlockedProcess, piece: Piece, priors: Sequence[Prior], wanted: np.ndarray
) -> tuple[np.ndarray, Iterator[tuple[int, np.ndarray]]]:
    """P(y), and each wanted correction that applies to this piece, with its number."""
    y, line, calendar = process.layout.one_hot(piece.x), piece.line, process.calendar
    posterior, mean = process.conditioned(y, priors)

    def corrections() -> Iterator[tuple[int, np.ndarray]]:
        if wanted[0]:
            yield 0, np.nan_to_num(interpolation(process, y, line) - mean)
        for number, period in enumerate(calendar.periods, 1):
            if wanted[number] and line.totals(line.steps).max() >= period:
                residuals = mean.astype(np.float32)
                for mask, prior in zip(process.masks, priors, strict=True):
                    residuals[:, mask] -= prior.mean
                average = _seasonal_average(residuals, line, period, calendar.step, process.past_only)
                yield number, average - posterior.complete(average, centred=True)

    return mean, corrections()


def _seasonal_average(values: np.ndarray, line: Timeline, period: float, step: float, past_only: bool) -> np.ndarray:
    """For each row, the weighted mean of its segment's values at the same phase of nearby cycles."""
    shifts = [*range(-NEARBY_CYCLES, 0), *([] if past_only else range(1, NEARBY_CYCLES + 1))]
    total, weight = np.zeros_like(values), np.zeros(len(values), np.float32)
    for cycles in shifts:
        rows = line.shifted(cycles * period, step)
        share = CYCLE_DECAY ** abs(cycles) * (rows >= 0).astype(np.float32)
        total += share[:, None] * values[rows]
        weight += share
    return total / weight.clip(1e-6)[:, None]
