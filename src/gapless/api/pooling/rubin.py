"""Rubin's rules, for one analysis repeated on several completed copies."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy.special import chdtri, expit, fdtrc, logit, stdtr, stdtrit

from gapless.api.pooling.contrasts import contrasted
from gapless.api.pooling.fits import Analyses, analyses_of
from gapless.api.pooling.predictions import linear_predictions
from gapless.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

LARGE = 1e9  # degrees of freedom that stand for infinity where SciPy's F and χ² distributions take none
NO_VARIATION = (
    "no estimate varies between the copies, so the standard errors allow nothing for the gaps. That is right only if "
    "the analysis uses no filled cell; otherwise the copies are identical, as those of `transform` or of refits with "
    "one seed are, so take them all from one call of `imputer.sample(X, n)`"
)


@dataclass(frozen=True)
class JointTest:
    """A pooled test: D1, D2 or D3.

    Attributes
    ----------
    statistic : float
        Under the null hypothesis, it follows F(df1, df2).
    df1, df2 : float
        Its degrees of freedom.
    p_value : float
        The chance of so large a statistic under the null hypothesis.
    riv : float
        The average relative increase in variance that is due to the gaps.
    """

    statistic: float
    df1: int
    df2: float
    p_value: float
    riv: float

    @classmethod
    def of(cls, statistic: float, df1: int, df2: float, riv: float) -> "JointTest":
        """D2 and D3 can fall below zero by chance, which is no evidence against the null hypothesis."""
        statistic = max(0.0, float(statistic))
        return cls(statistic, df1, float(df2), float(fdtrc(df1, min(df2, LARGE), statistic)), float(riv))


@dataclass(frozen=True)
class Pooled:
    """The result of `pool`. In a notebook it shows as a table. Its attributes are arrays, or floats for one quantity.

    Attributes
    ----------
    estimate, std_error
        The pooled estimate and its standard error.
    low, high
        The ends of its confidence interval.
    df
        The degrees of freedom of that interval.
    p_value
        Two-sided, against zero. A variance component has NaN.
    fmi
        The fraction of missing information.
    """

    estimate: Any
    std_error: Any
    low: Any
    high: Any
    df: Any
    p_value: Any
    fmi: Any
    analyses: Analyses = field(repr=False)
    warning: str = ""
    level: float = 0.95

    def __str__(self) -> str:
        table = self.summary().to_string()
        return f"{table}\nWarning: {self.warning}" if self.warning else table

    def _repr_html_(self) -> str:
        from gapless.report.notebook import as_html

        title = f"Pooled over {self.analyses.copies:,} imputed data sets, with {100 * self.level:g}% intervals"
        return as_html(title, self.summary(), [self.warning, "fmi is the fraction of missing information."])

    @property
    def terms(self) -> list[Any]:
        """The names of the pooled quantities."""
        return self.analyses.terms

    def summary(self, exponentiate: bool = False) -> "pd.DataFrame":
        """A row for each term. `exponentiate` turns the estimate and its interval into odds, rate or hazard ratios."""
        import pandas as pd

        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {"estimate": self.estimate, "std_error": self.std_error, "t": self.estimate / self.std_error}
        columns |= {name: getattr(self, name) for name in ("df", "p_value", "low", "high", "fmi")}
        table = pd.DataFrame(
            {name: np.ravel(each) for name, each in columns.items()}, pd.Index(self.terms, name="term")
        )
        if exponentiate:
            cells = ~self.analyses.is_variance.ravel(), ["estimate", "low", "high"]
            table.loc[cells] = np.exp(table.loc[cells])
        if self.warning:
            table.columns.name = "(no estimate varies)"  # pandas prints this in the table's corner
        return table

    def test(self, terms: Sequence[Any] | str) -> JointTest:
        """Test whether several terms are all zero, by the multivariate Wald test D1 (Li, Raghunathan and Rubin 1991).

        Parameters
        ----------
        terms : str or list
            The terms, as `summary` names them. A label's name stands for all its levels.

        Returns
        -------
        JointTest
            The statistic and its p-value.

        Notes
        -----
        With Q the k pooled estimates, U their mean covariance and B their covariance between the m copies:
        r = (1 + 1/m) trace(B U⁻¹) / k, and D1 = Qᵀ U⁻¹ Q / (k (1 + r)).
        """
        analyses, places = self.analyses, self.analyses.places([terms] if isinstance(terms, str) else terms)
        if analyses.covariances is None and len(places) > 1:
            raise InputError(
                "a joint test needs covariances, which plain variances, lifelines' robust fits and variational fits "
                "do not hold; test one term at a time, or give them as pool(estimates, covariance_matrices)"
            )
        if analyses.is_variance.ravel()[places].any():
            raise InputError("a Wald test does not hold for a variance, as zero is its bound; see its interval")
        values, k = analyses.estimates.reshape(analyses.copies, -1)[:, places], len(places)
        if analyses.covariances is None:
            within = analyses.variances.reshape(analyses.copies, -1)[:, places].mean(0, keepdims=True)
        else:
            within = analyses.covariances.mean(0)[np.ix_(places, places)]
        try:
            inverse = np.linalg.inv(within)
        except np.linalg.LinAlgError as error:
            raise InputError(
                "these terms' covariance matrix is singular; leave out those that repeat others"
            ) from error
        riv = float((1 + 1 / len(values)) * np.trace(np.atleast_2d(np.cov(values.T)) @ inverse) / k)
        statistic = float(values.mean(0) @ inverse @ values.mean(0) / (k * (1 + riv)))
        df = joint_df(k, len(values), riv, float(analyses.df_complete.ravel()[places].min()))
        return JointTest.of(statistic, k, df, riv)

    def contrast(self, weights: Any) -> "Pooled":
        """Form linear combinations of the terms in each imputed data set, and pool those.

        Parameters
        ----------
        weights : str, dict, list, array or DataFrame
            One contrast is text such as ``"arm[T.drug] + arm[T.drug]:sex[T.M]"``, a dict of weights by term, or a
            weight for every term. Several are a list of these, a dict of them by name, a matrix, or a frame with terms
            as columns.

        Returns
        -------
        Pooled
            With a term for each contrast.
        """
        return _warned(rubins_rules(contrasted(self.analyses, weights), self.level))

    def predict(
        self,
        rows: Any,
        *,
        interval: Literal["confidence", "prediction"] = "confidence",
        scale: Literal["response", "link"] = "response",
        offset: Any = 0,
        exposure: Any = 1,
    ) -> "pd.DataFrame":
        """Predict the mean outcome of new rows. It is pooled on the scale of the link, and then transformed back.

        Parameters
        ----------
        rows : DataFrame or list
            One frame, or a list with a completed frame for each model.
        interval : {"confidence", "prediction"}, default "confidence"
            A prediction interval is for a new observation from a linear model.
        scale : {"response", "link"}, default "response"
            "link" does not transform back.
        offset, exposure : float, array or str
            A number, one for each row, or a column's name.

        Returns
        -------
        DataFrame
            For each row: estimate, std_error, low, high, df and fmi.
        """
        import pandas as pd

        if interval not in ("confidence", "prediction") or scale not in ("response", "link"):
            raise InputError("predict takes interval='confidence' or 'prediction', and scale='response' or 'link'")
        analyses, link, index = linear_predictions(self.analyses, rows, interval == "prediction", offset, exposure)
        pooled = rubins_rules(analyses, self.level)
        estimate, error, low, high = pooled.estimate, pooled.std_error, pooled.low, pooled.high
        if scale == "response":
            estimate, error, low, high = link.to_response(estimate, error, low, high)
        columns = {"estimate": estimate, "std_error": error, "low": low, "high": high}
        return pd.DataFrame(columns | {"df": pooled.df, "fmi": pooled.fmi}, index)

    def draws_needed(self, precision: float = 0.05) -> int:
        """How many draws keep every standard error within this share of itself, from one seed to the next.

        m = 1 + (fmi / precision)² / 2, at the upper end of the fmi's 95% interval (von Hippel 2020).
        """
        if not precision > 0:
            raise InputError(f"precision is {precision!r}; allowed: above 0")
        upper = expit(logit(np.max(self.fmi)) + 1.96 * math.sqrt(2 / self.analyses.copies))
        return max(2, math.ceil(1 + (upper / precision) ** 2 / 2))


def pool(
    estimates: Iterable[Any], variances: Any = None, df_complete: float | None = None, level: float = 0.95
) -> Pooled:
    """Combine one analysis of each of m imputed data sets, by Rubin's rules.

    If no estimate varies between the copies, the result is that of a single analysis, and a warning says so.

    Parameters
    ----------
    estimates : list or array
        m fitted statsmodels or lifelines models. Or estimates, shaped (m,) or (m, quantities).
    variances : array, optional
        With estimates: their squared standard errors in the same shape, or their covariance matrices, shaped
        (m, quantities, quantities).
    df_complete : float, optional
        The degrees of freedom that complete data would have, which fitted models know. With it, those of the interval
        follow Barnard and Rubin (1999). Without it they follow Rubin (1987), who assumes a large sample.
    level : float, default 0.95
        The confidence level.

    Returns
    -------
    Pooled
        Estimates, intervals and tests.

    Examples
    --------
    >>> import gapless
    >>> pooled = gapless.pool([1.0, 1.2, 0.8], [0.04, 0.04, 0.04])
    >>> print(f"{pooled.estimate:.2f} ± {pooled.std_error:.2f}")
    1.00 ± 0.31
    """
    if not 0 < level < 1 or (df_complete is not None and not df_complete > 0):
        raise InputError("pool needs a level between 0 and 1, and df_complete above 0")
    return _warned(rubins_rules(analyses_of(estimates, variances, df_complete), level))


def rubins_rules(analyses: Analyses, level: float = 0.95) -> Pooled:
    values, copies, complete = analyses.estimates, analyses.copies, analyses.df_complete
    between = (1 + 1 / copies) * (values - values[0]).var(0, ddof=1)  # exactly 0 where the copies agree
    total = analyses.variances.mean(0) + between
    lost = between / np.where(total > 0, total, 1)  # the share of the variance that is due to the gaps
    estimate, error = values.mean(0), np.sqrt(total)
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse_observed_df = np.where(np.isinf(complete), 0, 1 / (_observed_df(complete) * (1 - lost)))
        df = 1 / (lost**2 / (copies - 1) + inverse_observed_df)
        p_value = np.where(analyses.is_variance, np.nan, 2 * stdtr(df, -np.abs(estimate) / error))[()]
        reach = np.where(df > 0, stdtrit(df, (1 + level) / 2), np.inf) * error
        symmetric = estimate - reach, estimate + reach
        low, high = np.where(analyses.is_variance, _variance_interval(estimate, error, df, level), symmetric)
    fmi = lost + (1 - lost) * 2 / (df + 3)
    warning = NO_VARIATION if np.all(lost < np.finfo(float).eps) else ""
    return Pooled(estimate, error, low, high, df, p_value, fmi, analyses, warning, level)


def _warned(pooled: Pooled) -> Pooled:
    if pooled.warning:
        warnings.warn(pooled.warning, stacklevel=3)
    return pooled


def _variance_interval(estimate: Any, error: Any, df: Any, level: float) -> tuple[Any, Any]:
    """The χ² interval of the mean square that has this standard error, moved to the estimate and cut at zero.

    A variance component is a mean square less the better known noise within it. An interval on the log scale would have
    no upper end at an estimate of zero, which is common with few clusters.
    """
    df = np.minimum(df, LARGE)
    mean_square = error * np.sqrt(df / 2)
    low, high = (estimate + mean_square * (df / chdtri(df, tail) - 1) for tail in ((1 - level) / 2, (1 + level) / 2))
    return np.clip(low, 0, estimate), high


def _observed_df(complete: Any) -> Any:
    return complete * (complete + 1) / (complete + 3)


def joint_df(k: int, copies: int, riv: float, complete: float = math.inf) -> float:
    """The denominator degrees of freedom of D1 and D3: Reiter's (2007) for a finite sample, where his formula holds."""
    t, most = k * (copies - 1), _observed_df(complete) if np.isfinite(complete) else math.inf
    a = riv * t / (t - 2) if t > 4 else math.inf
    if math.isfinite(most) and most > 4 * (1 + a):
        c1, c2 = most - 2 * (1 + a), most - 4 * (1 + a)
        terms = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
        terms += 4 / (c1 * c2) + 16 * c1 / c2**3 + 8 / c2**2
        return 4 + 1 / (1 / c2 + a**2 * terms / (t - 4))
    if riv <= 0:
        return most
    large = 4 + (t - 4) * (1 + (1 - 2 / t) / riv) ** 2 if t > 4 else t * (1 + 1 / k) * (1 + 1 / riv) ** 2 / 2
    return 1 / (1 / large + (1 + riv) / most)
