"""Methods compared over many data sets by their ranks, after Demšar (2006)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05


@dataclass(frozen=True)
class Ranking:
    ranks: pd.DataFrame  # a row per data set, and a column per method, the best first

    @classmethod
    def of(cls, losses: pd.DataFrame) -> "Ranking":
        """A missing loss ranks last, and equal ones share their ranks."""
        ranks = losses.rank(axis=1, na_option="bottom")
        return cls(ranks[ranks.mean().sort_values(kind="stable").index])

    @property
    def mean(self) -> pd.Series:
        return self.ranks.mean()

    @property
    def testable(self) -> bool:
        return min(self.ranks.shape) > 1

    def friedman(self) -> tuple[float, float]:
        """The statistic, corrected for ties, and its p-value. For ranks r of k methods on n data sets,

            chi^2 = (k - 1) sum_j (sum_i d_ij)^2 / sum_ij d_ij^2,  with d = r - (k + 1) / 2.

        SciPy's function is the same, but refuses two methods.
        """
        count = self.ranks.shape[1]
        centred = self.ranks.to_numpy() - (count + 1) / 2
        statistic = (count - 1) * np.square(centred.sum(0)).sum() / (np.square(centred).sum() or 1)
        return float(statistic), float(stats.chi2.sf(statistic, count - 1))

    @property
    def critical_difference(self) -> float:
        """Nemenyi's: two mean ranks differ if they are q sqrt(k (k + 1) / 12 n) apart, for the studentised range q."""
        datasets, count = self.ranks.shape
        return float(
            stats.studentized_range.ppf(1 - LEVEL, count, np.inf) * np.sqrt(count * (count + 1) / 12 / datasets)
        )

    def groups(self) -> list[tuple[int, int]]:
        """The first and last place of each longest run of methods that cannot be told apart.
        If Friedman's test finds no difference, then no pair is tested, and all form one."""
        mean = self.mean.to_numpy()
        if self.friedman()[1] >= LEVEL:
            return [(0, len(mean) - 1)]
        lasts = (np.searchsorted(mean, mean + self.critical_difference) - 1).tolist()
        return [(first, last) for first, last in enumerate(lasts) if last > first and lasts.index(last) == first]
