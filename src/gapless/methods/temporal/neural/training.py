"""Train the network on observed cells that are hidden from it, and fill a piece with it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gapless.base.run import Run
from gapless.base.threads import slices
from gapless.methods.base import State
from gapless.methods.temporal.calendar import Calendar
from gapless.methods.temporal.columns import ModelledColumns
from gapless.methods.temporal.holdout import hide_like_gaps
from gapless.methods.temporal.neural.model import SeriesNetwork
from gapless.methods.temporal.neural.surroundings import Relations, Surroundings
from gapless.methods.temporal.neural.units import Units, unrooted
from gapless.methods.temporal.pieces import Piece
from gapless.methods.temporal.timeline import FAR, Timeline
from gapless.nets.devices import computing, seeded
from gapless.nets.training import Schedule, restore, train, weights_of

NAME = "neural"  # This begins the names of its arrays.
HIDDEN_SHARE = 0.2  # An example hides so much of the observed cells.
# The gaps to come need not be shaped like those of the fit. So in this share of the stretches of rows, single cells are
# hidden instead, and in the other share the series are cut short, so that the network learns what to do near an end.
SCATTERED_SHARE, CUT_SHARE, STRETCH = 0.5, 0.1, 192
EXAMPLE_CELLS = 1_000_000  # An example takes segments of about so many cells in all, which bounds the memory.
BATCH_GAPS, FEWEST_WINDOWS, WINDOW = 1_500, 16, 40  # A batch takes its gaps from windows of so many rows; tuned.
MOST_BATCH_ROWS = 2_000  # This bounds a step's time in a table that is mostly empty.
# The steps grow with the root of the observed cells; more overfit. The most bound the time, and are fewer in a wide
# table, where so many columns double the time of a step.
STEPS_A_ROOT, FEWEST_STEPS, MOST_STEPS, COSTLY_COLUMNS = 1.3, 200, 1_200, 100
LEARNING_RATE, WEIGHT_DECAY, LARGEST_GRADIENT = 0.015, 0.05, 0.3  # tuned
HUBER_DELTA = 4  # An error beyond so many usual ones counts as absolute, so that no outlier steers a step.
FILLED_GAPS = 8_192  # at a time


@dataclass(frozen=True)
class Example:
    around: Surroundings  # without the hidden cells
    hidden: Tensor
    truth: Tensor


@dataclass(frozen=True)
class TrainingRows:
    """The rows to learn from. `gaps` are the table's own, whose shapes the examples copy."""

    columns: ModelledColumns
    piece: Piece
    gaps: np.ndarray
    calendar: Calendar

    def some_rows(self, rng: np.random.Generator) -> np.ndarray:
        line = self.piece.line
        order = rng.permutation(len(line.sizes))
        cells_before = (line.sizes[order].cumsum() - line.sizes[order]) * len(self.columns.layout.owner)
        return np.flatnonzero(np.isin(line.segment, order[cells_before < EXAMPLE_CELLS]))

    def example(self, relations: Relations, rng: np.random.Generator) -> Example:
        rows, layout = self.some_rows(rng), self.columns.layout
        x, line = self.piece.x[rows], self.piece.line.take(rows)
        scattered, cut = rng.random((2, len(x) // STRETCH + 1)).repeat(STRETCH, 1)[:, : len(x)]
        hidden = hide_like_gaps(self.gaps[rows], line, HIDDEN_SHARE, rng)
        hidden = np.where(scattered[:, None] < SCATTERED_SHARE, rng.random(x.shape, np.float32) < HIDDEN_SHARE, hidden)
        hidden = (hidden & ~np.isnan(x))[:, layout.owner]
        cuts = (cut < CUT_SHARE) & (rng.random(len(x)) < 1 / FAR) & (line.sizes[line.segment] > 2 * FAR)
        truth, line = layout.one_hot(x), Timeline(line.time, line.first | cuts)
        past_only = self.columns.placing.past_only
        around = Surroundings.of(np.where(hidden, np.nan, truth), line, self.calendar, past_only, relations)
        return Example(around, *(torch.tensor(each, device=around.values.device) for each in (hidden, truth)))


def fit_network(training: TrainingRows, run: Run) -> State:
    layout, units, rng = training.columns.layout, Units.fit(training.columns, training.piece.x), run.rng("lessons")
    piece = replace(training.piece, x=units.encoded(training.piece.x))
    training = replace(training, piece=piece)
    with seeded(run, "context") as device:
        rows = training.some_rows(rng)
        relations = Relations.fit(layout.one_hot(piece.x[rows]), piece.line.take(rows), layout.owner)
        first = training.example(Relations(*(each.to(device) for each in vars(relations).values())), rng)
        shape = np.array([*relations.related.shape, first.around.clock.shape[1]])
        network = SeriesNetwork(*shape.tolist()).to(device)
        errors = (first.around.values - first.truth).abs().where(first.hidden, torch.nan)
        network.load_state_dict(vars(relations) | {"usual_error": errors.nanmean(0).nan_to_num(1) + 1e-3}, strict=False)
        batches = _batches(first, training, network.relations, rng)
        curvature = torch.tensor(units.curvature, device=device)
        # Under an absolute loss too, an indicator's fill is a probability, and so a mean.
        wants_mean = torch.tensor(layout.categorical[layout.owner] | (run.loss == "squared"), device=device)

        def loss(_: Tensor) -> Tensor:
            example, windows, place, column = next(batches)
            rows, unit = windows.ravel(), network.usual_error[column]
            fills = network(example.around, rows, network.row_states(example.around, windows), place, column)
            truth = example.truth[rows[place], column]
            errors = (unrooted(fills, curvature[column]) - unrooted(truth, curvature[column])) / unit
            squares = F.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=HUBER_DELTA)
            return (squares.where(wants_mean[column], errors.abs()) * unit.sqrt()).sum() / max(1, len(errors))

        steps = _steps(int(np.sum(~np.isnan(piece.x))), len(layout.owner))
        schedule = Schedule(steps, 1, LEARNING_RATE, WEIGHT_DECAY, clip=LARGEST_GRADIENT, mixed=False)
        train(network, loss, 1, schedule, run, "series")
    return {**weights_of(network, NAME), f"{NAME}.shape": shape, f"{NAME}.units": units.table}


def _steps(cells: int, columns: int) -> int:
    return int(max(FEWEST_STEPS, min(STEPS_A_ROOT * cells**0.5, MOST_STEPS / (1 + columns / COSTLY_COLUMNS))))


def _batches(
    example: Example, training: TrainingRows, relations: Relations, rng: np.random.Generator
) -> Iterator[tuple[Example, Tensor, Tensor, Tensor]]:
    """Windows of rows, and the places and columns of hidden cells in them. Each example is gone through once."""
    while True:
        rows, device = len(example.hidden), example.hidden.device
        batch_rows = min(MOST_BATCH_ROWS, BATCH_GAPS * rows / max(1, int(example.hidden.sum())))
        size = max(FEWEST_WINDOWS, round(batch_rows / WINDOW))
        starts = rng.permutation(rows // WINDOW + 1) * WINDOW + rng.integers(WINDOW)
        for batch in np.array_split(starts, max(1, len(starts) // size)):
            windows = torch.tensor((batch[:, None] + np.arange(WINDOW)) % rows, device=device)
            cells = example.hidden[windows.ravel()].nonzero()
            place, column = cells[torch.randperm(len(cells), device=device)[:BATCH_GAPS]].T
            yield example, windows, place, column
        example = training.example(relations, rng)


def restore_network(state: State, run: Run) -> torch.nn.Module:
    return restore(lambda: SeriesNetwork(*state[f"{NAME}.shape"].tolist()), state, run, NAME)


def filled(network: SeriesNetwork, units: Units, calendar: Calendar, piece: Piece, run: Run) -> np.ndarray:
    """One-hot rows."""
    with computing(run) as device, torch.no_grad():
        columns = units.columns
        y = columns.layout.one_hot(units.encoded(piece.x))
        around = Surroundings.of(y, piece.line, calendar, columns.placing.past_only, network.relations)
        rows, fills = torch.arange(len(y), device=device), around.values.clone()
        states = network.row_states(around, rows[None])
        for part in slices(len(y), FILLED_GAPS * len(y) // max(1, int(np.isnan(y).sum()))):
            place, column = (around.observed[part] == 0).nonzero().T
            fills[part][place, column] = network(around, rows[part], states[part], place, column)
        return units.decoded(fills.cpu().numpy())
