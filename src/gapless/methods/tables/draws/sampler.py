"""Completed copies of a table, or of new rows, each under its own draw of the models' parameters."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gapless.base.run import Run
from gapless.base.threads import slices
from gapless.codecs.layout import Layout
from gapless.methods.tables.draws.chains import CHAINS, LAP, Chains, Step, steps_for
from gapless.methods.tables.draws.conditionals import Conditional
from gapless.methods.tables.draws.donors import Contest, Donors, favours_donors
from gapless.methods.tables.draws.rows import Columns, Rows
from gapless.methods.tables.draws.ties import Ties
from gapless.methods.tables.draws.variables import Variable

FITTED_CELLS, FEWEST_FITTED_ROWS = 600_000, 2_000  # a longer table is fitted on a random sample of this size
DONOR_SWEEPS = 2
CATCHING_UP = 3  # draws, in which a model's mode moves from the rows that chose it to a chain's
NEW_ROW_LAPS = 5
DRAWN_FEATURES = 2**22  # of new rows, held at a time


@dataclass
class Parameters:
    """A draw of the models' parameters for each chain, given one of their kept states."""

    conditionals: dict[Step, Conditional] = field(default_factory=dict)
    ties: Ties | None = None


class Sampler:
    """The chains run until they agree, and then only as far as the draws that are asked for."""

    def __init__(self, layout: Layout, x: np.ndarray, run: Run) -> None:
        self.layout, self.run = layout, run
        self.columns = Columns([Variable.of(layout, column, codes) for column, codes in enumerate(x.T)])
        if len(x) > (most := max(FEWEST_FITTED_ROWS, FITTED_CELLS // x.shape[1])):
            x = x[run.rng("sampler").permutation(len(x))[:most]]
        self.x = x
        self.chains = Chains(self.columns, self.columns.decode(x), layout.relations, run)
        self.models: dict[Step, tuple[Conditional, Donors | None]] = {}
        self._settled = self.chains.sample()
        self._contests = {step: self._contest(step) for step in self.chains.steps}
        self._favoured = favours_donors([each for each in self._contests.values() if each])
        self._drawn: dict[int, Parameters] = {}
        self._lock = threading.Lock()

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        """x with its gaps drawn. Equal numbers share one draw of the parameters."""
        missing, filled = np.isnan(x), x.astype(np.float32)
        holed = np.flatnonzero(missing.any(1))
        steps, fitted = steps_for(missing.T, self.layout.relations), self._places(x[holed])
        with self._lock:
            cells, donors = self.chains.state(number // CHAINS), {step: self.model(step)[1] for step in steps}
            parameters = self._parameters(number // CHAINS, steps) if fitted is None else Parameters()
        chain = slice(number % CHAINS, number % CHAINS + 1)
        size = len(holed) if fitted is not None else DRAWN_FEATURES // len(self.columns.owner)
        for part in slices(len(holed), size):
            if fitted is None:
                rows = self._settle(x[holed[part]], parameters, steps, chain, rng)
            else:
                values = self._completed(cells[chain]).take(fitted, 2)
                rows = Rows(self.columns, values, missing[holed].T, chain)
            self._borrow(rows, donors, number, rng)
            filled[holed[part]] = self.columns.encode(rows.values[0])
        return np.where(missing, filled, x)

    def model(self, step: Step) -> tuple[Conditional, Donors | None]:
        """How these gaps are drawn. For a column that was complete, it is chosen when new rows first need it."""
        if step not in self.models:
            contest = self._contests[step] if step in self._contests else self._contest(step)
            donors = contest.winner(self._favoured, self.run.rng("donors", str(step))) if contest else None
            self.models[step] = self.chains.planner.conditional(step.column, step.without), donors
        return self.models[step]

    def _contest(self, step: Step) -> Contest | None:
        planner, rng = self.chains.planner, self.run.rng("contest", str(step))
        guide, rival = planner.family(step.column, step.without), planner.conditional(step.column, step.without)
        return Contest.hold(self._settled, guide, rival, step.without, rng)

    def _places(self, holed: np.ndarray) -> np.ndarray | None:
        """Where these rows are among the fitted ones, if they are exactly those with gaps, in whatever order."""
        own = np.flatnonzero(self.chains.rows.missing.any(0))
        if len(own) != len(holed):
            return None
        given, fitted = (np.nan_to_num(each, nan=np.inf) for each in (holed, self.x[own]))
        if np.array_equal(given, fitted):
            return own
        first, second = np.lexsort(given.T), np.lexsort(fitted.T)
        return own[second][np.argsort(first)] if np.array_equal(given[first], fitted[second]) else None

    def _completed(self, cells: np.ndarray) -> np.ndarray:
        values = np.repeat(self.chains.rows.values[:1], len(cells), 0)
        values[:, self.chains.rows.missing] = cells
        return values

    def _parameters(self, state: int, steps: list[Step]) -> Parameters:
        """Each has its own random stream, so the order of the calls changes nothing."""
        chains, parameters = self.chains, self._drawn.setdefault(state, Parameters())
        if wanted := [step for step in steps if step not in parameters.conditionals]:
            rows = Rows(self.columns, self._completed(chains.state(state)), chains.rows.missing)
            for step in wanted:
                conditional, rng = self.model(step)[0], self.run.rng("parameters", str((state, step)))
                for _ in range(CATCHING_UP):
                    conditional = conditional.redraw(rows, rng)
                parameters.conditionals[step] = conditional
            if chains.ties and not parameters.ties:
                parameters.ties = chains.ties.redraw(rows, self.run.rng("ties", str(state)))
        return parameters

    def _settle(
        self, x: np.ndarray, drawn: Parameters, steps: list[Step], chain: slice, rng: np.random.Generator
    ) -> Rows:
        """A short chain for rows that were not in the long ones, with the parameters held."""
        rows = Rows.at_random(self.columns, self.columns.decode(x), chain, rng)
        views = {step: view for step in steps if len((view := rows.view(step.gaps(rows.missing))).rows)}
        for _ in range(NEW_ROW_LAPS):
            if drawn.ties:
                drawn.ties.move(rows, rng)
            for step, view in [*views.items()] * LAP:
                drawn.conditionals[step].update(view, rng)
            # A row's only gap needs no second draw, unless it is chosen among trials.
            views = {
                step: view if drawn.conditionals[step].outcomes else view.where(rows.missing[:, view.rows].sum(0) > 1)
                for step, view in views.items()
            }
            views = {step: view for step, view in views.items() if len(view.rows)}
        return rows

    def _borrow(self, rows: Rows, donors: dict[Step, Donors | None], number: int, rng: np.random.Generator) -> None:
        """The last sweeps, in which donors take over in the columns where they do better."""
        rows.chains = slice(0, 1)  # their guides were fitted on one chain
        for step, lenders in [*donors.items()] * DONOR_SWEEPS:
            if lenders and len((view := rows.view(step.gaps(rows.missing))).rows):
                weights = self.run.rng("bootstrap", str((number, step))).standard_exponential(len(lenders.values))
                rows.put(step.column, view.rows, lenders.draw(view, weights, rng))

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())
