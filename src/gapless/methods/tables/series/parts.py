"""The trained parts of `auto` in context, rebuilt from its state, and how they are trained."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from gapless.base.run import Run
from gapless.methods.base import State
from gapless.methods.tables.series.calendar import Calendar
from gapless.methods.tables.series.holdout import hide_like_gaps
from gapless.methods.tables.series.inputs import FAR, network_inputs
from gapless.methods.tables.series.network import Corrector, Example
from gapless.methods.tables.series.pieces import Piece
from gapless.methods.tables.series.smoother import Smoother
from gapless.methods.tables.series.timeline import Timeline
from gapless.methods.tables.series.view import View
from gapless.nets.devices import computing, pick_device, seeded
from gapless.nets.training import restore, weights_of

ROUNDS = 8
WEIGHING_SHARE, WEIGHING_CELLS, MOST_WEIGHINGS = 0.1, 2_500, 12  # hidden cells that each column should get
NETWORK_ROWS, NETWORK_COLUMNS = 1_500, 200  # it needs so many rows, and takes so many one-hot columns at most
NETWORKS = 2  # whose mean does better than one that trains twice as long
LESSON_SHARE, LESSON_CELLS, MOST_LESSONS = 0.15, 2_500_000, 40


@dataclass(frozen=True)
class Parts:
    view: View
    state: State
    run: Run

    def __getstate__(self) -> dict[str, Any]:
        return {"view": self.view, "state": self.state, "run": self.run}  # and no tensor of any device

    @cached_property
    def smoother(self) -> Smoother:
        return Smoother.restore(self.view.layout, self.view.placing.past_only, self.state)

    @cached_property
    def networks(self) -> list[Any]:
        build, count = _builder(self.smoother, self.state["shape"]), self.state["shape"][2]
        return [restore(build, self.state, self.run, f"corrector{number}") for number in range(count)]

    def guesses(self, piece: Piece) -> np.ndarray:
        """The smoother's and the network's, one-hot; without a network, the smoother's twice."""
        guess = self.smoother.fill(piece)
        if "shape" not in self.state:
            return np.stack([guess, guess])
        networks, device = self.networks, pick_device(self.run.device)
        with computing(self.run), torch.no_grad():
            inputs = torch.tensor(network_inputs(self.smoother, piece, guess), device=device).float()
            corrected = torch.stack([network(inputs, torch.tensor(guess, device=device)) for network in networks])
        return np.stack([guess, corrected.mean(0).cpu().numpy()])


def fit_parts(view: View, piece: Piece, held: np.ndarray, run: Run) -> tuple[State, np.ndarray]:
    """The parts' state, and their guesses at the held cells from before the processes saw those."""
    layout, placing, rng, rest = view.layout, view.placing, run.rng("context"), piece.without(held)
    calendar = Calendar.of(layout.one_hot(piece.x), piece.line, placing.dated, not placing.past_only)
    count = int(np.clip(WEIGHING_CELLS / WEIGHING_SHARE / len(held), 1, MOST_WEIGHINGS))
    masks = [hide_like_gaps(np.isnan(piece.x), piece.line, WEIGHING_SHARE, rng) & ~held for _ in range(count)]
    short = len(held) < NETWORK_ROWS
    apart = short and len(layout.levels) > 1 and calendar.step > 0
    fit = partial(
        Smoother.fit, layout, calendar=calendar, past_only=placing.past_only, rounds=ROUNDS, rng=rng, also_apart=apart
    )
    smoother = fit(rest).weighed(rest, masks)
    state = smoother.state
    if len(held) * min(1, run.effort * 10) >= NETWORK_ROWS and len(layout.owner) <= NETWORK_COLUMNS:
        state |= _fit_network(smoother, rest, np.isnan(piece.x), run, rng)
    guesses = Parts(view, state, run).guesses(rest)
    if short:  # in a longer table, the held cells would not move the processes
        state |= replace(fit(piece), weights=smoother.weights).state
    return state, guesses


def _builder(smoother: Smoother, shape: np.ndarray) -> Callable[[], Corrector]:
    return lambda: Corrector(smoother.layout, int(shape[0]), int(shape[1]), smoother.past_only)


def _fit_network(smoother: Smoother, piece: Piece, gaps: np.ndarray, run: Run, rng: np.random.Generator) -> State:
    """Each lesson hides more cells and has the smoother fill them. Half of the lessons cut a long series short,
    so that the network also learns what to do near an end."""
    line, truth, examples = piece.line, smoother.layout.one_hot(piece.x), []
    count = int(np.clip(LESSON_CELLS * min(1, run.effort) / truth.size, 2, MOST_LESSONS))
    cut = Timeline(line.time, line.first | (rng.random(len(line)) < 1 / FAR) & (line.sizes[line.stretch] > 2 * FAR))
    for lines, lessons in ((line, count - count // 2), (cut if smoother.calendar.step else line, count // 2)):
        priors = smoother.priors(lines)
        for _ in range(lessons):
            hidden = hide_like_gaps(gaps, line, LESSON_SHARE, rng)
            lesson = replace(piece, line=lines).without(hidden)
            guess = smoother.fill(lesson, priors)
            wanted = np.where(hidden[:, smoother.layout.owner], truth, np.nan)
            examples.append(Example(network_inputs(smoother, lesson, guess), guess, wanted))
    shape = np.array([examples[0].inputs.shape[1], line.sizes.max() if smoother.calendar.step else 0, NETWORKS])
    state = {"shape": shape}
    with seeded(run, "context") as device:
        for number in range(NETWORKS):
            network = _builder(smoother, shape)().to(device)
            state |= {"curve": network.learn(examples, len(line), run), **weights_of(network, f"corrector{number}")}
    return state
