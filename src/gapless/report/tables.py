"""What the page shows of a table besides its rankings, for the pipeline and for `gapless compare`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gapless.base.split import Roles
from gapless.report.columns import MOST_COLUMNS, column_views
from gapless.report.page import Figure, Section

STEPS = 120  # of a series in its plot
MOST_PANELS = 8


def describe_table(
    section: Section,
    own_gaps: Sequence[tuple[str, float]],
    roles: Roles,
    truths: Sequence[pd.DataFrame],
    holed: Sequence[pd.DataFrame],
    fills: Mapping[str, Sequence[pd.DataFrame]],
) -> None:
    """`own_gaps` has each column's share of gaps in the file. The other sequences have a frame per split."""
    board = section.board("imputation")
    section.filled_by = board.rivals[0].method if board else "mice"
    section.gaps = sorted((each for each in own_gaps if each[1]), key=lambda each: -each[1])[:MOST_COLUMNS]
    scored = [roles.scored(name) for name in holed[0]]
    section.columns = column_views(*(pd.concat(each).loc[:, scored] for each in (holed, fills[section.filled_by])))
    shown = {name: fills[name][0] for name in dict.fromkeys([section.filled_by, "interpolate"]) if name in fills}
    numbers = [place for place, dtype in enumerate(holed[0].dtypes) if scored[place] and dtype.kind == "f"]
    if roles.time and numbers:
        section.figures.append(_stretch(section.dataset, roles, numbers[:MOST_PANELS], truths[0], holed[0], shown))


def _stretch(
    dataset: str,
    roles: Roles,
    numbers: list[int],
    truth: pd.DataFrame,
    holed: pd.DataFrame,
    fills: Mapping[str, pd.DataFrame],
) -> Figure:
    """Of the longest series among the test rows."""
    from gapless.report.figures import series_lines

    series = truth.groupby(roles.group, dropna=False).ngroup() if roles.group else pd.Series(0, truth.index)
    times = truth[roles.time[0]][series == series.mode()[0]].dropna().sort_values(kind="stable").head(STEPS)
    axis = (times.to_numpy() * 86_400).round().astype("M8[s]") if roles.time[0] in roles.days else times.to_numpy()
    true, seen, *filled = (frame.iloc[times.index, numbers] for frame in (truth, holed, *fills.values()))
    guesses = {name: np.where(seen.isna(), each, np.nan) for name, each in zip(fills, filled, strict=True)}
    which = "the longest test series" if roles.group else "the test rows"
    caption = f"The first {len(times)} steps of {which}: observed values, the hidden ones, and their fills."
    return Figure(f"series-{dataset}", caption, series_lines(axis, true, seen.notna().to_numpy(), guesses))
