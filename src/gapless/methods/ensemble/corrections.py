"""Five corrections of the stacked fills of numbers, for errors that validation cells cannot show.

Linear extrapolation. Trees, neighbours and the network level off where their training rows end, so gaps that lie beyond
those rows are filled too near the middle. There the fill moves towards the Gaussian's prediction, which goes on:

    fill += t (linear - fill)

t rises from 0, at the edge of the linear predictions of the rows that have the column, to the column's linearity, one
RMSE further out. The linearity is the ensemble's squared validation error over the Gaussian's, and at most 1.
It is 1 for a line that is all but exact, on which the ensemble gains only by chance.

Shrinkage. In a column that is hard to predict, a fill beyond the observed range comes from an outlier in its row, and
not from a trend. So it goes only R⁴ of the way out there, unless the column is extrapolated at that end.

Retransformation. A prediction on a logarithmic scale, with error s, turns back into a median, so totals come out too
low. The mean of a log-normal distribution is exp(s² / 2) times its median (see `scipy.stats.lognorm`).

Detection. In a wide table whose low values go missing more often, fills are lowered; see stats/detection.py.

Limits. Validation confirms a relation only within the observed range, and on a logarithmic scale a small step beyond it
is a large one in the column's units. So a transformed column that is predicted roughly keeps within its range, and any
other within `REACH` ranges of it, unless it is predicted all but exactly.
"""

import numpy as np

from gapless.base.run import Loss
from gapless.methods.auto_settings import AutoSettings
from gapless.methods.base import State
from gapless.schema.layout import Layout
from gapless.stats.detection import detection_shifts
from gapless.stats.linear.factors import Factors
from gapless.stats.linear.gaussian import Gaussian

EDGE_ROWS = 5  # an edge lies this many rows inside the last, so that it is no one person's value
LINEAR_ROWS = 4_000  # are enough to place the edges
BEYOND_CHANCE = 3  # gaps gather beyond an edge if they are this many times, and so many more than, what chance gives
LINEAR = 0.9  # a column is plainly linear if its linearity, and the Gaussian's R², are above this; tuned
LOG_LINEAR = 0.8  # the R² that a transformed column needs, since on a logarithmic scale a rough line is soon far off
REACH, EXACT = 2.5, 0.99  # ranges, and an R²; both heuristic


def fit_corrections(
    layout: Layout,
    gaussian: Gaussian | Factors,
    x: np.ndarray,
    held: np.ndarray,
    stacked: np.ndarray,
    linear: np.ndarray,
    settings: AutoSettings,
) -> State:
    """`stacked` and `linear` hold the ensemble's and the Gaussian's predictions for the validation cells, `held`."""
    squares = [np.square(np.where(held, each - x, 0)) for each in (stacked, linear)]
    variances, linear_variances = (each.sum(0) / held.sum(0).clip(1) for each in squares)
    linearity = ((variances + 1e-9) / (linear_variances + 1e-9)).clip(0, 1)
    linearity[held.any(0) & (1 - linear_variances > EXACT)] = 1
    edges = neutral_corrections(x.shape[1])["edges"]
    if isinstance(gaussian, Gaussian) and settings.refines("extrapolation"):
        # With the other gaps filled, column j's own prediction is x[j] - (P (x - mean))[j] / P[j, j].
        rows = gaussian.fill(layout.one_hot(x[:LINEAR_ROWS]))
        predictions = rows - (rows - gaussian.mean) @ gaussian.precision / gaussian.precision.diagonal()
        for j in np.flatnonzero(~layout.categorical & held.any(0)).tolist():
            explained = 1 - linear_variances[j]  # the columns are standardised
            transformed = j in layout.domains and layout.domains[j].scale.knee
            if not transformed or explained > LOG_LINEAR:
                plainly_linear = min(linearity[j], explained) > LINEAR
                edges[:, j] = _edges(predictions[:, layout.starts[j]], np.isnan(x[:LINEAR_ROWS, j]), plainly_linear)
    ranges = np.nan_to_num([np.fmin.reduce(x), np.fmax.reduce(x)])
    limits = _limits(layout, ranges, np.where(held.any(0), 1 - variances, 0))
    state = {"variances": variances, "edges": edges, "linearity": linearity, "ranges": ranges, "limits": limits}
    if isinstance(gaussian, Factors) and settings.refines("detection"):
        state["shifts"] = detection_shifts(layout, gaussian, x)
    return state


def _limits(layout: Layout, ranges: np.ndarray, explained: np.ndarray) -> np.ndarray:
    limits = neutral_corrections(len(explained))["limits"]
    for j, domain in layout.domains.items():
        if explained[j] < EXACT:
            ends = domain.scale.decode(ranges[:, j])
            reach = 0 if domain.scale.knee and explained[j] < LOG_LINEAR else REACH * np.ptp(ends)
            limits[:, j] = domain.scale.encode(ends + np.array([-reach, reach]))
    return limits


def neutral_corrections(columns: int) -> State:
    """Those that change no fill."""
    unbounded = np.tile([[-np.inf], [np.inf]], columns)
    bounds = {name: unbounded.copy() for name in ("edges", "ranges", "limits")}
    return {"variances": np.zeros(columns), "linearity": np.zeros(columns), **bounds}


def corrected(
    layout: Layout, filled: np.ndarray, linear: np.ndarray | None, state: State, settings: AutoSettings, loss: Loss
) -> np.ndarray:
    """`linear` is the Gaussian's prediction. Without it the cells are validation cells, which are neither extrapolated
    nor undetected."""
    filled = filled if linear is None else _extrapolated(filled, linear, state) + state.get("shifts", 0)
    filled = _shrunk(filled, state) if settings.refines("shrinkage") else filled
    filled = _retransformed(layout, filled, state) if settings.refines("log_mean") and loss == "squared" else filled
    return filled.clip(*state["limits"].astype(np.float32))


def _edges(predictions: np.ndarray, gaps: np.ndarray, plainly_linear: bool) -> np.ndarray:
    """Where the linear predictions of the rows that have the column end. An odd row lies beyond by chance, and is
    better served by the ensemble. So an edge counts only if the gaps gather beyond it, or the column is plainly linear.
    """
    observed, unbounded = np.sort(predictions[~gaps]), np.array([-np.inf, np.inf])
    if len(observed) <= 2 * EDGE_ROWS:
        return unbounded
    edges = observed[[EDGE_ROWS - 1, -EDGE_ROWS]]
    beyond = np.array([(predictions[gaps] < edges[0]).sum(), (predictions[gaps] > edges[1]).sum()])
    by_chance = gaps.sum() * EDGE_ROWS / len(observed)
    return np.where(plainly_linear | (beyond > BEYOND_CHANCE * (by_chance + 1)), edges, unbounded)


def _extrapolated(filled: np.ndarray, linear: np.ndarray, state: State) -> np.ndarray:
    beyond = np.maximum(state["edges"][0] - linear, linear - state["edges"][1])
    share = (beyond / np.sqrt(state["variances"] + 1e-9)).clip(0, 1) * state["linearity"]
    return filled + (share * (linear - filled)).astype(np.float32)


def _shrunk(filled: np.ndarray, state: State) -> np.ndarray:
    beyond = filled - filled.clip(*state["ranges"])
    extrapolated = np.isfinite(np.where(beyond < 0, *state["edges"]))
    explained = (1 - state["variances"]).clip(0)
    return (filled - np.where(extrapolated, 0, beyond * (1 - explained**2))).astype(np.float32)


def _retransformed(layout: Layout, filled: np.ndarray, state: State) -> np.ndarray:
    """The factor stops at exp(s / 4), which adds 3% to the error of the logarithm: where s is large, the mean is
    far above most values."""
    for j, domain in layout.domains.items():
        if (scale := domain.scale).knee:
            s = np.sqrt(state["variances"][j]) * scale.unit
            distance = scale.decode(filled[:, j]) - scale.origin
            filled[:, j] = scale.encode(scale.origin + distance * np.exp(min(s**2 / 2, s / 4)))
    return filled
