"""D3: the likelihood ratio test of two nested models on several imputed data sets (Meng and Rubin 1992)."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from gapless.api.pooling.cox import COX_MODELS, Cox, cox_models
from gapless.api.pooling.fits import in_order, model_list
from gapless.api.pooling.fitted_models import class_name, read_fit
from gapless.api.pooling.rubin import NO_VARIATION, JointTest, joint_df
from gapless.base.errors import InputError

# The statsmodels classes whose `loglike(params)` is the whole log-likelihood.
DISCRETE = """
    Logit Probit MNLogit OrderedModel BetaModel Poisson NegativeBinomial NegativeBinomialP GeneralizedPoisson
    ZeroInflatedPoisson ZeroInflatedNegativeBinomialP ZeroInflatedGeneralizedPoisson
""".split()  # noqa: SIM905
USE_WALD = "use pool(fits).test(terms)"


@dataclass(frozen=True)
class Likelihood:
    """One model of one imputed data set."""

    family: str
    terms: list[Any]
    parameters: np.ndarray  # at the maximum
    log_likelihood: Callable[[np.ndarray], float]
    x: np.ndarray
    outcome: np.ndarray  # with all else that two nested models must share, such as weights

    @property
    def free_parameters(self) -> int:
        return len(self.parameters) - self.x.shape[1] + int(np.linalg.matrix_rank(_unit_columns(self.x)))


def likelihood_ratio_test(full_fits: Iterable[Any], null_fits: Iterable[Any], *, data: Any = None) -> JointTest:
    """Test whether a model fits better than a smaller one within it: Meng and Rubin's D3.

    Parameters
    ----------
    full_fits, null_fits : list
        The larger and the smaller model, each fitted to every imputed data set.
    data : list of DataFrame, optional
        For lifelines' Cox fits, the frames that they were fitted to.

    Returns
    -------
    JointTest
        The statistic and its p-value.

    Notes
    -----
    With k more parameters in the full model, let d be the mean likelihood ratio statistic at each data set's own
    estimates, and d̃ that at the mean estimates. Then r = (m + 1) (d - d̃) / (k (m - 1)), and D3 = d̃ / (k (1 + r)).

    Examples
    --------
    >>> import statsmodels.formula.api as smf
    >>> import pandas as pd, gapless
    >>> X = pd.read_csv("data/sample/pima.csv")
    >>> copies = gapless.Imputer().fit_sample(X, 5)
    >>> full = [smf.ols("glucose ~ age + insulin", copy).fit() for copy in copies]
    >>> null = [smf.ols("glucose ~ age", copy).fit() for copy in copies]
    >>> gapless.likelihood_ratio_test(full, null).p_value < 0.01
    True
    """
    full, null = (_likelihoods(model_list(fits, "likelihood_ratio_test"), data) for fits in (full_fits, null_fits))
    if len(full) != len(null):
        raise InputError(f"there are {len(full)} full and {len(null)} null fits; fit both to every imputed data set")
    m, k = len(full), full[0].free_parameters - null[0].free_parameters
    if k < 1:
        raise InputError("the full model has no more parameters than the null model; give the larger one first")
    for number, pair in enumerate(zip(full, null, strict=True), 1):
        _require_nested(*pair, number)
    own, at_mean = 2 * (_log_likelihoods(full) - _log_likelihoods(null))
    if not np.isfinite([own, at_mean]).all():
        raise InputError(f"a log-likelihood is not finite; see that every fit converged, or {USE_WALD}")
    if identical := not np.ptp(own):
        warnings.warn(NO_VARIATION, stacklevel=2)
    riv = 0 if identical else max(0, (m + 1) * (own.mean() - at_mean.mean()) / (k * (m - 1)))
    return JointTest.of(at_mean.mean() / (k * (1 + riv)), k, joint_df(k, m, riv), riv)


def _log_likelihoods(models: list[Likelihood]) -> np.ndarray:
    """Shaped (2, copies): at each data set's own estimates, and at their mean."""
    terms = models[0].terms
    mean = np.mean([in_order(each.parameters, terms, each.terms, number) for number, each in enumerate(models, 1)], 0)
    own = [each.log_likelihood(each.parameters) for each in models]
    return np.array([own, [each.log_likelihood(in_order(mean, each.terms, terms, 1)) for each in models]])


def _require_nested(full: Likelihood, null: Likelihood, number: int) -> None:
    if full.family != null.family:
        raise InputError(f"the full model is {full.family} and the null model {null.family}; both need one family")
    advice = "fit both to the same imputed data sets, in the same order"
    if not np.array_equal(full.outcome, null.outcome):
        raise InputError(f"the models of data set {number} differ in their rows, outcome or weights; {advice}")
    larger, smaller = _unit_columns(full.x), _unit_columns(null.x)
    if not np.allclose(larger @ np.linalg.lstsq(larger, smaller)[0], smaller):
        raise InputError(
            f"the null model of data set {number} is not within the full one; give the full model all its terms, "
            f"and {advice}"
        )


def _unit_columns(x: np.ndarray) -> np.ndarray:
    """So that rank and span do not depend on the columns' units."""
    lengths = np.linalg.norm(x, axis=0)
    return x / np.where(lengths > 0, lengths, 1)


def _likelihoods(fits: list[Any], data: Any) -> list[Likelihood]:
    kind, *others = dict.fromkeys(map(class_name, fits))
    if others:
        raise InputError(f"every imputed data set needs the same model; got {kind} and {others[0]}")
    if kind in COX_MODELS:
        return [_partial(cox) for cox in cox_models(fits, data)]
    return [_of_statsmodels(fit) for fit in fits]


def _partial(cox: Cox) -> Likelihood:
    if cox.penalised:
        raise InputError(f"a likelihood ratio test does not hold for a penalised fit; {USE_WALD}")
    outcome = np.c_[cox.times, cox.events, cox.entries, cox.weights, cox.strata]
    family = f"Cox with {'Efron' if cox.efron else 'Breslow'}'s ties"
    # The baseline hazard takes up any constant, so only the centred columns count.
    return Likelihood(family, cox.terms, cox.coefficients, cox.log_likelihood, cox.x - cox.x.mean(0), outcome)


def _of_statsmodels(fit: Any) -> Likelihood:
    kind, name = class_name(fit), type(getattr(fit, "model", None)).__name__
    if not kind.startswith("statsmodels.") or ".L1" in kind or name not in ("OLS", "WLS", "GLM", *DISCRETE):
        raise InputError(
            f"likelihood_ratio_test takes unpenalised linear, GLM, discrete and Cox models, and not {kind}; "
            f"{USE_WALD}, or give each data set's statistic to pool_chi_square"
        )
    if getattr(fit, "cov_type", "nonrobust") != "nonrobust":
        raise InputError(f"a likelihood ratio test takes no account of robust or clustered errors; {USE_WALD}")
    model, read = fit.model, read_fit(fit)
    if name == "GLM":
        return _generalised(fit, read.terms, read.estimates)
    if name in DISCRETE:
        name += f" ({model.distr.name})" if name == "OrderedModel" else ""
        x = np.empty((len(model.endog), 0)) if model.exog is None else model.exog
        return Likelihood(name, read.terms, read.estimates, model.loglike, x, model.endog)

    def log_likelihood(parameters: np.ndarray) -> float:
        residuals, variance = model.wendog - model.wexog @ parameters[:-1], parameters[-1]
        return -(len(residuals) * np.log(variance) + residuals @ residuals / variance) / 2

    parameters, outcome = np.r_[read.estimates, fit.ssr / fit.nobs], np.c_[model.endog, model.wendog]
    return Likelihood("linear", [*read.terms, "(scale)"], parameters, log_likelihood, model.exog, outcome)


def _generalised(fit: Any, terms: list[Any], coefficients: np.ndarray) -> Likelihood:
    """statsmodels estimates a scale by moments, and D3 needs the maximum of the likelihood."""
    model = fit.model
    family = type(model.family).__name__
    name, outcome = f"{family} ({type(model.family.link).__name__})", np.c_[model.endog, model.iweights]
    if family in ("Binomial", "Poisson", "NegativeBinomial") and fit.scale == 1:
        return Likelihood(name, terms, coefficients, lambda beta: model.loglike(beta, 1.0), model.exog, outcome)
    if family not in ("Gaussian", "Gamma", "InverseGaussian"):
        raise InputError(f"a quasi-likelihood or Tweedie fit has no exact likelihood; {USE_WALD}")
    start = np.log(fit.scale)
    best = minimize_scalar(lambda log_scale: -model.loglike(coefficients, np.exp(log_scale)), (start - 1, start))
    parameters = np.r_[coefficients, np.exp(best.x)]
    return Likelihood(
        name, [*terms, "(scale)"], parameters, lambda each: model.loglike(each[:-1], each[-1]), model.exog, outcome
    )
