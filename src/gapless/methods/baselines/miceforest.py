"""Fill each column in turn by a forest on the others: chained equations with LightGBM, by the miceforest library.

Each iteration sets x_j = forest_j(the other columns) in the gaps. The library's mean matching, which would draw an
observed value near that prediction, is off, since a point fill is wanted.
"""

import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from gapless.base.apart import call_apart
from gapless.base.settings import Settings
from gapless.methods.base import Method
from gapless.schema.layout import Layout, observed_mean

MOST_COLUMNS = 300  # Each column has a forest over all the others, so the work grows with the square of their number.
FEWEST_OBSERVED = 10  # LightGBM cannot bag fewer rows; such columns get their mean or mode.
LEAVES = 128  # This is the library's default. It sets memory aside for each, and no tree has more than it has rows.
APART = sys.platform == "darwin"  # There LightGBM and torch each bring an OpenMP, and together they crash.

Forests = tuple[tuple[int, str], ...]  # in the order of training: a column, and its forest as LightGBM's text


class MiceforestSettings(Settings):
    #: How often every column's forest is grown.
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
        x = self._without_rare_levels(x)
        self.means = np.where(self.layout.categorical, 0, observed_mean(x))
        varies = np.fmax.reduce(x) > np.fmin.reduce(x)
        self.modelled = np.flatnonzero(varies & ((~np.isnan(x)).sum(0) >= FEWEST_OBSERVED))
        seed = int(self.run.rng("miceforest").integers(2**31))
        self.forests: Forests = ()
        if len(self.modelled) > 1:
            self.forests = _with_lightgbm(_train, self._frame(x), self.settings.iterations, seed)

    def fill(self, x: np.ndarray) -> np.ndarray:
        """Replays the library's models from the mean and mode. Its own `impute_new_data` starts from
        random values, which would make a row's fill depend on its batch."""
        x = self._without_rare_levels(x)
        missing = np.isnan(x)
        return _with_lightgbm(_replay, self.forests, self.layout.levels, np.where(missing, self.means, x), missing)


def _with_lightgbm(function: Callable[..., Any], *arguments: Any) -> Any:
    return call_apart(function, *arguments) if APART else function(*arguments)


@contextmanager
def _random_state_kept() -> Iterator[None]:
    """Importing LightGBM can import rich, which draws from Python's global generator."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


class _Texts(dict[tuple[str, int, int], Any]):
    """Takes the library's forests as they are trained. As text, each is rid of its training's megabytes."""

    def __setitem__(self, key: tuple[str, int, int], forest: Any) -> None:
        super().__setitem__(key, forest.model_to_string())


def _train(frame: pd.DataFrame, iterations: int, seed: int) -> Forests:
    with _random_state_kept():
        from miceforest import ImputationKernel

    with warnings.catch_warnings(action="ignore"):
        kernel = ImputationKernel(
            frame,
            variable_schema=list(frame.columns),  # also those without gaps, which new data may have
            mean_match_candidates=0,  # its most accurate setting
            random_state=seed,
        )
        kernel.models = _Texts()
        kernel.mice(iterations, deterministic=True, force_col_wise=True, num_leaves=min(LEAVES, max(2, len(frame))))
    return tuple((int(name[1:]), text) for (name, _, _), text in kernel.models.items())


@lru_cache(maxsize=1)
def _boosters(forests: Forests) -> list[tuple[int, Any]]:
    with _random_state_kept():
        from lightgbm import Booster

    return [(column, Booster(model_str=text)) for column, text in forests]


def _replay(forests: Forests, levels: tuple[int, ...], filled: np.ndarray, missing: np.ndarray) -> np.ndarray:
    for column, forest in _boosters(forests):
        if (gaps := missing[:, column]).any():
            inputs = [int(name[1:]) for name in forest.feature_name()]
            predicted = forest.predict(filled[gaps][:, inputs])
            if levels[column] > 2:  # a probability for each level
                predicted = predicted.argmax(1)
            elif levels[column]:  # the probability of the second
                predicted = predicted > 0.5
            filled[gaps, column] = predicted
    return filled


METHOD = Miceforest
