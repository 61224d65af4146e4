"""What gaps that are not at random would do to a conclusion: the delta adjustment, and its tipping point."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gapless.api.inputs import as_given, checked_input
from gapless.api.pooling import pool
from gapless.base.errors import InputError
from gapless.engine import Data
from gapless.report.notebook import as_html
from gapless.schema.tables.cells import as_frame
from gapless.schema.tables.names import places_of

if TYPE_CHECKING:
    from gapless.api.imputer import Imputer

DEVIATIONS = (-3, -2, -1, -0.5, 0.5, 1, 2, 3)  # the default shifts, in the column's standard deviations
HALVINGS = 7  # of the step in which the conclusion changes: the tipping point is found to 1% of it


@dataclass(frozen=True)
class Sensitivity:
    """The result of `tipping_point`. Printed, it says in a sentence where the conclusion changes.

    Attributes
    ----------
    shift : float or None
        The shift nearest zero at which the conclusion changes. None if it holds at all that were tried.
    """

    column: Hashable
    term: Any
    table: pd.DataFrame  # the term's pooled result at each shift
    shift: float | None

    def summary(self) -> pd.DataFrame:
        """The term's pooled result and its conclusion, at each shift."""
        return self.table

    def _repr_html_(self) -> str:
        return as_html(str(self), self.table)

    def __str__(self) -> str:
        start = f"The conclusion about {self.term} ({self.table.conclusion[0.0]})"
        if self.shift is None:
            low, high = self.table.index[[0, -1]]
            return f"{start} holds for shifts of the draws of {self.column} from {low:.3g} to {high:.3g}."
        return f"{start} tips when the draws of {self.column} are shifted by {self.shift:+.3g}."


def tipping_point(
    imputer: "Imputer",
    X: Data,
    analyse: Callable[[Data], Any],
    column: Hashable,
    term: Any = None,
    *,
    shifts: Sequence[float] | None = None,
    rows: Any = None,
    n: int = 20,
    null: float = 0.0,
    level: float = 0.95,
) -> Sensitivity:
    """Find how far a column's draws must be wrong to change an analysis's conclusion.

    Parameters
    ----------
    imputer : Imputer
        A fitted imputer. Every shift is added to its first n draws.
    X : table
        The table with its gaps.
    analyse : callable
        It takes a completed copy of the same kind as X, and gives a fitted model or (estimates, variances).
    column : str
        The column of numbers or dates whose draws are shifted.
    term : str, optional
        The term whose conclusion is followed, if the analysis has several.
    shifts : list of float, optional
        The amounts to try, in the column's units. By default, up to three standard deviations each way.
    rows : array of bool, optional
        Keeps the shift to some rows of X, such as one arm of a trial.
    n : int, default 20
        The number of imputed data sets.
    null : float, default 0
        The conclusion is whether the term's interval lies above this, below it or across it.
    level : float, default 0.95
        The confidence level.

    Returns
    -------
    Sensitivity
        The pooled result at each shift, and the tipping point.

    Examples
    --------
    >>> import statsmodels.formula.api as smf
    >>> import pandas as pd, gapless
    >>> X = pd.read_csv("data/sample/pima.csv")
    >>> def analyse(copy):
    ...     return smf.ols("insulin ~ diabetes", copy).fit()
    >>> ill, term = X.diabetes == "pos", "diabetes[T.pos]"
    >>> tipping = gapless.tipping_point(gapless.Imputer().fit(X), X, analyse, "insulin", term, rows=ill, n=5)
    >>> tipping.shift < 0  # The difference vanishes if the ill women's missing values are low enough.
    True
    """
    check_is_fitted(imputer)
    data = checked_input(imputer, X, fitting=False)
    if getattr(data, "ndim", None) != 2:
        raise InputError("only a table has columns to shift")
    frame = as_frame(data)
    values = frame.iloc[:, places_of([str(name) for name in frame.columns], [column])[0]]
    chosen = np.ones(len(frame), bool) if rows is None else np.asarray(rows)
    if chosen.shape != (len(frame),) or chosen.dtype != bool:
        raise InputError(f"rows needs True or False for each of the {len(frame):,} rows")
    if not (values.isna().to_numpy() & chosen).any():
        raise InputError(f"column {column!r} has no gaps{'' if rows is None else ' in those rows'} to shift")
    plain = imputer.sample(data, n, start=0)
    if rows is not None and len(plain[0]) != len(frame):
        raise InputError("rows cannot choose among the rows that add_rows adds; put them in X, as rows with gaps")

    @cache
    def at(shift: float) -> pd.Series:
        copies = imputer.sample(data, n, shift={column: shift}, start=0) if shift else plain
        mixed = (_mixed(shifted, copy, chosen) for shifted, copy in zip(copies, plain, strict=True))
        results = [analyse(as_given(X, copy)) for copy in mixed]
        return conclusion_of(results, term, null, level)

    tried = sorted({0.0, *map(float, _default_shifts(values) if shifts is None else shifts)})
    table = pd.DataFrame([at(shift) for shift in tried], pd.Index(tried, name="shift"))
    return Sensitivity(column, at(0.0).name, table, nearest_change(lambda shift: at(shift).conclusion, tried))


def _default_shifts(values: pd.Series) -> list[float]:
    # An array of mixed columns holds its numbers as objects, and Arrow's dates and decimals become objects too.
    held = pd.api.types.infer_dtype(values.dropna())
    if values.dtype == object and held in ("date", "datetime"):
        values = pd.to_datetime(values)
    elif values.dtype == object and held in ("floating", "integer", "mixed-integer-float", "decimal"):
        values = values.dropna().astype(float)
    if values.dtype.kind not in "iufmM":
        raise InputError(f"a shift is for a column of numbers, and {values.name!r} holds {values.dtype}")
    deviation = values.std() / pd.Timedelta(days=1) if values.dtype.kind in "mM" else values.std()
    return [float(f"{each * deviation:.2g}") for each in DEVIATIONS]


def _mixed(shifted: Data, plain: Data, chosen: np.ndarray) -> Data:
    """Always a copy, as an analysis may change what it is given."""
    if chosen.all():
        return shifted.copy()
    if isinstance(plain, np.ndarray):
        return np.where(chosen[:, None], shifted, plain)
    return shifted.where(np.broadcast_to(chosen[:, None], plain.shape), plain)


def conclusion_of(results: list[Any], term: Any, null: float, level: float) -> pd.Series:
    """The term's pooled result, and on which side of `null` its interval lies."""
    if isinstance(results[0], tuple):
        pooled = pool([each[0] for each in results], [each[1] for each in results], level=level)
    else:
        pooled = pool(results, level=level)
    places = list(range(len(pooled.terms))) if term is None else pooled.analyses.places([term])
    if len(places) > 1:
        raise InputError(f"name one term: {', '.join(repr(pooled.terms[place]) for place in places[:30])}")
    row = pooled.summary().iloc[places[0]]
    side = "above" if row.low > null else "below" if row.high < null else "may be"
    return pd.Series({**row, "conclusion": f"{side} {null:g}"}, name=row.name)


def nearest_change(conclusion: Callable[[float], str], shifts: list[float]) -> float | None:
    """The shift nearest zero at which the conclusion changes, going out each way along these rising ones."""
    tips = []
    for side in ([shift for shift in shifts if shift > 0], [shift for shift in reversed(shifts) if shift < 0]):
        for held, tipped in pairwise([0.0, *side]):
            if conclusion(tipped) != conclusion(0.0):
                tips.append(bisected(conclusion, held, tipped))
                break
    return min(tips, key=abs, default=None)


def bisected(conclusion: Callable[[float], str], held: float, tipped: float) -> float:
    """The shift between these two at which the conclusion of `held` has just changed."""
    for _ in range(HALVINGS):
        middle = (held + tipped) / 2
        held, tipped = (middle, tipped) if conclusion(middle) == conclusion(held) else (held, middle)
    return tipped
