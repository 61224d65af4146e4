"""`auto` on a table: an ensemble for point fills and a sampler for draws. `prepare` trains either one."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gapless.methods.auto_settings import AutoSettings
from gapless.methods.base import Assessed, HeldOut, Method, State
from gapless.schema.formulas.plan import Plan
from gapless.schema.layout import Layout, too_wide

if TYPE_CHECKING:
    from gapless.methods.chained.sampler import Part, Sampler
    from gapless.methods.chained.strata import Strata
    from gapless.methods.ensemble.model import Ensemble
    from gapless.methods.wide_draws import FactorDraws

MOST_DONORS = 32_768  # a fill's time grows with them, and its error hardly falls beyond this
MOST_DONOR_CELLS = 2**23
MOST_DRAWN_COLUMNS = 1_000  # each has a model of its own, in every iteration; a wider table gets a factor model
BOUNDED = "bounded_donors"  # with gaps for their censored cells, and those cells' bounds


class TableAuto(Method[AutoSettings]):
    schema = AutoSettings
    can_draw = can_assess = preprocess = True

    @classmethod
    def refusal(cls, layout: Layout, drawing: bool = False) -> str | None:
        if (
            drawing
            and len(layout.levels) > MOST_DRAWN_COLUMNS
            and (replace(layout.plan, names=()) != Plan() or layout.censored)
        ):
            return (
                f"draws with a stated model or censored cells for {MOST_DRAWN_COLUMNS:,} columns at most, "
                f"and this table has {len(layout.levels):,}"
            )
        return super().refusal(layout) or too_wide(layout)

    def fit(self, x: np.ndarray) -> None:
        shuffled = x[self.run.rng("auto").permutation(len(x))]
        donors, others = np.split(shuffled, [min(MOST_DONORS, MOST_DONOR_CELLS // x.shape[1])])
        self.state = {"donors": donors, "others": others}

    @cached_property
    def ensemble(self) -> "Ensemble":
        from gapless.methods.ensemble.fitting import fit_ensemble
        from gapless.methods.ensemble.model import Ensemble

        state = self.state
        if "others" in state:  # as `fit` left it; a saved state is the ensemble's own
            state = fit_ensemble(self.layout, state["donors"], state["others"], self.settings, self.run)
        return Ensemble(self.layout, state, self.settings, self.run.loss)

    @cached_property
    def sampler(self) -> "Sampler | Strata | FactorDraws":
        if len(self.layout.levels) > MOST_DRAWN_COLUMNS:
            from gapless.methods.wide_draws import FactorDraws

            draws = FactorDraws(self.layout, FactorDraws.schema(), self.run)
            draws.fit(self.state["donors"])
            return draws
        from gapless.methods.chained.strata import sampler_for  # SciPy, which fills do without

        layout = self.layout if self.takes_bounds else replace(self.layout, censored=())
        return sampler_for(layout, self.state.get(BOUNDED, self.state["donors"]), self.run, self.settings)

    def keep_bounds(self, x: np.ndarray) -> None:
        self.state[BOUNDED] = x[self.run.rng("auto").permutation(len(x))[: len(self.state["donors"])]]

    @property
    def takes_bounds(self) -> bool:
        return BOUNDED in self.state

    def prepare(self, drawing: bool) -> None:
        getattr(self, "sampler" if drawing else "ensemble")

    def sampler_parts(self) -> "list[Part]":
        return getattr(vars(self).get("sampler"), "parts", [])

    def fill(self, x: np.ndarray) -> np.ndarray:
        return self.ensemble.fill(x)

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        return self.sampler.draw(x, number, rng)

    def assess(self, x: np.ndarray) -> Assessed:
        return self.ensemble.assess(x)

    def has_held_out(self) -> bool:
        return "others" in self.state or "held" in self.state

    def held_out(self) -> HeldOut:
        return self.ensemble.held_out

    def whole_state(self) -> State:
        return self.ensemble.state | ({BOUNDED: self.state[BOUNDED]} if self.takes_bounds else {})

    def shared_state(self, private: np.ndarray) -> State:
        from gapless.methods.ensemble.sharing import shared_state

        return shared_state(self.layout, self.ensemble.state, private, self.run.rng("sharing"))

    def shortfall(self) -> str:
        cost = float(self.state["cost"])
        change = f"{cost:.0%} higher" if cost >= 0.005 else "no higher"
        measured = f"its held-out error is {change}" if np.isfinite(cost) else "too few cells were held out to say more"
        parts = "its Gaussian model and its network" if "network.stem" in self.state else "its Gaussian model"
        return f"fills from {parts} alone; {measured}"
