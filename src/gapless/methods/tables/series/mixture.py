"""`auto`'s point fills in context: the mix of its parts, and how wrong each fill is likely to be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gapless.base.run import Run
from gapless.methods.base import HeldOut, State
from gapless.methods.tables.auto import TableAuto
from gapless.methods.tables.blend.doubt import ErrorModel
from gapless.methods.tables.series.inputs import distances, local_means
from gapless.methods.tables.series.mixing import NETWORK, ROWS, SMOOTHER, Errors, kind_of_row
from gapless.methods.tables.series.parts import Parts, fit_parts
from gapless.methods.tables.series.pieces import Piece
from gapless.methods.tables.series.trial import by_own_rows
from gapless.methods.tables.series.view import View

PRIOR = np.array([0.4, 0.4, 0.2])  # weights of the smoother, the network and the model of single rows
OUTCLASSED = 0.6  # of the squared error of a Gaussian over single rows; no model of single rows gains so much on that
WORTH_ITS_TIME = 0.01, 0.05  # of a column's squared error, for the model of single rows: in a short table, and a long
MOSTLY = 0.7  # with such a weight in some column, it is trained again with the held cells
LEAST_GAIN = 0.03  # of some column's squared error, for the time and groups to be of use


@dataclass(frozen=True)
class Mixture:
    view: View
    state: State
    rows: TableAuto
    run: Run

    @cached_property
    def parts(self) -> Parts:
        return Parts(self.view, self.state, self.run)

    def prepare(self) -> None:
        if "mix" not in self.state or self.state["mix"][:, :, ROWS].any():
            self.rows.prepare(False)

    def fill(self, piece: Piece) -> np.ndarray:
        if "block" not in self.state:
            return self._by_rows(piece.x.copy(), piece.core)
        return self._filled(piece, *self._guesses(piece))

    def _by_rows(self, x: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """x itself, with the gaps of these rows filled by the model of single rows."""
        if (holed := wanted & np.isnan(x).any(1)).any():
            x[holed] = np.where(np.isnan(x[holed]), self.rows.fill(x[holed]), x[holed])
        return x

    def _weights(self, own: Piece) -> np.ndarray:
        """(parts, rows, columns)"""
        return self.state["mix"].astype(np.float32)[kind_of_row(own.x)].transpose(2, 0, 1)

    def _guesses(self, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        """The parts' one-hot guesses, and the matrix as the model of single rows fills it where that has a say."""
        own = self.view.piece(piece)
        wanted = (np.isnan(own.x) & (self._weights(own)[ROWS] > 0)).any(1) & piece.core
        alone = self._by_rows(piece.x.copy(), wanted)
        return _with_rows(self.view, self.parts.guesses(own), alone), alone

    def _mixed(self, piece: Piece, guesses: np.ndarray) -> np.ndarray:
        return (guesses * self._weights(self.view.piece(piece))[:, :, self.view.layout.owner]).sum(0)

    def _filled(self, piece: Piece, guesses: np.ndarray, alone: np.ndarray) -> np.ndarray:
        view, weights = self.view, self._weights(self.view.piece(piece))
        x = view.back(piece, view.layout.collapse(self._mixed(piece, guesses)))
        decided = np.zeros(x.shape, bool)  # labels on which the model of single rows outvotes the rest
        decided[:, view.columns] = view.layout.categorical & (weights[ROWS] > 0.5)
        return self._by_rows(np.where(decided & ~np.isnan(alone) | np.isnan(x), alone, x), piece.core)

    def assess(self, piece: Piece) -> list[np.ndarray]:
        guesses, alone = self._guesses(piece)
        gaps, view = np.isnan(self.view.of(piece.x)), self.view
        doubt, by_context = np.ones(piece.x.shape, np.float32), np.zeros(piece.x.shape, bool)
        own = np.zeros(gaps.shape)
        own[gaps] = self._doubt(gaps.nonzero()[1], self.signs(piece, guesses)[:, gaps])
        doubt[:, view.columns], by_context[:, view.columns] = own, self._weights(view.piece(piece))[ROWS] <= 0.5
        return [self._filled(piece, guesses, alone), doubt, by_context]

    def signs(self, piece: Piece, guesses: np.ndarray) -> np.ndarray:
        """(3, rows, columns). For a number: the process's standard deviation, how far the parts disagree, and how
        lively it is nearby. For a label, first: the chance of the other levels."""
        own, layout, past = self.view.piece(piece), self.view.layout, self.view.placing.past_only
        mixed, line, missing = self._mixed(piece, guesses), piece.line, np.isnan(own.x)
        chances = mixed.clip(1e-6, 1)
        others = 1 - np.maximum.reduceat(chances, layout.starts, 1) / np.add.reduceat(chances, layout.starts, 1)
        deviation = np.sqrt(distances(line, own.x, past)) if past else self.parts.smoother.deviations(own)
        changes = np.abs(np.diff(own.x, axis=0, prepend=np.float32(np.nan)))
        changes[line.first] = np.nan
        lively = local_means(np.nan_to_num(changes), line, past) / (local_means(changes >= 0, line, past) + 0.02)
        spread = guesses[:ROWS, :, layout.starts].std(0) / np.where(missing, deviation, 1)
        return np.stack([np.where(layout.categorical, others, deviation), spread, lively])

    @cached_property
    def _errors(self) -> ErrorModel:
        """Of a number's error, in the process's standard deviations."""
        column, truth, guess, signs = (self.state[f"held.{name}"] for name in ("column", "truth", "guess", "signs"))
        number = ~self.view.layout.categorical[column]
        errors = np.abs(truth - guess)[number] / signs[0, number]
        return ErrorModel.fit(len(self.view.columns), column[number], signs[1:, number], errors)

    def _doubt(self, column: np.ndarray, signs: np.ndarray) -> np.ndarray:
        return signs[0] * np.where(self.view.layout.categorical[column], 1, self._errors(column, signs[1:]))

    @cached_property
    def held_out(self) -> HeldOut:
        column, truth, guess, signs = (self.state[f"held.{name}"] for name in ("column", "truth", "guess", "signs"))
        return HeldOut(self.view.columns[column], truth, guess, self._doubt(column, signs))


def _with_rows(view: View, guesses: np.ndarray, alone: np.ndarray) -> np.ndarray:
    wide = view.layout.one_hot(view.of(alone))
    return np.concatenate([guesses, np.where(np.isnan(wide), guesses[SMOOTHER], wide)[None]])


def fit_mixture(
    view: View, piece: Piece, held: np.ndarray, rows_of: Callable[[np.ndarray], TableAuto], long: bool, run: Run
) -> Mixture:
    """`rows_of` gives a model of single rows, which trains only if it is asked for a fill. That is skipped where the
    neighbours outclass the row in every column with gaps, and from the past alone, since its donors lie anywhere."""
    own, own_held, rest, layout = view.piece(piece), held[:, view.columns], piece.without(held), view.layout
    state, guesses = fit_parts(view, own, own_held, run)
    prior, holed = PRIOR * [1, "shape" in state, 1], np.isnan(own.x).any(0) | ~np.isnan(own.x).any()
    linear = by_own_rows(layout, own.without(own_held), run.rng("own rows"))
    errors = Errors.of(layout, np.concatenate([guesses, linear[None]]), own, own_held)
    mix, rows, alone = errors.best(prior * [1, 1, 0]), rows_of(piece.x), rest.x.copy()
    single = errors.products[:, :, ROWS, ROWS].sum(0)
    if not view.placing.past_only and (errors.squares(mix) > OUTCLASSED * single)[holed].any():
        trained = rows_of(rest.x)
        alone = Mixture(view, state, trained, run)._by_rows(alone, own_held.any(1))
        errors = Errors.of(layout, _with_rows(view, guesses, alone), own, own_held)
        with_rows, single = errors.best(prior), errors.products[:, :, ROWS, ROWS].sum(0)
        worth = errors.squares(with_rows) < (1 - WORTH_ITS_TIME[long]) * errors.squares(mix)
        mix[:, worth] = with_rows[:, worth]
        rows = rows if (mix[0, holed, ROWS] > MOSTLY).any() and not long else trained
    state |= {"mix": mix, "gains": np.array((errors.squares(mix) < (1 - LEAST_GAIN) * single)[holed].any())}
    mixture, guesses = Mixture(view, state, rows, run), _with_rows(view, guesses, alone)
    guess = np.nan_to_num(mixture._filled(replace(rest, core=np.zeros(len(held), bool)), guesses, alone))
    state |= {"held.column": own_held.nonzero()[1], "held.signs": mixture.signs(rest, guesses)[:, own_held]}
    state |= {"held.truth": piece.x[held], "held.guess": guess[held]}
    if not mix[:, :, NETWORK].any():
        state.pop("shape", None)
    return mixture
