"""A quick trial of a time and groups: how much better the process fills hidden cells than their own rows do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gapless.base.run import Run
from gapless.codecs.layout import Layout
from gapless.codecs.places import Places, Placing
from gapless.methods.linear.gaussian import fit_linear
from gapless.methods.tables.series.calendar import Calendar
from gapless.methods.tables.series.pieces import Arranged, Piece
from gapless.methods.tables.series.smoother import WIDEST_BLOCK, Smoother
from gapless.methods.tables.series.view import View

TRIAL_ROWS, TRIAL_ROUNDS = 4_000, 3
FOLDS, ENOUGH_CELLS = 7, 1_000  # a fold of the cells is hidden at a time, until a column has had so many
CERTAIN = 3.5  # standard errors; among many columns and candidates, fewer would pass by chance
LEAST_GAIN = 0.03  # of a column's squared error; and of the mean error, for a less likely candidate to win


@dataclass(frozen=True)
class Trial:
    error: float  # the columns' mean root mean squared error
    gains: bool


def best_of(
    x: np.ndarray, layout: Layout, places: Sequence[Places], placings: Sequence[Placing], run: Run, required: bool
) -> int | None:
    """The number of the candidate to use, if any. If one is required, the first needs to show no gain."""
    taken = tuple({column for placing in placings for column in placing.columns})
    if not len(View(layout, Placing(columns=taken)).columns):
        return 0 if required else None
    best, least = None, np.inf
    for number, (where, placing) in enumerate(zip(places, placings, strict=True)):
        trial = _trial(Arranged(x, where, layout), View(layout, replace(placing, columns=taken)), run)
        if (trial.gains or (required and not number)) and trial.error < (1 - LEAST_GAIN) * least:
            best, least = number, trial.error
    return best


def _trial(rows: Arranged, view: View, run: Run) -> Trial:
    """On the columns with the most gaps that one process takes."""
    rng = run.rng("trial")
    piece = view.piece(rows.sample(TRIAL_ROWS, rng, longest=TRIAL_ROWS // 8))
    missing = np.isnan(piece.x)
    holed = np.argsort(-missing.sum(0) * (missing.mean(0) < 0.9), kind="stable")
    chosen = np.sort(holed[view.layout.widths[holed].cumsum() <= WIDEST_BLOCK])
    piece, layout = piece.columns(chosen), Layout(tuple(np.array(view.layout.levels)[chosen].tolist()))
    y, seen = layout.one_hot(piece.x), ~missing[:, chosen]
    calendar = Calendar.of(y, piece.line, view.placing.dated, True)
    smoother = Smoother.fit(layout, piece, calendar, False, TRIAL_ROUNDS, rng)
    priors, fold = smoother.priors(piece.line), rng.integers(FOLDS, size=seen.shape)
    squares = np.full((2, *seen.shape), np.nan)
    for number in range(min(FOLDS, 1 + FOLDS * ENOUGH_CELLS // len(y))):
        rest = piece.without(held := seen & (fold == number))
        guesses = np.stack([smoother.fill(rest, priors), by_own_rows(layout, rest, rng)])
        squares[:, held] = np.add.reduceat(np.nan_to_num(guesses - y) ** 2, layout.starts, 2)[:, held]
    cells = (~np.isnan(squares[0])).sum(0).clip(1)
    (ours, theirs), gains = np.nansum(squares, 1) / cells, squares[1] - squares[0]
    doubt = np.sqrt(np.nansum((gains - (theirs - ours)) ** 2, 0)) / cells
    sure = (theirs - ours > np.maximum(CERTAIN * doubt, LEAST_GAIN * theirs + 1e-3)) & (cells >= 10)
    return Trial(float(np.sqrt(ours).mean()), bool(sure.any()))


def by_own_rows(layout: Layout, piece: Piece, rng: np.random.Generator) -> np.ndarray:
    """One-hot fills by a Gaussian over single rows, in which the time is a column like the others."""
    y, time = layout.one_hot(piece.x), piece.line.time
    wide = np.column_stack([y, (time - time.mean()) / (time.std() or 1)]).astype(np.float32)
    return fit_linear(layout, wide[:: len(y) // TRIAL_ROWS + 1], 4, 0.5, rng).fill(wide)[:, :-1]
