"""Rubin's rules, for one analysis repeated on several completed copies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from gapless.base.errors import InputError


@dataclass(frozen=True)
class Pooled:
    """Floats for one quantity, and arrays for several."""

    estimate: Any
    std_error: Any
    low: Any
    high: Any
    df: Any


def pool(estimates: ArrayLike, variances: ArrayLike, df_complete: float | None = None, level: float = 0.95) -> Pooled:
    """Combine m estimates and their squared standard errors, shaped (m,) or (m, quantities).

    Given the degrees of freedom that complete data would have, those of the interval follow
    Barnard and Rubin (1999); otherwise Rubin (1987), which assumes a large sample.
    """
    values, within = np.asarray(estimates, float), np.asarray(variances, float)
    if values.shape != within.shape or values.ndim == 0 or len(values) < 2:
        raise InputError(
            f"pool needs two estimates or more, and a variance for each; got {values.shape} and {within.shape}"
        )
    if not (np.isfinite(values).all() and np.isfinite(within).all() and (within >= 0).all()):
        raise InputError("pool needs finite estimates, and finite variances of 0 or more")
    if not 0 < level < 1 or (df_complete is not None and not df_complete > 0):
        raise InputError("pool needs a level between 0 and 1, and df_complete above 0")
    copies = len(values)
    between = (1 + 1 / copies) * values.var(0, ddof=1)
    total = within.mean(0) + between
    lost = between / np.where(total > 0, total, 1)  # the share of the variance that is due to the gaps
    with np.errstate(divide="ignore"):
        inverse_df = lost**2 / (copies - 1)
        if df_complete is not None and np.isfinite(df_complete):
            inverse_df = inverse_df + (df_complete + 3) / ((df_complete + 1) * df_complete * (1 - lost))
        df = 1 / inverse_df
    estimate, error = values.mean(0), np.sqrt(total)
    reach = np.where(df > 0, stdtrit(df, (1 + level) / 2), np.inf) * error
    return Pooled(estimate, error, estimate - reach, estimate + reach, df)
