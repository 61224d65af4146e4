"""Train `auto`'s point fills in context."""

from dataclasses import dataclass, replace

import numpy as np

from gapless.base.run import Run
from gapless.base.settings import Settings
from gapless.methods.base import State
from gapless.methods.tables.auto import TableAuto
from gapless.methods.tables.series.mixing import CORRECTED, FROM_PLAIN, ROWS, SMOOTHER, Errors
from gapless.methods.tables.series.mixture import Mixture, by_rows, with_rows
from gapless.methods.tables.series.parts import fit_parts
from gapless.methods.tables.series.pieces import Piece
from gapless.methods.tables.series.trial import of_own_rows, own_inputs
from gapless.methods.tables.series.view import View

PRIOR = np.array([0.4, 0.25, 0.15, 0.2])  # weights of the parts
OUTCLASSED = 0.6  # of the squared error of a Gaussian over single rows; no model of single rows gains so much on that
WORTH_ITS_TIME = 0.01, 0.05  # of a column's squared error, for the model of single rows: in a short table, and a long
LEAST_GAIN = 0.04, 0.2  # of the squared error, for a time and groups to be of use: on average, or in one column
LATE_SHARE, MANY_TIMES = 0.15, 300
STEADYING = 0.2  # more weight for the smoother at other times than the fit's, where held-out cells flatter the rest


@dataclass(frozen=True)
class Fitting:
    view: View
    piece: Piece
    held: np.ndarray
    others: np.ndarray  # rows from outside the piece
    run: Run

    def mixture(self) -> Mixture:
        """The model of single rows is not even tried where the neighbours outclass the row in every column with
        gaps, nor from the past alone, since its donors lie anywhere."""
        view, piece, rest = self.view, self.piece, self.piece.without(self.held)
        own, held, y = view.piece(piece), self.held[:, view.columns], view.layout.one_hot(view.of(rest.x))
        state, guesses = fit_parts(view, own, held, self.run)
        prior = PRIOR * [part not in (CORRECTED, FROM_PLAIN) or _has_network(state, part) for part in range(ROWS + 1)]
        linear = of_own_rows(y, own_inputs(view, piece), self.run.rng("own rows"))(y)
        errors = Errors.of(view.layout, np.concatenate([guesses, linear[None]]), own, held)
        mix = np.stack([errors.best(prior * (np.arange(len(prior)) != ROWS))] * 2)  # at the fit's times, and at others
        rows, alone, late = self._rows(piece.x, self.others), rest.x.copy(), np.zeros(len(held), bool)
        holed = np.isnan(own.x).any(0) | ~np.isnan(own.x).any()
        if not view.placing.past_only and (errors.squares(mix[0]) > OUTCLASSED * errors.alone(ROWS))[holed].any():
            late, tried = self._tried(rest)
            alone = by_rows(tried, alone, held.sum(1) > 0)
            with_its = with_rows(view, guesses, alone)
            mix[1] = self._widened(mix[0], Errors.of(view.layout, with_its, own, held & late[:, None]), prior, 1)
            errors = Errors.of(view.layout, with_its, own, held & ~late[:, None])
            mix[0] = self._widened(mix[0], errors, prior, len(self.others) > len(held))
            mix[1] = mix[1] if late.any() else mix[0]
            matters = mix[0, 0, holed, ROWS].mean() >= 0.5  # enough to learn again, from all cells
            rows, late = (rows, late & False) if matters else (tried, late)
        gains = (1 - (errors.squares(mix[0]) + 1e-3) / (errors.alone(ROWS) + 1e-3))[holed]
        mix[1] += STEADYING * (np.eye(len(prior))[SMOOTHER] - mix[1]) * (1 - mix[1, :, :, ROWS:])
        state |= {"mix": mix, "gains": np.array(gains.mean() > LEAST_GAIN[0] or gains.max() > LEAST_GAIN[1])}
        state |= {"holed": np.isnan(piece.x).any(0), "span": self._span(late)}
        return self._judged(Mixture(view, state, rows, self.run), with_rows(view, guesses, alone), alone)

    def _rows(self, *parts: np.ndarray) -> TableAuto:
        """It trains only if it is asked for a fill."""
        rows = TableAuto(self.view.whole, Settings(), self.run)
        rows.fit(np.concatenate(parts))
        return rows

    def _tried(self, rest: Piece) -> tuple[np.ndarray, TableAuto]:
        """A row's nearest donors are its neighbours in time, which later data will lack. So the model is kept from
        the latest rows, which this gives too, or in a long table from the whole piece."""
        time = rest.line.time
        if len(self.others) > len(time) / 2:
            return np.zeros(len(time), bool), self._rows(self.others)
        late = (time > np.quantile(time, 1 - LATE_SHARE)) & (len(np.unique(time)) >= MANY_TIMES)
        return late, self._rows(rest.x[~late], self.others)

    @staticmethod
    def _widened(mix: np.ndarray, errors: Errors, prior: np.ndarray, strict: int) -> np.ndarray:
        """With the model of single rows, in the columns where it is worth its time."""
        wider = errors.best(prior)
        return np.where(
            (errors.squares(wider) < (1 - WORTH_ITS_TIME[strict]) * errors.squares(mix))[:, None], wider, mix
        )

    def _span(self, late: np.ndarray) -> np.ndarray:
        """The times that the parts have learnt from; any, if the piece is only a part of the table."""
        time = self.piece.line.time[~late]
        return np.array([-np.inf, np.inf] if len(self.others) or not np.ptp(time) else [time.min(), time.max()])

    def _judged(self, mixture: Mixture, guesses: np.ndarray, alone: np.ndarray) -> Mixture:
        rest, held, state = self.piece.without(self.held), self.held[:, self.view.columns], mixture.state
        guess = np.nan_to_num(mixture.filled(replace(rest, core=np.zeros(len(held), bool)), guesses, alone))
        state |= {"held.column": held.nonzero()[1], "held.signs": mixture.signs(rest, guesses)[:, held]}
        state |= {"held.truth": self.piece.x[self.held], "held.guess": guess[self.held]}
        return mixture


def _has_network(state: State, part: int) -> bool:
    return any(name.startswith(f"network{part}.") for name in state)
