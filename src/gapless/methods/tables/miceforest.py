"""The miceforest library: chained LightGBM forests, without mean matching."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from gapless.base.settings import Settings
from gapless.codecs.layout import Layout, observed_mean
from gapless.methods.base import Method

MOST_COLUMNS = 300  # each column has a forest over all the others
FEWEST_OBSERVED = 10  # LightGBM cannot bag fewer rows; such columns get their mean or mode


class MiceforestSettings(Settings):
    iterations: PositiveInt = 5


class Miceforest(Method[MiceforestSettings]):
    schema = MiceforestSettings
    takes = ("tables",)
    can_save = False
    most_rows = 50_000

    @classmethod
    def refusal(cls, layout: Layout, drawing: bool = False) -> str | None:
        if not layout.image and len(layout.levels) > MOST_COLUMNS:
            return f"takes {MOST_COLUMNS} columns at most, and this table has {len(layout.levels):,}"
        return super().refusal(layout)

    def _frame(self, x: np.ndarray) -> pd.DataFrame:
        """The library needs plain names, a default index and `category` columns, none of them constant."""
        columns: dict[str, Any] = {}
        for j in self.modelled:
            levels = self.layout.widths[j] * self.layout.categorical[j]
            columns[f"c{j}"] = (
                pd.Categorical.from_codes(np.nan_to_num(x[:, j], nan=-1).astype(int), pd.RangeIndex(levels))
                if levels
                else x[:, j]
            )
        return pd.DataFrame(columns)

    def _without_rare_levels(self, x: np.ndarray) -> np.ndarray:
        """LightGBM grows a forest per level, so levels beyond the most frequent are gaps to it."""
        return np.where(self.layout.categorical & (x >= self.layout.widths), np.nan, x)

    def fit(self, x: np.ndarray) -> None:
        from miceforest import ImputationKernel

        x = self._without_rare_levels(x)
        self.plain = np.where(self.layout.categorical, 0, observed_mean(x))
        varies = np.fmax.reduce(x) > np.fmin.reduce(x)
        self.modelled = np.flatnonzero(varies & ((~np.isnan(x)).sum(0) >= FEWEST_OBSERVED))
        self.kernel = None
        if len(self.modelled) < 2:
            return
        frame = self._frame(x)
        with warnings.catch_warnings(action="ignore"):
            self.kernel = ImputationKernel(
                frame,
                variable_schema=list(frame.columns),  # also those without gaps, which new data may have
                mean_match_candidates=0,  # its most accurate setting
                random_state=int(self.run.rng("miceforest").integers(2**31)),
            )
            self.kernel.mice(self.settings.iterations, deterministic=True, force_col_wise=True)

    def fill(self, x: np.ndarray) -> np.ndarray:
        """Replays the library's models from the mean and mode. Its own `impute_new_data` starts from
        random values, which would make a row's fill depend on its batch."""
        x = self._without_rare_levels(x)
        filled = np.where(np.isnan(x), self.plain, x)
        if self.kernel is None:
            return filled
        for iteration in range(1, self.settings.iterations + 1):
            for name in self.kernel.model_training_order:
                column, forest = int(name[1:]), self.kernel.get_model(name, 0, iteration)
                gaps = np.isnan(x[:, column])
                if gaps.any():
                    guess = forest.predict(filled[gaps][:, [int(other[1:]) for other in forest.feature_name()]])
                    levels = self.layout.levels[column]
                    filled[gaps, column] = guess.argmax(1) if levels > 2 else guess > 0.5 if levels else guess
        return filled


METHOD = Miceforest
