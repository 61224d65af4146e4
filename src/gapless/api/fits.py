"""What `pool` reads from fitted models or plain numbers. No statistics library is imported: attributes are enough."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gapless.base.errors import InputError


@dataclass(frozen=True)
class Analyses:
    estimates: np.ndarray  # (copies,) or (copies, terms)
    variances: np.ndarray
    covariances: np.ndarray | None
    terms: list[Any]
    df_complete: float

    @property
    def copies(self) -> int:
        return len(self.estimates)

    def places(self, wanted: Sequence[Any]) -> list[int]:
        """By name or position. `region` also finds `region[T.north]` and `C(region)[T.north]`, but no interaction."""
        places = []
        for name in wanted:
            found = [place for place, term in enumerate(self.terms) if term == name]
            found = found or [place for place, term in enumerate(self.terms) if name in _plain_names(str(term))]
            if not found and isinstance(name, int | np.integer) and 0 <= name < len(self.terms):
                found = [int(name)]
            if not found:
                raise InputError(f"there is no term {name!r}; the terms are {', '.join(map(repr, self.terms[:30]))}")
            places += found
        if not places:
            raise InputError("name one term or more")
        return list(dict.fromkeys(places))


def analyses_of(estimates: Iterable[Any], variances: Any, df_complete: float | None) -> Analyses:
    if variances is not None:
        return _checked(*_aligned(estimates, variances), df_complete or math.inf)
    fits = list(estimates) if isinstance(estimates, Iterable) else []
    if len(fits) < 2:
        raise InputError("pool needs a list of two fitted models or more, or estimates and their variances")
    if len(set(map(id, fits))) < len(fits):
        raise InputError("pool was given one model several times; a fitter keeps only its last fit, so make one a copy")
    named, covariances, freedoms = zip(*map(_read, fits), strict=True)
    terms, values, matrices = list(named[0]), [], []
    for number, (own, covariance) in enumerate(zip(named, covariances, strict=True), 1):
        values.append(_in_order(list(own.values()), terms, list(own), number))
        matrices.append(_in_order(covariance, terms, list(own), number))
    return _checked(values, matrices, terms, df_complete or min(freedoms))


def _read(fit: Any) -> tuple[dict[Any, float], np.ndarray, float]:
    """A model's estimates by name, their covariance, and its residual degrees of freedom."""
    if hasattr(fit, "cov_params"):  # statsmodels
        estimates, covariance, freedom = fit.params, fit.cov_params(), getattr(fit, "df_resid", None)
        freedom = getattr(fit, "df_resid_inference", freedom)  # with clustered errors, the clusters less one
        names = getattr(getattr(fit, "model", None), "exog_names", None)
    elif hasattr(fit, "variance_matrix_"):  # lifelines; as in R, a survival model's sample is its events
        estimates, covariance, names = fit.params_, fit.variance_matrix_, None
        events = getattr(fit, "event_observed", None)
        freedom = None if events is None else max(1, int(np.count_nonzero(events)) - len(estimates))
    else:
        raise InputError(
            f"pool takes fitted statsmodels or lifelines models, or estimates and their variances; "
            f"got {type(fit).__name__} and no variances"
        )
    if hasattr(estimates, "columns"):  # several equations, as in a multinomial model
        estimates = estimates.unstack()
    values = np.asarray(estimates, float).ravel("F")
    if hasattr(estimates, "index"):
        names = [": ".join(map(str, name)) if isinstance(name, tuple) else name for name in estimates.index]
    if names is None or len(set(names)) != len(values):
        names = range(len(values))
    return dict(zip(names, values, strict=True)), np.atleast_2d(covariance), float(freedom or math.inf)


def _aligned(estimates: Any, variances: Any) -> tuple[Any, Any, list[Any] | None]:
    """pandas gives names, by which the terms are matched: between the copies, and with their variances."""
    estimates, variances = _by_copy(estimates), _by_copy(variances)
    if hasattr(estimates, "columns"):  # another library's frame
        return estimates, variances, list(estimates.columns)
    named = isinstance(estimates, list) and estimates and all(hasattr(each, "iloc") for each in estimates)
    if not (named and isinstance(variances, Collection) and len(estimates) == len(variances)):
        return estimates, variances, None
    terms, values, within = list(estimates[0].index), [], []
    for number, (estimate, variance) in enumerate(zip(estimates, variances, strict=True), 1):
        labels = variance.index if hasattr(variance, "iloc") and set(variance.index) == set(terms) else estimate.index
        values.append(_in_order(estimate, terms, list(estimate.index), number))
        within.append(_in_order(variance, terms, list(labels), number))
    return values, within, terms


def _by_copy(given: Any) -> Any:
    """A list with an item for each copy. Arrays and other libraries' frames stay whole."""
    if hasattr(given, "iterrows"):
        return [row for _, row in given.iterrows()]
    whole = hasattr(given, "ndim") or hasattr(given, "columns")
    return list(given) if isinstance(given, Iterable) and not whole else given


def _in_order(array: Any, terms: list[Any], own: list[Any], number: int) -> Any:
    """Analysis `number`'s vector or matrix, from its own order of the terms into that of the first."""
    if own == terms:
        return array
    if odd := set(terms) ^ set(own):
        raise InputError(
            f"only one of analyses 1 and {number} has the term {min(odd, key=str)!r}; every copy needs the same model"
        )
    return np.asarray(array)[np.ix_(*[[own.index(term) for term in terms]] * np.ndim(array))]


def _checked(estimates: Any, variances: Any, terms: list[Any] | None, df_complete: float) -> Analyses:
    try:
        values, within, covariances = np.asarray(estimates, float), np.asarray(variances, float), None
    except (TypeError, ValueError) as error:
        raise InputError(f"pool needs numbers, as many from each copy: {error}") from error
    if values.ndim == 2 and within.shape == (*values.shape, values.shape[1]):
        covariances, within = within, within.diagonal(axis1=1, axis2=2)
    if values.shape != within.shape or values.ndim == 0 or len(values) < 2:
        raise InputError(
            f"pool needs two estimates or more, and a variance for each; got {values.shape} and {within.shape}"
        )
    if not (np.isfinite(values).all() and np.isfinite(within).all() and (within >= 0).all()):
        raise InputError("pool needs finite estimates, and finite variances of 0 or more")
    return Analyses(values, within, covariances, terms or list(range(values[0].size)), df_complete)


def _plain_names(term: str) -> set[str]:
    """The term without its levels, and then without the C() that marks a label in a formula."""
    without_levels = re.sub(r"\[.*?\](?=:|$)", "", term)
    return {without_levels, re.sub(r"C\((\w+)(,[^:]*)?\)", r"\1", without_levels)}
