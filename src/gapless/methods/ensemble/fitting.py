"""Train the ensemble: no one learner is best on every column, so each column gets a weighted average of them.

This is stacked generalization (Wolpert 1992, as cited by scikit-learn's `StackingRegressor`), on one hold-out set:

1. Some observed cells are hidden, and the learners are fitted without them, but for the few weights of the attention.
2. Their errors on those cells set the weights.
3. The donors are completed by the stack, and the learners that are quick to fit are fitted again, on all cells.

The network is the slowest to train, and is kept from step 1.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from gapless.base.run import Run
from gapless.base.threads import single_blas, together
from gapless.methods.auto_settings import AutoSettings
from gapless.methods.base import State, named
from gapless.methods.ensemble import gaussian
from gapless.methods.ensemble.corrections import corrected, fit_corrections
from gapless.methods.ensemble.learner import Donors, Learner, Needs, Query, Training
from gapless.methods.ensemble.learners import LEARNERS, asked, restored
from gapless.methods.ensemble.medians import fit_medians
from gapless.methods.ensemble.uncertainty import error_features
from gapless.methods.ensemble.weights import ensemble_weights
from gapless.schema.layout import Layout
from gapless.stats.linear.factors import Factors
from gapless.stats.linear.gaussian import Gaussian
from gapless.stats.validation import hold_out

DONORS_FILL = {"gaussian": 1, "network": 3}  # the weights, tuned, with which the donors are first completed
MANY_HELD = 0.04  # of the cells; with fewer held out, fitting again on all of them changes next to nothing
LEADING = 0.5  # neighbours with so much weight gain from donors that are completed once more; tuned
LEAST_EFFORT = 0.1  # below it, the user wants a quick run, and the learners that are fitted twice are left out


@single_blas()
def fit_ensemble(layout: Layout, donors: np.ndarray, others: np.ndarray, settings: AutoSettings, run: Run) -> State:
    """`others` are further rows, for the learners that need nothing else."""
    rng, kinds = run.rng("blend"), _chosen(layout, len(donors), settings, run)
    held = hold_out(layout, donors, rng)
    rest, truth = np.where(held, np.nan, donors), layout.one_hot(np.where(held, donors, np.nan))

    def fit_on_gaussian() -> tuple[Gaussian | Factors, Gaussian | Factors, State]:
        """These learners also see the validation cells. Their few weights cannot remember those, and with more gaps
        than the table has, the neighbours would learn too little trust in a near copy."""
        if settings.refines("ridge_search"):
            validated, ridge = gaussian.search_ridge(layout, rest, truth, rng)
        else:
            validated, ridge = gaussian.fit_gaussian(layout, rest, gaussian.RIDGE, rng), gaussian.RIDGE
        whole = gaussian.fit_gaussian(layout, donors, ridge, rng) if held.mean() >= MANY_HELD else validated
        return validated, whole, _fitted(kinds, Needs.GAUSSIAN, Training(layout, donors, run, rng, whole))

    state, (validated, whole, more) = together(
        partial(_fitted, kinds, Needs.NOTHING, Training(layout, np.concatenate([rest, others]), run, rng)),
        fit_on_gaussian,
    )
    state |= more

    training = Training(layout, rest, run, rng, validated, final=False)
    query = _validation(kinds, state | _fitted([gaussian.GaussianLearner], Needs.GAUSSIAN, training), training)
    weights = _weights(query, truth, settings)
    stacked = query.stacked(weights)
    fills = query.filled(stacked)

    completed = np.where(held, donors, fills)
    if held.mean() >= MANY_HELD and "neighbours" in query.predictions:
        completed = _completed_again(state, Donors(donors, completed), query, truth, settings)
    state |= _fitted(kinds, Needs.COMPLETE_ROWS, Training(layout, donors, run, rng, whole, completed))
    linear = query.predictions["gaussian"][:, layout.starts]
    state |= fit_corrections(layout, whole, donors, held, fills, linear, settings)
    if run.loss == "absolute":
        state |= fit_medians(query, corrected(layout, fills, None, state, settings, run.loss), donors, held, state)
    return {
        **state,
        "donors": donors,
        "completed": completed,
        "weights": weights,
        "held": held,
        "held_guesses": fills[held],
        "held_features": error_features(query, stacked)[:, held],
    }


def _chosen(layout: Layout, rows: int, settings: AutoSettings, run: Run) -> list[type[Learner]]:
    if settings.learners:
        return [kind for kind in LEARNERS if kind.name in ("gaussian", *settings.learners)]
    quick = run.effort < LEAST_EFFORT
    affordable = [kind for kind in LEARNERS if kind.is_affordable(layout, rows) and kind.name not in settings.without]
    chosen = [kind for kind in affordable if not (quick and kind.needs == Needs.COMPLETE_ROWS)]
    return list(dict.fromkeys([gaussian.GaussianLearner, *chosen]))


def _fitted(kinds: list[type[Learner]], needs: Needs, training: Training) -> State:
    """The arrays of the learners with these needs, each under its learner's name."""
    states = [named(kind.name, kind.fit(training)) for kind in kinds if kind.needs == needs]
    return {name: array for state in states for name, array in state.items()}


def _validation(kinds: list[type[Learner]], state: State, training: Training) -> Query:
    """Every learner's predictions for the donors, made without the validation cells."""
    layout, x = training.layout, training.x
    query = Query(layout, x, own=np.arange(len(x)), wants_donated=training.run.loss == "absolute")
    first = {name: array for name, array in state.items() if name.partition(".")[0] in DONORS_FILL}
    asked(restored(layout, first, None), query)
    completed = query.filled(query.mean_of(DONORS_FILL))
    state = state | _fitted(kinds, Needs.COMPLETE_ROWS, replace(training, completed=completed))
    return asked(restored(layout, state, Donors(x, completed)), query)


def _weights(query: Query, truth: np.ndarray, settings: AutoSettings, count: int | None = None) -> np.ndarray:
    """Of the first so many learners. The Gaussian, which comes first, gets none if the user left it out."""
    predictions = query.all_predictions()[:count]
    skipped = int(not settings.has_learner("gaussian") and len(predictions) > 1)
    return np.pad(ensemble_weights(query.layout, predictions[skipped:], truth), ((skipped, 0), (0, 0)))


def _completed_again(
    state: State, donors: Donors, validation: Query, truth: np.ndarray, settings: AutoSettings
) -> np.ndarray:
    """The donors' gaps were filled while the validation cells were hidden too. Where the neighbours lead, those
    fills matter to every later one, so they are made again from all cells."""
    layout, count = validation.layout, list(validation.predictions).index("neighbours") + 1
    weights = _weights(validation, truth, settings, count)
    if weights[-1].mean() < LEADING:
        return donors.completed
    query = Query(layout, donors.observed, own=np.arange(len(donors.observed)))
    return asked(restored(layout, state, donors), query).filled(query.stacked(weights))
