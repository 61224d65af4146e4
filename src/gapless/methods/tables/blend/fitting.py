"""Train the blend.

The parts first learn without some observed cells, and their errors on those set the weights.
The donors and the cheap parts are then rebuilt from all cells, with the blend's fills.
"""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from gapless.base.run import Run
from gapless.base.threads import together
from gapless.codecs.layout import Layout
from gapless.methods.base import State, named
from gapless.methods.linear.factors import Factors
from gapless.methods.linear.gaussian import Gaussian, fit_linear
from gapless.methods.tables.blend import kernel, trees
from gapless.methods.tables.blend.corrections import fit_corrections
from gapless.methods.tables.blend.doubt import signs_of_doubt
from gapless.methods.tables.blend.masked_mlp import MaskedMlp
from gapless.methods.tables.blend.parts import Parts
from gapless.methods.tables.blend.search import Search
from gapless.methods.tables.blend.voters import Donors, Voters
from gapless.methods.tables.blend.weights import blend_weights
from gapless.methods.tables.holding import hold_out

RIDGE = 0.5  # rows of prior for each column, as for `mice`
GAUSSIAN_ROWS, GAUSSIAN_CELLS, MOST_ROUNDS = 10_000, 2e6, 15  # EM's rows, and the cells that all its rounds may visit
TREE_CELLS, TREE_COLUMNS = 60_000, 100  # in larger tables the trees cost more than they add
TRIAL_TREES, FINAL_TREES = 12, 40  # for the weights, and for the fills
LABEL_NOISE = 0.25  # the Gaussian cannot tell it, since a label's indicators explain each other
LESSON_SHARE = 0.15  # of a donor's cells, hidden for the voters to learn on
LESSON_ROWS, LESSON_CELLS = (1_000, 16_000), 400_000


def fit_blend(layout: Layout, donors: np.ndarray, others: np.ndarray, run: Run) -> State:
    """`others` are further rows, from which only the network learns."""
    rng = run.rng("blend")
    held = hold_out(layout, donors, rng)
    rest, truth = np.where(held, np.nan, donors), layout.one_hot(np.where(held, donors, np.nan))
    (network, curve), (gaussian, ridge, voters) = together(
        partial(MaskedMlp.learnt, layout, np.concatenate([rest, others]), run),
        partial(_gaussian_and_voters, layout, rest, truth, run, rng),
    )
    parts = Parts(layout, gaussian, network, voters, rest, rest, {})
    smooth = parts.smooth(rest)
    parts = replace(parts, completed=parts.complete(rest, 0.25 * smooth[0] + 0.75 * smooth[1]))
    trial = replace(parts, extras=_extras(parts, TRIAL_TREES, run, rng))
    guesses = trial.guesses(rest, smooth, np.arange(len(rest)))
    weights, shared = (blend_weights(layout, wide, truth) for wide in (guesses.wide, guesses.wide[:2]))
    mixed = guesses.mixed(weights)
    signs = signs_of_doubt(layout, guesses, mixed)[:, held]
    guess = parts.complete(rest, mixed, guesses.many)
    completed = np.where(held, donors, guess)
    if held.mean() >= 0.04:  # fewer cells would not move it
        gaussian = _gaussian(layout, donors, ridge, rng)
    return {
        **named("network", network.weights),
        **named("voters", voters.weights),
        **_extras(replace(parts, observed=donors, completed=completed), FINAL_TREES, run, rng),
        **asdict(gaussian),
        **fit_corrections(layout, gaussian, donors, held, guess, smooth[0][:, layout.starts]),
        "donors": donors,
        "completed": completed,
        "weights": weights,
        "shared_weights": shared,
        "cost": _cost(layout, donors, held, guess, parts.complete(rest, guesses.mixed(shared))),
        "held": held,
        "held_guesses": guess[held],
        "held_signs": signs,
        "curve": curve,
    }


def _gaussian(layout: Layout, x: np.ndarray, ridge: float, rng: np.random.Generator) -> Gaussian | Factors:
    wide = layout.one_hot(x[:GAUSSIAN_ROWS])
    return fit_linear(layout, wide, int(np.clip(GAUSSIAN_CELLS / wide.size, 1, MOST_ROUNDS)), ridge, rng)


def _best_gaussian(
    layout: Layout, x: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> tuple[Gaussian | Factors, float]:
    """The ridge acts as noise in every column. Where columns follow each other more closely than that, as a
    population's years do, it is lowered for as long as the held-out cells gain."""
    numbers, rows = ~layout.categorical[layout.owner], min(len(x), 1_000)
    held = ~np.isnan(truth[:rows]) & numbers
    columns = held.any(0)

    def error(model: Gaussian | Factors) -> float:
        squares = np.where(held, model.fill(layout.one_hot(x[:rows])) - truth[:rows], 0) ** 2
        return float(np.median(squares.sum(0)[columns] / held.sum(0)[columns]))

    model, ridge = _gaussian(layout, x, RIDGE, rng), RIDGE
    least = error(model) if columns.any() and isinstance(model, Gaussian) else np.inf
    while least < ridge * len(numbers) / len(x) < 1 and ridge > 1e-5:
        if (lower := error(other := _gaussian(layout, x, ridge / 30, rng))) >= 0.9 * least:
            break
        model, ridge, least = other, ridge / 30, lower
    return model, ridge


def _extras(parts: Parts, count: int, run: Run, rng: np.random.Generator) -> State:
    """So many trees for each column, and the kernel regression, as far as the table is small enough for them."""
    layout, x = parts.layout, parts.observed
    if len(x) * len(layout.owner) > TREE_CELLS or x.shape[1] > TREE_COLUMNS or run.effort < 0.1:
        return {}
    extras = trees.grow(layout, x, parts.completed, max(2, round(count * run.effort)), rng)
    if len(x) <= kernel.MOST_ROWS and isinstance(gaussian := parts.gaussian, Gaussian):
        unexplained = 1 / (gaussian.precision.diagonal() * gaussian.covariance.diagonal())[layout.starts]
        extras["kernel"] = kernel.fit(
            layout, x, parts.completed, np.where(layout.categorical, LABEL_NOISE, unexplained)
        )
    return extras


def _gaussian_and_voters(
    layout: Layout, observed: np.ndarray, held: np.ndarray, run: Run, rng: np.random.Generator
) -> tuple[Gaussian | Factors, float, Voters]:
    """Donors stand in as rows to fill, with more cells hidden. The Gaussian completes the donors and is the fallback
    here: the network has seen these cells and would look better than it is, and so it can learn meanwhile."""
    (gaussian, ridge), (rows, columns) = _best_gaussian(layout, observed, held, rng), observed.shape
    completed = layout.collapse(gaussian.fill(layout.one_hot(observed)).astype(np.float32))
    completed = np.where(np.isnan(observed), completed, observed)
    own = np.resize(np.arange(rows), min(8 * rows, np.clip(LESSON_CELLS // columns, *LESSON_ROWS)))
    hidden = rng.random((len(own), columns)) < LESSON_SHARE
    x, truth = np.where(hidden, np.nan, observed[own]), np.where(hidden, observed[own], np.nan)
    level = np.nan_to_num(truth * layout.categorical).astype(int)
    listed = level < layout.widths
    fallback = np.take_along_axis(gaussian.fill(layout.one_hot(x)), layout.starts + level * listed, 1)
    fallback = np.where(layout.categorical, fallback.clip(0, 1) * listed, fallback).astype(np.float32)
    voters = Voters.untrained(layout, rng)
    voters.learn(x, truth, fallback, Search(layout, completed)(x, own), Donors.of(observed, completed), run)
    return gaussian, ridge, voters


def _cost(layout: Layout, truth: np.ndarray, held: np.ndarray, whole: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """By how much the held-out error rises without the donors: that of the numbers' RMSE and of the share of wrong
    labels, weighted by their cells."""
    ratios, weights = [], []
    for kind, power in ((~layout.categorical, 0.5), (layout.categorical, 1)):
        if (cells := held & kind).any():
            errors = [(guess - truth)[cells] for guess in (shared, whole)]
            alone, together = (np.mean(each != 0 if power == 1 else each**2) + 1e-3 for each in errors)
            ratios.append((alone / together) ** power)
            weights.append(cells.sum())
    return np.array(np.average(ratios, weights=weights) - 1 if ratios else np.nan)
