"""What the page shows of a table's columns: where the gaps are, and fills against observed values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MOST_COLUMNS = 24
BINS = 12
MOST_LABELS = 6


@dataclass(frozen=True)
class ColumnView:
    name: str
    gaps: float
    numeric: bool
    labels: list[str]  # of the bars; for a number, the two ends of the axis
    observed: list[float]
    filled: list[float]


def column_views(holed: pd.DataFrame, filled: pd.DataFrame) -> list[ColumnView]:
    """The columns with the most gaps first."""
    views = []
    for place in np.argsort(-holed.isna().mean().to_numpy(), kind="stable")[:MOST_COLUMNS]:
        column = holed.iloc[:, place]
        seen, new = column.dropna(), filled.iloc[column.isna().to_numpy(), place].dropna()
        if seen.empty:
            continue
        if numeric := column.dtype.kind == "f":
            low, high = seen.quantile([0.005, 0.995], interpolation="nearest")
            bins = int(min(BINS, high - low + 1)) if (seen % 1 == 0).all() else BINS
            labels = [f"{low:.4g}", f"{high:.4g}"]
            counts = [np.histogram(values.clip(low, high), bins, (low, high))[0] for values in (seen, new)]
        else:
            labels = seen.value_counts().index[:MOST_LABELS].tolist()
            counts = [values.value_counts().reindex(labels, fill_value=0).to_numpy() for values in (seen, new)]
        shares = [(count / max(1, len(values))).tolist() for count, values in zip(counts, (seen, new), strict=True)]
        views.append(ColumnView(str(column.name), float(column.isna().mean()), numeric, labels, *shares))
    return views
