"""The tipping point of a trial over two arms: the pooled result on a grid of shifts after dropout."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gapless.api.inputs import as_given
from gapless.api.sensitivity import bisected, conclusion_of, nearest_change
from gapless.base.dropout import Dropout
from gapless.base.errors import InputError
from gapless.engine import Data
from gapless.engine.tables.completion import Wanted
from gapless.engine.tables.dropout.reading import read_trial
from gapless.engine.tables.dropout.trial import Trial
from gapless.engine.trust.agreement import disagreement
from gapless.io.output import new_file
from gapless.report.notebook import as_html
from gapless.schema.tables.shifting import Shifter

if TYPE_CHECKING:
    from gapless.api.imputer import Imputer

STEP, STEPS = 0.5, 4  # the default grid: about this many standard deviations a step, and this many steps each way
PICTURES = ("png", "pdf", "svg")
Shifts = Sequence[float] | Mapping[Any, Sequence[float]]


@dataclass(frozen=True)
class TippingGrid:
    """The result of `tipping_grid`. Printed, it says in a sentence where the conclusion changes.

    Attributes
    ----------
    alone : dict
        For each arm, the smallest shift that tips the conclusion with the other arm unshifted, or None.
    frontier : DataFrame
        For each shift of the first arm, the shift of the second at which the conclusion changes, to 1% of the grid's
        step. The reference is first, unless the shifts name the arms.
    """

    term: Any
    null: float
    table: pd.DataFrame  # the term's pooled result, indexed by the shift in each of the two arms
    frontier: pd.DataFrame
    alone: dict[str, float | None]

    def summary(self) -> pd.DataFrame:
        """The term's pooled result and its conclusion, at each pair of shifts."""
        return self.table

    def _repr_html_(self) -> str:
        return as_html(str(self), self.table.conclusion.unstack())

    def __str__(self) -> str:
        conclusion = self.table.conclusion[0.0, 0.0]
        start = f"The conclusion about {self.term} ({conclusion})"
        if tips := [f"by {shift:+.3g} in arm {arm} alone" for arm, shift in self.alone.items() if shift is not None]:
            return f"{start} tips when the draws after dropout are shifted {', or '.join(tips)}."
        ranges = (f"from {each[0]:.3g} to {each[-1]:.3g} in arm {each.name}" for each in self.table.index.levels)
        tried = f"shifts of the draws after dropout {' and '.join(ranges)}"
        if (self.table.conclusion == conclusion).all():
            return f"{start} holds for {tried}."
        return f"{start} tips only when both arms are shifted, among {tried}."

    def plot(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the grid with its frontier, as a .png, .pdf or .svg file."""
        from gapless.report.tipping import tipping_figure

        if (kind := Path(path).suffix.lower()[1:]) not in PICTURES:
            raise InputError(f"{path} must end in one of .{', .'.join(PICTURES)}")
        with new_file(Path(path), overwrite) as temporary:
            temporary.write_bytes(tipping_figure(self.table, self.frontier, str(self.term), self.null, kind))


def tipping_grid(
    imputer: "Imputer",
    X: Data,
    analyse: Callable[[Data], Any],
    dropout: Dropout,
    term: Any = None,
    *,
    shifts: Shifts | None = None,
    n: int = 20,
    null: float = 0.0,
    level: float = 0.95,
) -> TippingGrid:
    """Find how much worse or better two arms' dropouts must do to change a trial's conclusion.

    Parameters
    ----------
    imputer : Imputer
        A fitted imputer. Every shift is added to its first n draws.
    X : table
        The table with its gaps.
    analyse : callable
        It takes a completed copy of the same kind as X, and gives a fitted model or (estimates, variances).
    dropout : Dropout
        The trial's outcome and arms. The shifts come on top of its assumption, and are carried over the visits as it
        says.
    term : str, optional
        The term whose conclusion is followed, if the analysis has several.
    shifts : list or dict, optional
        One list for both arms, or a list for each of two arms by name. Zero is always tried. The default is four steps
        each way, each about half of the last visit's standard deviation.
    n : int, default 20
        The number of imputed data sets.
    null : float, default 0
        The conclusion is whether the term's interval lies above this, below it or across it.
    level : float, default 0.95
        The confidence level.

    Returns
    -------
    TippingGrid
        The pooled result at each pair of shifts, and the frontier.

    Examples
    --------
    >>> import statsmodels.formula.api as smf
    >>> import numpy as np, pandas as pd, gapless
    >>> rng = np.random.default_rng(0)
    >>> trial = pd.DataFrame({"arm": ["placebo", "drug"] * 100, "week2": rng.normal(30, 4, 200)})
    >>> trial["week4"] = (trial.week2 - 2 * (trial.arm == "drug") + rng.normal(0, 2, 200)).mask(trial.index < 50)
    >>> def ancova(copy):
    ...     return smf.ols("week4 ~ drug + week2", copy.assign(drug=1 * (copy.arm == "drug"))).fit()
    >>> dropout, imputer = gapless.Dropout(["week2", "week4"], "arm", "placebo"), gapless.Imputer().fit(trial)
    >>> gapless.tipping_grid(imputer, trial, ancova, dropout, "drug", shifts=[10], n=5).alone["drug"] > 0
    True
    """
    check_is_fitted(imputer)
    if not isinstance(n, int | np.integer) or n < 2:
        raise InputError(f"n is {n!r}; allowed: a whole number from 2")
    if dropout is None:
        raise InputError("a grid needs the trial's outcome and arm; give them as gapless.Dropout(outcome, arm)")
    data, model = imputer._rows(X), imputer._assuming(dropout)
    assert model
    drawn = replace(model, dropout=None).result(data, Wanted(range(n)))
    for note in filter(None, [*drawn.notes, disagreement(model)]):
        warnings.warn(note, stacklevel=2)
    trial, run, completed = (
        read_trial(drawn.codec, model.context, drawn.rows, dropout),
        model.method.run,
        drawn.completed,
    )
    axes = _axes(trial, shifts, completed.values[0])
    parameters = [trial.parameters(each[:, trial.drawn_columns], run, k) for k, each in enumerate(completed.values)]
    shifter = Shifter(drawn.codec, run)

    @cache
    def at(*pair: float) -> pd.Series:
        shift = {**(dropout.shift or {}), **dict(zip(axes, pair, strict=True))}
        values = [
            shifter(completed.encoded, each, trial.moves(parameters[k], shift), k)
            for k, each in enumerate(completed.values)
        ]
        copies = replace(drawn, completed=replace(completed, values=values)).copies
        results = [analyse(as_given(X, imputer._typed_as(X, copy))) for copy in copies]
        return conclusion_of(results, term, null, level)

    (first, firsts), (second, seconds) = axes.items()
    table = pd.DataFrame(
        [at(*pair) for pair in product(firsts, seconds)],
        pd.MultiIndex.from_product([firsts, seconds], names=[first, second]),
    )
    alone = {
        first: nearest_change(lambda shift: at(shift, 0.0).conclusion, firsts),
        second: nearest_change(lambda shift: at(0.0, shift).conclusion, seconds),
    }
    frontier = _frontier(lambda *pair: at(*pair).conclusion, axes)
    return TippingGrid(at(0.0, 0.0).name, null, table, frontier, alone)


def _axes(trial: Trial, shifts: Shifts | None, completed: np.ndarray) -> dict[str, list[float]]:
    """The rising shifts of each of two arms, zero among them. Unless they are named, the reference comes first."""
    if shifts is None:
        step = float(f"{STEP * completed[trial.rows[:, -1], trial.outcomes[-1]].std():.1g}")
        shifts = [float(f"{step * k:.2g}") for k in range(-STEPS, STEPS + 1)]
    if not isinstance(shifts, Mapping):
        reference = trial.dropout.reference
        first = trial.levels[0 if reference is None else trial.arm_of(reference)]
        shifts = dict.fromkeys([first, *trial.levels], shifts)
    arms = {trial.arm_of(name): each for name, each in shifts.items()}
    if len(arms) != 2:
        raise InputError(
            f"a grid is over two of the arms {', '.join(map(repr, trial.levels[:30]))}; name them, as in "
            f"shifts={{{trial.levels[0]!r}: [-2, 2], {trial.levels[1]!r}: [-2, 2]}}"
        )
    if fixed := [name for name in trial.dropout.shift or {} if trial.arm_of(name) in arms]:
        raise InputError(f"the grid shifts arm {fixed[0]!r}, so leave it out of the Dropout's own shift")
    if not trial.dropouts[list(arms)].any():
        raise InputError("no patient of these arms dropped out, so there is nothing to shift")
    return {trial.levels[arm]: _rising(each) for arm, each in arms.items()}


def _rising(shifts: Any) -> list[float]:
    numbers = pd.to_numeric(np.array(shifts, object).ravel(), errors="coerce").astype(float)
    if np.ndim(shifts) != 1 or not np.isfinite(numbers).all() or not numbers.any():
        raise InputError(f"shifts holds {shifts!r}; allowed: a list of finite amounts, not all zero")
    return sorted({0.0, *numbers.tolist()})


def _frontier(conclusion: Callable[[float, float], str], axes: dict[str, list[float]]) -> pd.DataFrame:
    """Along the second arm's shifts, wherever the unshifted conclusion holds at one and not at the next."""
    (firsts, seconds), unshifted, points = axes.values(), conclusion(0.0, 0.0), []
    for first, pair in product(firsts, pairwise(seconds)):
        along = partial(conclusion, first)
        held, tipped = pair if along(pair[0]) == unshifted else pair[::-1]
        if along(held) == unshifted != along(tipped):
            tip = bisected(along, held, tipped)
            points.append((first, tip, along(tip)))
    return pd.DataFrame(points, columns=[*axes, "conclusion"])
