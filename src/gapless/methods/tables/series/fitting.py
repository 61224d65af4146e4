"""Train `auto`'s point fills in context."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gapless.base.run import Run
from gapless.methods.tables.auto import TableAuto
from gapless.methods.tables.series.mixing import NETWORK, ROWS, Errors
from gapless.methods.tables.series.mixture import Mixture, by_rows, with_rows
from gapless.methods.tables.series.parts import fit_parts
from gapless.methods.tables.series.pieces import Piece
from gapless.methods.tables.series.trial import of_own_rows, own_inputs
from gapless.methods.tables.series.view import View

PRIOR = np.array([0.4, 0.4, 0.2])  # weights of the smoother, the network and the model of single rows
OUTCLASSED = 0.6  # of the squared error of a Gaussian over single rows; no model of single rows gains so much on that
WORTH_ITS_TIME = 0.01, 0.05  # of a column's squared error, for the model of single rows: in a short table, and a long
LEAST_GAIN = 0.04, 0.2  # of the squared error, for a time and groups to be of use: on average, or in one column


def fit_mixture(
    view: View, piece: Piece, held: np.ndarray, rows_of: Callable[[np.ndarray], TableAuto], long: bool, run: Run
) -> Mixture:
    """`rows_of` gives a model of single rows, which trains only if it is asked for a fill. That is skipped where the
    neighbours outclass the row in every column with gaps, and from the past alone, since its donors lie anywhere."""
    own, own_held, rest, layout = view.piece(piece), held[:, view.columns], piece.without(held), view.layout
    state, guesses = fit_parts(view, own, own_held, run)
    prior, holed = PRIOR * [1, "shape" in state, 1], np.isnan(own.x).any(0) | ~np.isnan(own.x).any()
    y = layout.one_hot(view.of(rest.x))
    linear = of_own_rows(y, own_inputs(view, piece), run.rng("own rows"))(y)
    errors = Errors.of(layout, np.concatenate([guesses, linear[None]]), own, own_held)
    mix, rows, alone = errors.best(prior * [1, 1, 0]), rows_of(piece.x), rest.x.copy()
    if not view.placing.past_only and (errors.squares(mix) > OUTCLASSED * errors.alone(ROWS))[holed].any():
        trained = rows_of(rest.x)
        alone = by_rows(trained, alone, own_held.sum(1) > 0)
        errors = Errors.of(layout, with_rows(view, guesses, alone), own, own_held)
        wider = errors.best(prior)
        worth = errors.squares(wider) < (1 - WORTH_ITS_TIME[long]) * errors.squares(mix)
        mix[:, worth] = wider[:, worth]
        if long or mix[0, holed, ROWS].mean() < 0.5:  # otherwise it matters enough to learn from the held cells too
            rows = trained
    gains = 1 - (errors.squares(mix) + 1e-3) / (errors.alone(ROWS) + 1e-3)
    state |= {"mix": mix, "gains": np.array(gains[holed].mean() > LEAST_GAIN[0] or gains[holed].max() > LEAST_GAIN[1])}
    state["holed"] = np.isnan(piece.x).any(0)
    if not mix[:, :, NETWORK].any():
        state.pop("shape", None)
    mixture, guesses = Mixture(view, state, rows, run), with_rows(view, guesses, alone)
    guess = np.nan_to_num(mixture.filled(replace(rest, core=np.zeros(len(held), bool)), guesses, alone))
    state |= {"held.column": own_held.nonzero()[1], "held.signs": mixture.signs(rest, guesses)[:, own_held]}
    state |= {"held.truth": piece.x[held], "held.guess": guess[held]}
    return mixture
