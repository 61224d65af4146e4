"""Low values go missing more often where an instrument fails to detect them, as in mass spectrometry.

If the log-odds of a gap fall by b for each unit of the value, the gaps' distribution is that of the observed values,
tilted by exp(-b x). For a normal one with the variance Ψ, that lowers the mean by b Ψ (Li and Smyth, 2023, "Neither
random nor censored").

No data show b by themselves, since the values in the gaps are never seen. In a wide table, a row's other columns
predict each cell well, and b is taken from those predictions, as the slope of a linear discriminant that all columns
share. That assumes that they bear on a gap only through its value. So the table must also show the mark of a detection
limit: the columns with lower values have more gaps.
"""

import numpy as np

from gapless.schema.layout import Layout
from gapless.stats.linear.factors import Factors

EVIDENCE = 5  # standard errors of the rank correlation between the columns' levels and their shares of gaps


def detection_shifts(layout: Layout, model: Factors, x: np.ndarray) -> np.ndarray:
    """By column, what to add to a gap's prediction: nothing without that mark."""
    shifts, gaps = np.zeros(x.shape[1], np.float32), np.isnan(x)
    numbers = np.array([j for j in layout.domains if gaps[:, j].any() and not gaps[:, j].all()], int)
    levels = np.array([layout.domains[j].scale.decode(np.zeros(())) for j in numbers])
    gaps, places = gaps[:, numbers], layout.starts[numbers]
    if _rank_correlation(levels, gaps.mean(0)) * len(numbers) ** 0.5 > -EVIDENCE:
        return shifts
    common = model.common(layout.one_hot(x))[:, places]
    at_gaps, elsewhere = ((common * cells).sum(0) / cells.sum(0) for cells in (gaps, ~gaps))
    variances, weights = np.square(common - np.where(gaps, at_gaps, elsewhere)).mean(0), gaps.var(0)
    slope = max(0, weights @ (elsewhere - at_gaps) / (weights @ variances + 1e-9))
    shifts[numbers] = -slope * model.noise[places]
    return shifts


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Equal values share a rank."""
    ranks = [np.searchsorted(np.sort(each), each) for each in (first, second)]
    varies = len(first) and all(np.ptp(each) for each in ranks)
    return float(np.asarray(np.corrcoef(ranks))[0, 1]) if varies else 0.0
