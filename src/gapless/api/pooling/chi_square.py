"""D2: one test from the χ² statistics of several imputed data sets."""

import math
import warnings
from collections.abc import Iterable
from numbers import Real

import numpy as np

from gapless.api.pooling.rubin import NO_VARIATION, JointTest
from gapless.base.errors import InputError


def pool_chi_square(statistics: Iterable[float], df: int) -> JointTest:
    """Combine a χ² statistic from each imputed data set into one test: D2 of Li, Meng, Raghunathan and Rubin (1991).

    It needs nothing but the statistics, so it serves for Pearson's, log-rank, Kruskal-Wallis and score tests. Where
    there are estimates, `Pooled.test` is more reliable.

    Parameters
    ----------
    statistics : list of float
        One for each imputed data set.
    df : int
        The degrees of freedom that each would have with complete data.

    Returns
    -------
    JointTest
        The statistic and its p-value.

    Examples
    --------
    >>> import gapless
    >>> gapless.pool_chi_square([9.1, 11.4, 8.3, 10.2], df=2).p_value < 0.05
    True
    """
    try:
        values = np.asarray(list(statistics), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"pool_chi_square needs a list of numbers, one for each imputed data set: {error}") from error
    if values.ndim != 1 or len(values) < 2 or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("pool_chi_square needs a list of two statistics or more, each a finite number of 0 or more")
    if not (isinstance(df, Real) and float(df).is_integer() and df >= 1):
        raise InputError(f"df is {df!r}; allowed: a whole number of 1 or more")
    if not np.ptp(values):
        warnings.warn(NO_VARIATION, stacklevel=2)
    return d2(values, int(df))


def d2(statistics: np.ndarray, k: int) -> JointTest:
    """With r = (1 + 1/m) var(√d):  D2 = (mean(d) / k - r (m + 1) / (m - 1)) / (1 + r)."""
    m, roots = len(statistics), np.sqrt(statistics)
    riv = (1 + 1 / m) * (roots - roots[0]).var(ddof=1)  # exactly 0 where the statistics agree
    statistic = (statistics.mean() / k - riv * (m + 1) / (m - 1)) / (1 + riv)
    return JointTest.of(statistic, k, k ** (-3 / m) * (m - 1) * (1 + 1 / riv) ** 2 if riv else math.inf, riv)
