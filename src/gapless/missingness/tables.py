"""Gaps for tables, on top of their natural ones. Exactly `rate` of the eligible cells are hidden.

A cell is eligible if it is observed and its column is modelled: keys and free text are not.
A mechanism gives each cell log-odds, and the cells with the highest noisy log-odds are hidden.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from gapless.base.errors import InputError
from gapless.codecs.table.frames import FrameCodec

STRENGTH = 1.5  # log-odds per standard deviation of what drives the gaps


def mcar(values: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    return np.zeros(values.shape)


def mar(values: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """A few driver columns lose nothing, and decide the odds in the others."""
    columns = values.shape[1]
    varying = rng.permutation(np.flatnonzero(np.nanstd(values, axis=0) > 0))
    if columns < 2 or not len(varying):
        raise InputError("mar needs two columns or more, and one that varies")
    fullest = varying[np.argsort(np.isnan(values[:, varying]).mean(0).round(1), kind="stable")]
    drivers = fullest[: max(1, int(columns * min(0.25, (1 - rate) / 2)))]
    odds = STRENGTH * _standard(_standard(values[:, drivers]) @ rng.normal(size=(len(drivers), columns)))
    odds[:, drivers] = -np.inf
    return odds


def mnar(values: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Larger values, and rarer labels, go missing more often."""
    return STRENGTH * _standard(values)


def _standard(values: np.ndarray) -> np.ndarray:
    """Standardised ranks, so that an outlier does not take all the gaps; 0 at natural gaps."""
    ranks = pd.DataFrame(values).rank()
    return ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()


Mechanism = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]
MECHANISMS: dict[str, Mechanism] = {"mcar": mcar, "mar": mar, "mnar": mnar}


def hidden_cells(
    table: pd.DataFrame, mechanism: str, rate: float, rng: np.random.Generator, cuts: Sequence[int] = ()
) -> np.ndarray:
    """The rate holds in each of the parts that `cuts` divides the rows into."""
    codec, hidden = FrameCodec.fit(table), np.zeros(table.shape, bool)
    values, modelled = codec.encode(table), [place for place, _ in codec.modelled]
    observed = ~np.isnan(values)
    if not round(rate * observed.sum()):
        return hidden
    everywhere = np.where(observed, MECHANISMS[mechanism](values, rate, rng) + rng.logistic(size=values.shape), -np.inf)
    for odds, seen, part in zip(*(np.split(array, cuts) for array in (everywhere, observed, hidden)), strict=True):
        count, possible = round(rate * seen.sum()), np.isfinite(odds).sum()
        if count > possible:
            raise InputError(
                f"{mechanism} cannot hide {rate:.0%} of this table's cells; allowed: up to {possible / seen.sum():.0%}"
            )
        if count:
            part[:, modelled] = odds >= np.partition(odds, -count, None)[-count]
    return hidden
