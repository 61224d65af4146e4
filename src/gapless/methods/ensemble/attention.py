"""The learnt kernel of the nearest neighbours: a small network that weighs each near donor, column by column.

A fixed distance treats all columns alike. Here the weights see which columns differ and by how much, so that a
near-duplicate decides alone, and a fallback prediction takes over when no donor is near. `neighbours` gives the source.

For a row x, its neighbours k with values v, and a column j:

    hidden[k] = relu(pair [|x - v[k]|, imputed[k], distances of k] + row [observed, x, 1])
    logit[k, j] = (out [hidden[k], distances of k])[j] + distrust[j] imputed[k, j]
    w = softmax over the neighbours and the fallback, whose logit is fallback[j]
    average[j] = Σₖ w[k, j] (v[k, j] + (rise run (x - v[k]))[j]) + w[fallback, j] (the fallback's prediction)[j]

`imputed` marks a donor's values that are themselves fills. `rise run` is a low-rank matrix of slopes, which carries a
neighbour's numbers towards the row, as in local linear regression. A category's average is that of its indicators.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gapless.methods.ensemble.kfac import Gradients, Weights, initial
from gapless.schema.layout import Layout

HIDDEN, SLOPE_RANK = 24, 32  # the hidden units, and the rank of the slopes; both tuned
FARTHEST = 4  # standard deviations; a larger difference says no more
LARGEST_INPUT = 8  # standard deviations, so that an outlier cannot drive the weights
TINY = 0.02  # keeps finite the logarithm of an exact match's distance, and that of a probability of 0
FILL_WEIGHT = 0.05  # of a donor's own fill against an observed value, where the shape of the values is wanted; tuned
PACE = 4  # multiplies the logits, which then move further than the short training would take them
# The logits' starting values, tuned: weights by inverse distance, less for a donor's own fill, and the fallback's.
DISTANCE, DISTRUST, FALLBACK = -1, -2, 3


@dataclass(frozen=True)
class DonorValues:
    completed: np.ndarray  # (columns, donors)
    imputed: np.ndarray  # the same, 1 where the value is itself a fill
    gaps: np.ndarray  # the number of missing cells in each donor

    @classmethod
    def of(cls, observed: np.ndarray, completed: np.ndarray) -> Self:
        imputed = np.isnan(observed.T).astype(np.float32, "C")
        return cls(completed.T.copy(), imputed, imputed.sum(0))


@dataclass(frozen=True)
class Weighted:
    """The neighbours' values and weights, at some cells of a batch."""

    values: np.ndarray  # (cells, neighbours), with the slope's correction
    weights: np.ndarray  # (cells, neighbours)
    rest: np.ndarray  # (cells,): the fallback's weight
    imputed: np.ndarray  # (cells, neighbours)
    given: Weights  # what each matrix was given


class Averages(NamedTuple):
    """Only the gaps' entries mean anything."""

    one_hot: np.ndarray  # numbers as they are, and probabilities for levels
    wide_levels: np.ndarray  # the levels of the categories that have more levels than indicators
    dispersion: np.ndarray  # a number's mean distance from the average; such a category's weight on others
    imputed_weight: np.ndarray  # that of the fallback, and of the values that are themselves fills


@dataclass(frozen=True)
class Attention:
    layout: Layout
    weights: Weights

    @classmethod
    def untrained(cls, layout: Layout, rng: np.random.Generator) -> Self:
        columns = len(layout.levels)
        rank, out = min(columns, SLOPE_RANK), np.zeros((columns, HIDDEN + 2), np.float32)
        out[:, HIDDEN:] = DISTANCE / PACE
        weights = {
            "pair": initial(HIDDEN, 2 * columns + 3, rng),
            "row": initial(HIDDEN, 2 * columns + 1, rng),
            "out": out,
            "distrust": np.full((columns, 1), DISTRUST / PACE, np.float32),
            "fallback": np.full((columns, 1), FALLBACK / PACE, np.float32),
            "run": initial(rank, columns, rng),
            "rise": np.zeros((columns, rank), np.float32),
        }
        return cls(layout, weights)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return (~self.layout.categorical[:, None]).astype(np.float32)

    def _compared(self, x: np.ndarray, near: np.ndarray, donors: DonorValues) -> tuple[np.ndarray, ...]:
        """For x of (columns, rows): the neighbours' values, their differences from x and the inputs of `pair`, each
        (..., rows, neighbours); the inputs of `row`; and which neighbours are the row itself."""
        columns, seen = len(x), (~np.isnan(x)).astype(np.float32)
        x, count = np.where(seen, x, 0), seen.sum(0)[:, None]
        inputs = np.empty((2 * columns + 3, *near.shape), np.float32)
        values, imputed = donors.completed.take(near, 1), donors.imputed.take(near, 1, inputs[columns:-3], "clip")
        reach = ((1 + (FARTHEST - 1) * self._numbers) * seen)[:, :, None]  # two levels differ by 1, and a gap by 0
        shift = x[:, :, None] - values
        np.maximum(np.minimum(shift, reach, out=shift), -reach, out=shift)
        gap = np.abs(shift, out=inputs[:columns])
        # Mean differences: absolute over the cells that both rows observed, and squared over all that x has.
        common, total = count - np.einsum("jnk,jn->nk", imputed, seen), gap.sum(0)
        inputs[-3] = ((total - np.einsum("jnk,jnk->nk", gap, imputed)).clip(0) + TINY) / (common + TINY)
        inputs[-2] = (np.einsum("jnk,jnk->nk", gap, gap) + TINY) / (count + TINY)
        inputs[-1] = common + 1
        np.log(inputs[-3:], out=inputs[-3:])
        row = np.concatenate([seen, x.clip(-LARGEST_INPUT, LARGEST_INPUT) * self._numbers, np.ones_like(seen[:1])])
        itself = (total == 0) & (common == count) & (donors.gaps[near] + count == columns)
        return values, shift, inputs, row, itself

    def _weighted(
        self, x: np.ndarray, near: np.ndarray, donors: DonorValues, at: tuple[np.ndarray, np.ndarray]
    ) -> Weighted:
        """`at` has the cells' columns and rows."""
        (values, shift, inputs, row, itself), weights, column = self._compared(x.T, near, donors), self.weights, at[0]
        given = {
            "pair": inputs.reshape(len(inputs), -1),
            "row": row,
            "out": np.empty((len(weights["pair"]) + 2, near.size), np.float32),
        }
        hidden = np.matmul(weights["pair"], given["pair"], out=given["out"][:-2]).reshape(-1, *near.shape)
        hidden += (weights["row"] @ row)[:, :, None]
        np.maximum(hidden, 0, out=hidden)
        given["out"][-2:] = given["pair"][-3:-1]
        imputed, carried = inputs[len(values) : -3][at], values[at]
        logits = PACE * (
            (weights["out"] @ given["out"]).reshape(values.shape)[at] + weights["distrust"][column] * imputed
        )
        logits[itself[at[1]]] = -np.inf  # a row that was also fitted on knows nothing about its own gaps
        odds = np.concatenate([logits, PACE * weights["fallback"][column]], 1)
        odds = np.exp(odds - odds.max(1, keepdims=True))
        odds /= odds.sum(1, keepdims=True)
        if not self.layout.categorical.all():
            given["run"] = shift.reshape(len(shift), -1)
            given["rise"] = (weights["run"] * self._numbers.T) @ given["run"]
            carried += ((weights["rise"] * self._numbers) @ given["rise"]).reshape(values.shape)[at]
        return Weighted(carried, odds[:, :-1], odds[:, -1], imputed, given)

    def __call__(self, x: np.ndarray, near: np.ndarray, fallback: np.ndarray, donors: DonorValues) -> Averages:
        layout, (column, row) = self.layout, np.isnan(x.T).nonzero()
        weighted = self._weighted(x, near, donors, (column, row))
        values, weights, categorical = weighted.values, weighted.weights, layout.categorical[column, None]
        level = (values * categorical).astype(np.intp)
        listed = level < layout.widths[column, None]
        places = (row * len(layout.owner) + layout.starts[column])[:, None] + level * listed
        one_hot = np.bincount(places.ravel(), (weights * np.where(categorical, listed, values)).ravel(), fallback.size)
        rest, dispersion, imputed_weight, modes = np.zeros((4, *x.shape), np.float32)
        rest[row, column] = weighted.rest
        one_hot = one_hot.reshape(fallback.shape).astype(np.float32) + rest[:, layout.owner] * fallback
        away = np.abs(values - one_hot[row, layout.starts[column], None])
        # The donors' imputed values vary too little, so the dispersion is that of their observed values.
        trusted = (weights + 1e-9) * (1.001 - weighted.imputed)
        dispersion[row, column] = np.einsum("ck,ck->c", trusted, away) / trusted.sum(1)
        imputed_weight[row, column] = weighted.rest + np.einsum("ck,ck->c", weights, weighted.imputed)
        wide_levels = layout.levels > layout.widths
        if (cells := wide_levels[column]).any():
            support = np.einsum("cab,cb->ca", values[cells, :, None] == values[cells, None], weights[cells])
            modes[row[cells], column[cells]] = np.take_along_axis(values[cells], support.argmax(1)[:, None], 1)[:, 0]
            dispersion[row[cells], column[cells]] = 1 - support.max(1)
        return Averages(one_hot, modes[:, wide_levels], dispersion, imputed_weight)

    def donated(self, x: np.ndarray, near: np.ndarray, donors: DonorValues) -> tuple[np.ndarray, np.ndarray]:
        """For each gap, row by row: the neighbours' own values, and weights that sum to 1."""
        row, column = np.isnan(x).nonzero()
        weighted = self._weighted(x, near, donors, (column, row))
        weights = weighted.weights * (1 - (1 - FILL_WEIGHT) * weighted.imputed) + 1e-9
        return donors.completed[column[:, None], near[row]], weights / weights.sum(1, keepdims=True)

    def backward(
        self, donors: DonorValues, x: np.ndarray, truth: np.ndarray, fallback: np.ndarray, near: np.ndarray
    ) -> tuple[float, Gradients]:
        """`truth` is NaN except at cells hidden from x; for a category, `fallback` is its chance of the truth.

        The loss is (average - truth)^2 for a number, and -log(average for the truth + TINY) for a category.
        """
        at = column, row = (~np.isnan(truth.T)).nonzero()
        weighted, target, guess = self._weighted(x, near, donors, at), truth[row, column], fallback[row, column]
        categorical, given = self.layout.categorical[column], weighted.given
        values = np.where(categorical[:, None], weighted.values == target[:, None], weighted.values)
        average = np.einsum("ck,ck->c", weighted.weights, values) + weighted.rest * guess
        chance = average.clip(0) + TINY
        pull = np.where(categorical, -1 / chance, 2 * (average - target))  # the loss's gradient in the average
        by_value = pull[:, None] * weighted.weights
        by_logit = PACE * by_value * (values - average[:, None])

        def spread(gradients: np.ndarray) -> np.ndarray:
            """From the cells to all of the batch: (columns, rows * neighbours), or (columns, rows)."""
            whole = np.zeros((*x.T.shape, *gradients.shape[1:]), np.float32)
            whole[at] = gradients
            return whole.reshape(len(whole), -1)

        gradients = {
            "out": spread(by_logit),
            "distrust": spread(np.einsum("ck,ck->c", by_logit, weighted.imputed)),
            "fallback": spread(PACE * pull * weighted.rest * (guess - average)),
        }
        given["distrust"] = given["fallback"] = given["row"][-1:]
        gradients["pair"] = self.weights["out"][:, :HIDDEN].T @ gradients["out"]
        gradients["pair"] *= given["out"][:HIDDEN] > 0
        gradients["row"] = gradients["pair"].reshape(HIDDEN, *near.shape) @ np.ones(near.shape[1], np.float32)
        if "run" in given:
            gradients["rise"] = spread(by_value * ~categorical[:, None])
            gradients["run"] = self.weights["rise"].T @ gradients["rise"]
            given["run"] *= self._numbers
        loss = np.where(categorical, -np.log(chance), np.square(average - target)).sum()
        return float(loss), {name: (each, given[name]) for name, each in gradients.items()}
