"""Survival curves of several imputed data sets, pooled time by time on the scale log(-log S) (Marshall et al. 2009)."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from gapless.api.pooling.cox import COX_MODELS, Cox, cox_models
from gapless.api.pooling.fits import analyses_of, frame_of, model_list
from gapless.api.pooling.fitted_models import class_name
from gapless.api.pooling.rubin import NO_VARIATION, rubins_rules
from gapless.base.errors import InputError

KAPLAN_MEIER, AALEN_JOHANSEN = "lifelines.KaplanMeierFitter", "lifelines.AalenJohansenFitter"


@dataclass(frozen=True)
class Curve:
    """A step function that is 1 before its first time. For competing risks, it is 1 less the cumulative incidence."""

    times: np.ndarray
    survival: np.ndarray
    variance: np.ndarray
    end: float  # of follow-up, after which the curve is not known

    def equals(self, other: "Curve") -> bool:
        return np.array_equal([self.times, self.survival], [other.times, other.survival])

    def at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps = np.searchsorted(self.times, times, "right")
        return np.r_[1, self.survival][steps], np.r_[0, self.variance][steps]


def pool_survival(
    fits: Iterable[Any], rows: Any = None, *, times: Any = None, data: Any = None, level: float = 0.95
) -> pd.DataFrame:
    """Pool a survival or cumulative incidence curve, with its pointwise interval.

    Parameters
    ----------
    fits : list
        One for each imputed data set: lifelines' Kaplan-Meier, Aalen-Johansen or Cox fitters, or statsmodels' PHReg.
    rows : DataFrame, optional
        For a Cox model, the covariates, with a row for each curve.
    times : list of float, optional
        Where to give the curve. By default, at every event time.
    data : list of DataFrame, optional
        For lifelines' Cox fits, the frames that they were fitted to.
    level : float, default 0.95
        The confidence level.

    Returns
    -------
    DataFrame
        For each time: survival or incidence, std_error, low, high, df and fmi.

    Examples
    --------
    >>> import gapless
    >>> from lifelines import KaplanMeierFitter
    >>> months = [[2, 5, 7, 9], [2, 3, 7, 9]]  # The second patient's time was drawn twice.
    >>> curve = gapless.pool_survival([KaplanMeierFitter().fit(each) for each in months], times=[4])
    >>> curve.survival.round(2).tolist()
    [0.64]
    """
    models = model_list(fits, "pool_survival")
    kind, *others = dict.fromkeys(map(class_name, models))
    if others or kind not in (KAPLAN_MEIER, AALEN_JOHANSEN, *COX_MODELS):
        raise InputError(
            f"pool_survival takes Kaplan-Meier, Aalen-Johansen or Cox fits, all of one kind; "
            f"got {', '.join([kind, *others])}"
        )
    if not 0 < level < 1:
        raise InputError(f"level is {level!r}; allowed: between 0 and 1")
    if (rows is None) == (kind in COX_MODELS):
        raise InputError(
            "a Cox model needs rows, a frame of covariates with a row for each curve; other fits take none"
        )
    wanted = None if times is None else _checked_times(times)
    if kind in COX_MODELS:
        rows = frame_of(rows, "rows")
        if not len(rows):
            raise InputError("rows is empty; give a row for each curve")
        by_row = list(zip(*(_cox_curves(cox, rows) for cox in cox_models(models, data)), strict=True))
        table = pd.concat([_pooled(curves, wanted, level) for curves in by_row], keys=rows.index)
        table = table.rename_axis([*(name or "row" for name in rows.index.names), "time"])
    else:
        by_row = [tuple(_product_limit(fit) for fit in models)]
        table = _pooled(by_row[0], wanted, level)
    if all(each.equals(curves[0]) for curves in by_row for each in curves):
        warnings.warn(NO_VARIATION, stacklevel=2)
    if kind == AALEN_JOHANSEN:
        table = table.assign(survival=1 - table.survival, low=1 - table.high, high=1 - table.low)
        return table.rename(columns={"survival": "incidence"})
    return table


def _checked_times(times: Any) -> np.ndarray:
    try:
        wanted = np.atleast_1d(np.asarray(times, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"times must be numbers, in the units of the durations: {error}") from error
    if wanted.ndim != 1 or not np.isfinite(wanted).all():
        raise InputError("times must be a list of finite numbers")
    return wanted


def _cox_curves(cox: Cox, rows: pd.DataFrame) -> list[Curve]:
    return [
        Curve(times, np.exp(-hazard), variance * np.exp(-2 * hazard), end)
        for times, hazard, variance, end in cox.cumulative_hazards(rows)
    ]


def _product_limit(fit: Any) -> Curve:
    """The Aalen-Johansen estimate, which with one cause is Kaplan and Meier's, and has Greenwood's variance.

    At time j, n are at risk, d have an event of any cause and e one of interest. With S the share free of any event
    just before, the incidence is F = Σ S e / n, and by the delta method

        var(F) = Σ (F - Fⱼ)² d / (n (n - d)) + Σ S² e (n - e) / n³ - 2 Σ (F - Fⱼ) S e / n²
    """
    if not hasattr(fit, "_estimate_name"):
        raise InputError(f"pool_survival was given a {type(fit).__name__} that is not fitted; call its fit first")
    if fit._censoring_type.name != "RIGHT":
        raise InputError("pool_survival takes right-censored times only, as `fit` reads them")
    table = _with_ties(fit.event_table, getattr(fit, "_jitter_level", 0))
    at_risk = np.r_[table.entrance.iloc[0], (table.entrance - table.removed).cumsum().iloc[:-1]]  # entry follows events
    happened = table.observed.to_numpy() > 0
    n, d = at_risk[happened], table.observed.to_numpy(float)[happened]
    e = table[getattr(fit, "label_cmprisk", "observed")].to_numpy(float)[happened]

    left = np.where(np.isclose(n, d, rtol=1e-9, atol=0), 0, n - d)  # sums of weights are not exact
    free = np.cumprod(np.r_[1, left / n])
    before, after = free[:-1], free[1:]
    incidence = np.cumsum(before * e / n)
    survival = np.where(incidence > 0, after + np.cumsum(before * (d - e) / n), 1)  # 1 - F, and exact at 0 and 1
    a, b = np.divide(d, n * left, out=np.zeros_like(d), where=left > 0), before * e / n**2
    variance = survival**2 * a.cumsum() - 2 * survival * (a * survival).cumsum() + (a * survival**2).cumsum()
    variance += (before**2 * e * (n - e) / n**3).cumsum() - 2 * ((b * survival).cumsum() - survival * b.cumsum())
    end = np.inf if free[-1] == 0 else float(table.index[-1])
    return Curve(table.index.to_numpy(float)[happened], survival, np.maximum(variance, 0), end)


def _with_ties(table: pd.DataFrame, jitter: float) -> pd.DataFrame:
    """lifelines' Aalen-Johansen fitter breaks ties at random, so half of the events at time 12 would come after it.

    That can be undone where all the times lie within the jitter of a grid ten times as coarse.
    """
    if not jitter:
        return table
    times = table.index.to_numpy(float)
    rounded = times.round(-math.ceil(math.log10(jitter)) - 1)
    return table.groupby(rounded).sum() if np.abs(times - rounded).max() <= jitter else table


def _pooled(curves: tuple[Curve, ...], wanted: np.ndarray | None, level: float) -> pd.DataFrame:
    """log(-log S) is infinite where a curve is still 1 or already 0, so at those times S itself is pooled."""
    end = min(curve.end for curve in curves)
    times = np.unique(np.concatenate([[0, end], *(curve.times for curve in curves)]))
    times = times[np.isfinite(times) & (times <= end)]
    survival, variance = np.stack([curve.at(times) for curve in curves], 1)  # each (copies, times)
    early = (survival == 1).any(0)
    inside = ~early & (survival > 0).all(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.where(inside, np.log(-np.log(survival)), survival)
        variances = np.where(inside, variance / _slope(survival) ** 2, variance)
    pooled = rubins_rules(analyses_of(values, variances, None), level)
    with np.errstate(over="ignore"):
        on_its_scale = np.array([pooled.estimate, pooled.low, pooled.high])
        transformed_back = np.exp(-np.exp([pooled.estimate, pooled.high, pooled.low]))
    estimate, low, high = np.where(inside, transformed_back, on_its_scale.clip(0, 1))
    error = pooled.std_error * np.where(inside, _slope(estimate), 1)
    # The curve must not rise where the scale changes. Only the times that were pooled as S can move.
    estimate[~early] = np.minimum.accumulate(estimate[~early])
    estimate = np.maximum.accumulate(estimate[::-1])[::-1]
    low, high = np.minimum(low, estimate), np.maximum(high, estimate)
    columns = {"survival": estimate, "std_error": error, "low": low, "high": high, "df": pooled.df, "fmi": pooled.fmi}
    table = pd.DataFrame(columns, pd.Index(times, name="time"))
    if wanted is None:
        return table
    table = table.reindex(pd.Index(wanted, name="time"), method="ffill")
    table.loc[wanted > end] = np.nan
    return table


def _slope(survival: np.ndarray) -> np.ndarray:
    """The size of the derivative of S with respect to log(-log S)."""
    return -xlogy(survival, survival)
