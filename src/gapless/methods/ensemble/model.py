"""A trained ensemble, built from its arrays: its fills, and how wrong each is likely to be."""

import numpy as np

from gapless.base.errors import InputError
from gapless.base.run import Loss
from gapless.methods.auto_settings import AutoSettings
from gapless.methods.base import Assessed, HeldOut, State, part_of
from gapless.methods.ensemble.corrections import corrected
from gapless.methods.ensemble.learner import Donors, Query
from gapless.methods.ensemble.learners import asked, restored
from gapless.methods.ensemble.medians import medians
from gapless.methods.ensemble.uncertainty import Uncertainty, error_features
from gapless.schema.layout import Layout
from gapless.stats.linear.gaussian import restore_linear


class Ensemble:
    def __init__(self, layout: Layout, state: State, settings: AutoSettings, loss: Loss) -> None:
        self.layout, self.state, self.settings, self.loss = layout, state, settings, loss
        donors = Donors(state["donors"], state["completed"]) if "donors" in state else None
        self.learners = restored(layout, state, donors)
        self._uncertainty: Uncertainty | None = None

    def fill(self, x: np.ndarray) -> np.ndarray:
        query = self._asked(x)
        return self._corrected(query, query.stacked(self.state["weights"]))

    def assess(self, x: np.ndarray) -> Assessed:
        uncertainty, query = self.uncertainty, self._asked(x)
        stacked = query.stacked(self.state["weights"])
        filled = self._corrected(query, stacked)
        return Assessed(filled, uncertainty.at_gaps(error_features(query, stacked), filled, np.isnan(x)))

    @property
    def held_out(self) -> HeldOut:
        return self.uncertainty.held_out

    @property
    def uncertainty(self) -> Uncertainty:
        """It is worked out when intervals or errors are first asked for, since a plain fill does not need it."""
        if "held" not in self.state:
            raise InputError("this imputer was saved without the held-out cells that measure its errors; fit it anew")
        if self._uncertainty is None:
            fills = self.state["completed"].copy()
            fills[self.state["held"]] = self.state["held_guesses"]
            final = corrected(self.layout, fills.copy(), None, self.state, self.settings, self.loss)
            if "held_medians" in self.state:
                final[self.state["held"]] = self.state["held_medians"]
            gaussian = restore_linear(part_of(self.state, "gaussian"))
            self._uncertainty = Uncertainty(self.layout, self.state, gaussian, fills, final, self.settings)
        return self._uncertainty

    def _asked(self, x: np.ndarray) -> Query:
        return asked(self.learners, Query(self.layout, x, wants_donated="by_median" in self.state))

    def _corrected(self, query: Query, stacked: np.ndarray) -> np.ndarray:
        linear = query.predictions["gaussian"][:, self.layout.starts]
        means = corrected(self.layout, query.filled(stacked), linear, self.state, self.settings, self.loss)
        return medians(query, means, self.state, np.isnan(query.x)) if "by_median" in self.state else means
