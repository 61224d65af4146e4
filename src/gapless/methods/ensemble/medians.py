"""Conditional medians, for the absolute loss. The stack gives a gap's mean m, and the donors the shape around it.

The candidates v are the neighbours' values, the column's quantiles and m itself, with prior weights w. With s the
column's validation RMSE, their distribution is

    p(v) ∝ w(v) exp(-z² / 2 + t z),        z = (v - m) / (BANDWIDTH s)

The tilt t brings its mean close to m. So a column of two values gets the likelier one, a column that is mostly zero
gets zeros, and a row with near copies gets their value, while a smooth column stays near m.

Neighbours lie along a trend, which hides the skew of the noise around it. So each column's fills are then moved by the
median of their validation errors, as far as that differs from 0 by more than chance.

The constants were tuned on validation cells of the suite uci24.
"""

import numpy as np

from gapless.base.threads import slices, thread_map
from gapless.methods.base import State
from gapless.methods.ensemble.learner import Query
from gapless.stats.gains import paired_gain

QUANTILES = 32
QUANTILES_WEIGHT, MEAN_WEIGHT = 0.8, 0.1  # against 1 for all neighbours
BANDWIDTH = 3
TILT_PENALTY = 0.04  # The mean is itself an estimate, so a strong tilt is not trusted.
CHANCE = 2  # A sign test whose z has a smaller square than this gives no offset.
NEWTON_STEPS, LARGEST_STEP = 6, 2
BATCH_CELLS = 2_048  # at a time, so that the work stays in the processor's cache


def fit_medians(validation: Query, means: np.ndarray, donors: np.ndarray, held: np.ndarray, state: State) -> State:
    """A number keeps its mean if that is really nearer to the validation cells, as it is where errors are symmetric.

    `means` are the donors with their validation cells filled.
    """
    numbers, ordered = ~validation.layout.categorical, np.sort(donors, 0)
    places = (np.arange(QUANTILES)[:, None] + 0.5) / QUANTILES * (~np.isnan(donors)).sum(0)
    fitted = {"quantiles": np.nan_to_num(np.take_along_axis(ordered, places.astype(int), 0)).T, "by_median": numbers}
    fills = medians(validation, means, state | fitted, held)
    of_medians, of_means = (np.where(held, np.abs(each - donors), np.nan) for each in (fills, means))
    by_median = numbers & ~paired_gain(of_medians, of_means).is_real()
    fills = np.where(by_median, fills, means)
    offsets = [_offset((donors[:, j] - fills[:, j])[held[:, j]]) * numbers[j] for j in range(len(numbers))]
    fitted |= {"by_median": by_median, "offsets": np.array(offsets, np.float32)}
    return fitted | {"held_medians": (fills + fitted["offsets"])[held]}


def _offset(errors: np.ndarray) -> float:
    """The median, shrunk by the sign test's z as in the James-Stein estimator."""
    if not len(errors):
        return 0.0
    squared_z = np.sign(errors).sum() ** 2 / len(errors)
    return float(np.median(errors) * max(0, 1 - CHANCE / (squared_z + 1e-9)))


def medians(query: Query, means: np.ndarray, state: State, cells: np.ndarray) -> np.ndarray:
    """`means`, with medians at these of the query's gaps."""
    gaps = np.isnan(query.x)
    row, column = (cells & state["by_median"]).nonzero()
    number = (gaps.ravel().cumsum() - 1).reshape(gaps.shape)[row, column]
    widths = (BANDWIDTH * np.sqrt(state["variances"] + 1e-6)).astype(np.float32)

    def of(part: slice) -> np.ndarray:
        mean, quantiles = means[row[part], column[part], None], state["quantiles"][column[part]]
        values = [mean, quantiles]
        weights = [np.full_like(mean, MEAN_WEIGHT), np.full_like(quantiles, QUANTILES_WEIGHT / QUANTILES)]
        if query.donated is not None:
            values.append(query.donated[0][number[part]])
            weights.append(query.donated[1][number[part]])
        return _tilted_medians(np.hstack(values), np.hstack(weights), mean, widths[column[part], None])

    filled = means.copy()
    filled[row, column] = np.concatenate([[], *thread_map(of, slices(len(row), BATCH_CELLS))])
    return filled + cells * state.get("offsets", np.float32(0))


def _tilted_medians(values: np.ndarray, weights: np.ndarray, mean: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Newton's method solves E[z] + TILT_PENALTY t = 0."""
    order = values.argsort(1)
    values, weights = np.take_along_axis(values, order, 1), np.take_along_axis(weights, order, 1)
    z, tilt = (values - mean) / width, np.zeros_like(mean)
    logs = np.log(weights + 1e-12) - z * z / 2
    for _ in range(NEWTON_STEPS + 1):
        chances = logs + tilt * z
        chances = np.exp(chances - chances.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        centre = (chances * z).sum(1, keepdims=True)
        variance = (chances * (z - centre) ** 2).sum(1, keepdims=True)
        tilt -= ((centre + TILT_PENALTY * tilt) / (variance + TILT_PENALTY)).clip(-LARGEST_STEP, LARGEST_STEP)
    return values[np.arange(len(values)), (chances.cumsum(1) < 0.5).sum(1)]
