"""The two predictors that read a row's neighbours, the smoother and the network: their training and their saved state.

The network's modules are imported late, since a short table does without torch.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from gapless.base.run import Run
from gapless.methods.auto_settings import AutoSettings
from gapless.methods.base import State
from gapless.methods.temporal.blocks import BlockedProcess
from gapless.methods.temporal.calendar import Calendar
from gapless.methods.temporal.columns import ModelledColumns
from gapless.methods.temporal.holdout import HELD_SHARE, hide_like_gaps
from gapless.methods.temporal.pieces import Piece
from gapless.methods.temporal.smoother import Smoother

# The smoother's weights are fitted on enough masks to hide this many cells of a column. The most masks bound the time.
MASKED_CELLS, MOST_MASKS = 2_500, 12
# With fewer rows for each column, the process overfits the cells that a mask then hides. So it is fitted anew for each
# mask, if the table has so few cells that this is quick. Both are heuristic.
OVERFITTED_ROWS, REFITTED_CELLS = 15, 5_000
NETWORK_ROWS = 1_500  # Heuristic. The network needs this many rows.
NETWORK_EFFORT = 0.1  # Below this effort it needs more rows in proportion, or it would get only a few steps.
FORMAT2_NETWORK = "network.head.bias"


@dataclass(frozen=True)
class Predictors:
    columns: ModelledColumns
    state: State
    run: Run

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictors, (self.columns, self.state, self.run)  # and no tensor of any device

    @cached_property
    def smoother(self) -> Smoother:
        process = BlockedProcess.restore(self.columns.layout, self.columns.placing.past_only, self.state)
        return Smoother(process, self.state["corrections"])

    @cached_property
    def network(self) -> Any:
        from gapless.methods.temporal.neural import format2, training

        if FORMAT2_NETWORK in self.state:
            return format2.restore_network(self.smoother, self.state, self.run)
        return training.restore_network(self.state, self.run)

    def predict(self, piece: Piece) -> np.ndarray:
        """(2, rows, one-hot columns). Where there is no network, the smoother stands in for it."""
        linear = self.smoother.fill(piece)
        if not has_network(self.state):
            return np.stack([linear, linear])
        from gapless.methods.temporal.neural import format2, training

        if FORMAT2_NETWORK in self.state:
            return np.stack([linear, format2.corrected(self.network, self.smoother, piece, linear, self.run)])
        units, calendar = training.Units(self.columns, self.state["neural.units"]), self.smoother.process.calendar
        return np.stack([linear, training.filled(self.network, units, calendar, piece, self.run)])


def has_network(state: State) -> bool:
    return "neural.shape" in state or FORMAT2_NETWORK in state


def without_network(state: State) -> State:
    return {name: array for name, array in state.items() if not name.startswith("neural.")}


def fit_predictors(
    columns: ModelledColumns, piece: Piece, held: np.ndarray, larger: Piece, settings: AutoSettings, run: Run
) -> tuple[State, np.ndarray]:
    """Their state, and their predictions from a fit that had not seen the held cells.

    The network learns from the `larger` sample, which may overlap the piece.
    """
    layout, placing, rng = columns.layout, columns.placing, run.rng("context")
    rows, width, gaps, rest = len(held), len(layout.owner), np.isnan(piece.x), piece.without(held)
    calendar = Calendar.of(layout.one_hot(piece.x), piece.line, placing.dated, trend=not placing.past_only)
    fit_process = partial(BlockedProcess.fit, layout, calendar=calendar, past_only=placing.past_only, rng=rng)

    count = int(np.clip(MASKED_CELLS / HELD_SHARE / rows, 1, MOST_MASKS))
    masks = [hide_like_gaps(gaps, piece.line, HELD_SHARE, rng) & ~held for _ in range(count)]
    refits = rows < OVERFITTED_ROWS * width and rows * width <= REFITTED_CELLS
    smoother = Smoother.fit(fit_process(rest), rest, masks, fit_process if refits else None, settings)
    state = smoother.process.state | {"corrections": smoother.weights}

    long_enough = len(larger.x) * min(1, run.effort / NETWORK_EFFORT) >= NETWORK_ROWS
    if settings.has_component("network") and calendar.step and long_enough:
        from gapless.methods.temporal.neural.training import TrainingRows, fit_network

        hidden = np.zeros(larger.x.shape, bool)
        _, in_larger, in_piece = np.intersect1d(larger.rows, piece.rows, assume_unique=True, return_indices=True)
        hidden[in_larger] = held[in_piece]
        state |= fit_network(TrainingRows(columns, larger.without(hidden), np.isnan(larger.x), calendar), run)
    predictions = Predictors(columns, state, run).predict(rest)
    if not has_network(state):  # In a series that is long enough for the network, the held cells change little.
        state |= fit_process(piece).state
    return state, predictions
