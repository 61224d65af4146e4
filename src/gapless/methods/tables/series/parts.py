"""The trained parts of `auto` in context, rebuilt from its state, and how they are trained."""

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
from gapless.methods.tables.series.mixing import CORRECTED, FROM_PLAIN, ROWS, SMOOTHER
from gapless.methods.tables.series.network import Corrector, Example
from gapless.methods.tables.series.pieces import Piece
from gapless.methods.tables.series.smoother import Smoother
from gapless.methods.tables.series.timeline import Timeline
from gapless.methods.tables.series.view import View
from gapless.nets.devices import computing, seeded
from gapless.nets.training import restore, weights_of

ROUNDS = 8
WEIGHING_SHARE, WEIGHING_CELLS, MOST_WEIGHINGS = 0.1, 2_500, 12  # hidden cells that each column should get
NETWORK_ROWS, NETWORK_COLUMNS = 1_500, 200  # it needs so many rows, and takes so many one-hot columns at most
LESSON_SHARE, LESSON_CELLS, MOST_LESSONS = 0.15, 2_500_000, 40
PLAIN_EFFORT = 1.5  # the network that starts from the interpolation has more to learn, and its lessons cost less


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
    def networks(self) -> dict[int, Any]:
        """By their numbers among the parts."""
        parts = [part for part in (CORRECTED, FROM_PLAIN) if f"network{part}.head.bias" in self.state]
        build = partial(_network, self.smoother, self.state.get("shape"))
        return {part: restore(build, self.state, self.run, f"network{part}") for part in parts}

    def guesses(self, piece: Piece) -> np.ndarray:
        """One-hot, of the parts before ROWS; the smoother's stand in for those of a network that is not there."""
        guesses = np.stack([self.smoother.fill(piece)] * ROWS)
        for part, network in self.networks.items():
            start = guesses[SMOOTHER] if part == CORRECTED else _plain(self.smoother, piece)
            with computing(self.run) as device, torch.no_grad():
                inputs = torch.tensor(network_inputs(self.smoother, piece, start), device=device)
                guesses[part] = network(inputs, torch.tensor(start, device=device)).cpu().numpy()
        return guesses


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
        for part in (CORRECTED, FROM_PLAIN) if calendar.step else (CORRECTED,):
            state |= _fit_network(part, smoother, rest, np.isnan(piece.x), run)
    guesses = Parts(view, state, run).guesses(rest)
    if short:  # in a longer table, the held cells would not move the processes
        state |= replace(fit(piece), weights=smoother.weights).state
    return state, guesses


def _network(smoother: Smoother, shape: Any) -> Corrector:
    return Corrector(smoother.layout, int(shape[0]), int(shape[1]), smoother.past_only)


def _plain(smoother: Smoother, piece: Piece) -> np.ndarray:
    return np.nan_to_num(smoother.plain(smoother.layout.one_hot(piece.x), piece.line))


def _fit_network(part: int, smoother: Smoother, piece: Piece, gaps: np.ndarray, run: Run) -> State:
    """Each lesson hides more cells, and fills them for the network to correct. Half of the lessons cut a long series
    short, so that it also learns what to do near an end."""
    line, truth, examples, rng = piece.line, smoother.layout.one_hot(piece.x), [], run.rng("lessons", str(part))
    effort = PLAIN_EFFORT if part == FROM_PLAIN else 1
    count = int(effort * np.clip(LESSON_CELLS * min(1, run.effort) / truth.size, 2, MOST_LESSONS))
    cut = Timeline(line.time, line.first | (rng.random(len(line)) < 1 / FAR) & (line.sizes[line.stretch] > 2 * FAR))
    for lines, lessons in ((line, count - count // 2), (cut if smoother.calendar.step else line, count // 2)):
        priors = smoother.priors(lines) if part == CORRECTED else None
        for _ in range(lessons):
            hidden = hide_like_gaps(gaps, line, LESSON_SHARE, rng)
            lesson = replace(piece, line=lines).without(hidden)
            start = smoother.fill(lesson, priors) if priors else _plain(smoother, lesson)
            wanted = np.where(hidden[:, smoother.layout.owner], truth, np.nan)
            examples.append(Example(network_inputs(smoother, lesson, start), start, wanted))
    shape = np.array([examples[0].inputs.shape[1], line.sizes.max() if smoother.calendar.step else 0])
    with seeded(run, "context", str(part)) as device:
        network = _network(smoother, shape).to(device)
        curve = network.learn(examples, len(line), replace(run, effort=effort * run.effort))
    return {**weights_of(network, f"network{part}"), "shape": shape, "curve": curve}
