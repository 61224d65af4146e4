"""Train the stacked ensemble of point_model.py, and decide column by column which predictors it uses.

Every decision is a paired test of stats/gains.py, on runs of held-out cells:

1. The smoother and the network are stacked. A long table drops a network that adds little.
2. The row model joins them if that lowers the column's error by more than one standard error.
3. If the row model alone beats that stack by more than one standard error, the column is imputed from its own row only.

A row's nearest donors are its neighbours in time, which later data will lack. So the row model is kept from the latest
rows, and its weight at times beyond the fit is validated on those.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gapless.base.run import Run
from gapless.base.threads import single_blas
from gapless.methods.auto_settings import AutoSettings
from gapless.methods.base import State
from gapless.methods.table_auto import TableAuto
from gapless.methods.temporal.columns import ModelledColumns
from gapless.methods.temporal.guard import Guard
from gapless.methods.temporal.holdout import FEWEST_RUNS, missing_by_segment, scored_columns
from gapless.methods.temporal.pieces import Piece
from gapless.methods.temporal.point_model import MAJORITY, PointModel, filled_by_rows, with_row_fills
from gapless.methods.temporal.predictors import fit_predictors, has_network, without_network
from gapless.methods.temporal.row_baseline import RowBaseline
from gapless.methods.temporal.straight_lines import has_line_to_continue
from gapless.methods.temporal.validation import NETWORK, ROWS, ROWS_ONLY, SMOOTHER, ValidationErrors

# A column that whole groups lack has no observed neighbour, so its stack must beat the row model by this many standard
# errors, which is about the usual 5% level.
BY_SEGMENT_ERRORS = 2
# Where the row model has more to fill than it was validated on, it takes most of the time. There it must save this
# share of a column's squared error, which is 2.5% of its root. The same is asked of it at later times.
COSTLY_GAIN = 0.05
NETWORK_GAIN = (
    0.02  # Likewise the network must save this share of the loss in a long table, on average over the columns.
)
# The row model is not even trained on a series of this many rows if the stack saves this share of a Gaussian's squared
# error in every column. Both were tuned on hourly sensor readings, and they only save time.
LONG_SERIES, DECISIVE_GAIN = 8_000, 0.4
# A time and groups that were found, and not named, are used if they save this share of the loss on average, as in the
# trial, or this share in one column. The second is heuristic.
LEAST_MEAN_GAIN, LEAST_COLUMN_GAIN = 0.03, 0.1
# A series with this many distinct times is taken to go on, and this share of its rows, the latest, stands for the times
# to come. Both are heuristic.
ONGOING_TIMES, LATE_SHARE = 300, 0.15
FEWEST_REPEATS = 20  # A column that repeats so often within groups, and never changes there, describes the group.


@dataclass(frozen=True)
class Stack:
    weights: np.ndarray  # of `ValidationErrors.weights`, at the times of the fit
    later_weights: np.ndarray  # beyond `span`
    span: np.ndarray  # the first and the last time that the row model has learnt from
    row_model: TableAuto
    row_fills: np.ndarray  # the piece without the held cells, with the row model's fills if it was tried
    errors: ValidationErrors  # against the row model if it was tried, and else against `RowBaseline`


@dataclass(frozen=True)
class PointModelFit:
    columns: ModelledColumns
    piece: Piece
    held: np.ndarray
    others: np.ndarray  # rows from outside the piece
    larger: Piece  # the network's sample
    span: np.ndarray  # the table's first and last time
    settings: AutoSettings
    run: Run

    @cached_property
    def _modelled(self) -> Piece:
        return self.columns.of_piece(self.piece)

    @cached_property
    def _modelled_held(self) -> np.ndarray:
        return self.held[:, self.columns.indices]

    @cached_property
    def _rest(self) -> Piece:
        return self.piece.without(self.held)

    @cached_property
    def _scored(self) -> np.ndarray:
        return scored_columns(np.isnan(self._modelled.x))

    @cached_property
    def _by_segment(self) -> np.ndarray:
        return missing_by_segment(np.isnan(self._modelled.x), self.piece.line)

    @single_blas()
    def model(self) -> PointModel:
        held, larger = self._modelled_held, self.columns.of_piece(self.larger)
        state, predictions = fit_predictors(self.columns, self._modelled, held, larger, self.settings, self.run)
        if has_network(state) and not self._network_pays(predictions):
            state, predictions = without_network(state), predictions[[SMOOTHER, SMOOTHER]]
        stack = self._without_row_model(predictions, has_network(state))
        if self._tries_row_model(stack):
            stack = self._with_row_model(stack.weights, predictions, state)
        gains = self._gains(stack)
        state |= {
            "mix": np.stack([stack.weights, stack.later_weights]),
            "span": stack.span,
            "gains": np.array(gains.mean() > LEAST_MEAN_GAIN or gains.max() > LEAST_COLUMN_GAIN or self._has_line()),
            "holed": np.isnan(self.piece.x).any(0),
            "alike": self._constant_within_groups(),
        }
        model = PointModel(self.columns, state, stack.row_model, self.run)
        return replace(model, state=state | self._held_out(model, predictions, stack.row_fills))

    def _gains(self, stack: Stack) -> np.ndarray:
        """The share of each scored column's loss that the time and groups save."""
        return stack.errors.gain(stack.weights, ROWS_ONLY).share[self._scored]

    def _has_line(self) -> bool:
        """Its gain lies beyond the last observed value, where no cell can be held out."""
        timed = bool(np.isfinite(self.span).all())
        return timed and has_line_to_continue(self.columns.in_own_units(self.piece.x), self.piece.line)

    def _errors(self, predictions: np.ndarray, rows: np.ndarray) -> ValidationErrors:
        held = self._modelled_held & rows[:, None]
        return ValidationErrors(self.columns.layout, predictions, self._modelled, held, self.run.loss)

    def _network_pays(self, predictions: np.ndarray) -> bool:
        """In a table that is longer than the piece, it would take most of the fills' time."""
        if len(self.larger.x) <= len(self.held):
            return True
        errors = self._errors(predictions[[SMOOTHER, NETWORK, SMOOTHER]], np.ones(len(self.held), bool))
        gain = errors.gain(errors.weights(np.array([True, True, False])), np.eye(3)[SMOOTHER])
        return bool(gain.share[self._scored].mean() > NETWORK_GAIN)

    def _without_row_model(self, predictions: np.ndarray, network: bool) -> Stack:
        """The row model then fills only the cells that the stack leaves, for which a Gaussian is enough."""
        y = self.columns.layout.one_hot(self.columns.of(self._rest.x))
        baseline = RowBaseline.fit(y, self.columns, self.piece, self.run.rng("own rows")).fill(y)
        errors = self._errors(np.concatenate([predictions, baseline[None]]), np.ones(len(y), bool))
        weights = errors.weights(np.array([True, network, False]))
        settings = self.settings.model_copy(update={"learners": self.settings.learners or ["gaussian"]})
        return Stack(weights, weights, self.span, self._row_model(self._all_rows(), settings), self._rest.x, errors)

    def _tries_row_model(self, stack: Stack) -> bool:
        """Never from the past alone, since its donors lie at any time. Nor where the network leads after learning from
        more rows than the row model could."""
        if not self.settings.has_component("rows") or self.columns.placing.past_only:
            return False
        if len(self.larger.x) > len(self.held) and stack.weights[:, self._scored, NETWORK].mean() > MAJORITY:
            return False
        return len(self.held) < LONG_SERIES or bool((self._gains(stack) <= DECISIVE_GAIN).any())

    def _with_row_model(self, without: np.ndarray, predictions: np.ndarray, state: State) -> Stack:
        """`without` are the weights of the other two alone."""
        late, training_rows = self._split_for_row_model(bool(state["calendar.regular"]))
        row_model = self._row_model(training_rows, self.settings)
        inputs = self.columns.without_context(self._rest.x, late)
        row_fills = filled_by_rows(row_model, inputs, self.held.sum(1) > 0)
        predictions = with_row_fills(self.columns, predictions, row_fills)
        errors, used = self._errors(predictions, ~late), np.array([True, has_network(state), True])

        weights = _if_better(errors, used, without, COSTLY_GAIN if len(self.others) > len(self.held) else 0)
        later_weights = weights.copy()
        if late.any():  # The row model keeps the lesser of its two weights, and the others keep their proportions.
            on_late_rows = _if_better(self._errors(predictions, late), used, without, COSTLY_GAIN)
            share = np.minimum(weights, on_late_rows)[:, :, ROWS, None]
            later_weights = (1 - share) * without + share * ROWS_ONLY
        own_row_only = self._own_row_only(errors, weights)
        weights[:, own_row_only] = later_weights[:, own_row_only] = ROWS_ONLY

        # It is trained again on all cells if it has most of the weight, or if that gives a column the very fills that
        # it would get with no time and no groups.
        span = self.span
        if weights[0, self._scored, ROWS].mean() >= MAJORITY or (own_row_only.any() and not len(self.others)):
            row_model = self._row_model(self._all_rows(), self.settings)
        elif late.any():
            span = np.array([self.piece.line.time.min(), self.piece.line.time[~late].max()])
        return Stack(weights, later_weights, span, row_model, row_fills, errors)

    def _own_row_only(self, errors: ValidationErrors, weights: np.ndarray) -> np.ndarray:
        gains = errors.gain(weights, ROWS_ONLY).is_real(errors=BY_SEGMENT_ERRORS)
        loses = _is_better(errors, ROWS_ONLY, weights)
        return self._scored & np.where(self._by_segment, ~gains, loses)

    def _split_for_row_model(self, regular: bool) -> tuple[np.ndarray, np.ndarray]:
        """The piece's latest rows, and the rows to learn from. A long table has enough of those outside the piece."""
        time = self.piece.line.time
        if len(self.others) > len(time) / 2:
            return np.zeros(len(time), bool), self.others
        ongoing = (regular or self.columns.placing.dated) and len(np.unique(time)) >= ONGOING_TIMES
        late = (time > np.quantile(time, 1 - LATE_SHARE)) & ongoing
        return late, np.concatenate([self._rest.x[~late], self.others])

    def _all_rows(self) -> np.ndarray:
        """In the table's own order, so that a short table gets the same row model as with no time and no groups."""
        return np.concatenate([self.piece.x[np.argsort(self.piece.rows)], self.others])

    def _row_model(self, x: np.ndarray, settings: AutoSettings) -> TableAuto:
        """It keeps the rows, and trains when it is first prepared or asked for a fill."""
        row_model = TableAuto(self.columns.table, settings, self.run)
        row_model.fit(x)
        return row_model

    def _constant_within_groups(self) -> np.ndarray:
        """From the past alone there are none, since a group's one fill would rest on its later rows."""
        changes = np.diff(self._modelled.x, axis=0)[~self.piece.line.first[1:]]
        constant = ((changes == 0).sum(0) >= FEWEST_REPEATS) & ~(np.abs(changes) > 0).any(0)
        return self.columns.indices[constant & self._by_segment & (not self.columns.placing.past_only)]

    def _held_out(self, model: PointModel, predictions: np.ndarray, row_fills: np.ndarray) -> State:
        """The fills of the held cells, from predictions that were made without them. They calibrate the intervals,
        and show the guard which relations hold."""
        predictions = with_row_fills(self.columns, predictions, row_fills)
        # With no core, the row model fills no leftover cells, since it may have learnt from the held ones.
        no_leftovers = replace(self._rest, core=np.zeros(len(self.held), bool))
        fills = np.nan_to_num(model.stacked(no_leftovers, predictions, row_fills))
        guard = Guard.fit(self.columns, self.piece.x, self.span).validated(self.piece, self.held, fills)
        return guard.state | {
            "held.column": self._modelled_held.nonzero()[1],
            "held.truth": self.piece.x[self.held],
            "held.guess": guard.limited_fills(self._rest, fills)[self.held],
            "held.signs": model.features(self._rest, predictions)[:, self._modelled_held],
        }


def _if_better(errors: ValidationErrors, used: np.ndarray, without: np.ndarray, least_gain: float) -> np.ndarray:
    """The weights with the row model, in the columns where they really gain on those without it."""
    weights = errors.weights(used)
    return np.where(_is_better(errors, weights, without, least_gain)[:, None], weights, without)


def _is_better(
    errors: ValidationErrors, weights: np.ndarray, baseline: np.ndarray, least_gain: float = 0
) -> np.ndarray:
    gain = errors.gain(weights, baseline)
    return gain.is_real(least_gain) & (gain.units >= FEWEST_RUNS)
