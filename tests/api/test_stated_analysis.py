"""Draws under a declared analysis give its estimates back, where the gaps depend on the outcome."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from sklearn.base import clone

import gapless
from gapless import Imputer, InputError

pytestmark = pytest.mark.filterwarnings("ignore:the sampler's chains")


def trial(rows=300, seed=0):
    """The slope of x is 2 in one arm, and 0 in the other."""
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame({"arm": rng.choice(["drug", "placebo"], rows), "x": rng.normal(size=rows).round(3)})
    truth["z"] = rng.normal(size=rows).round(3)
    truth["y"] = (2 * truth.x * (truth.arm == "drug") + truth.z + rng.normal(size=rows)).round(3)
    return truth, hidden(truth, ["x"], truth.y, rng)


def hidden(table, columns, cause, rng):
    """Without these columns in a third of the rows, mostly where the cause is high."""
    gaps = rng.random(len(table)) < expit(-0.8 + 0.7 * (cause - cause.mean()) / cause.std())
    return table.assign(**{name: table[name].mask(gaps) for name in columns})


def recovered(truth, table, estimate, **options):
    """The draws' estimate as a share of the complete data's, and the methods paragraph."""
    imputer = Imputer(**options)
    share = np.mean([estimate(copy) for copy in imputer.fit_sample(table, 10)]) / estimate(truth)
    return share, gapless.diagnose(imputer, table).methods


def coefficient(formula, place=-1, model=smf.ols):
    return lambda copy: model(formula, copy).fit(**({} if model == smf.ols else {"disp": 0})).params.iloc[place]


@pytest.mark.parametrize("options", [{"analysis": "y ~ arm * x"}, {"by": "arm"}])
def test_an_interaction_is_kept(options):
    assert recovered(*trial(1500), coefficient("y ~ z + arm * x"), **options)[0] == pytest.approx(1, abs=0.05)


def test_a_mixed_model_with_a_cut_off_and_gaps_in_its_outcome():
    rng, rows = np.random.default_rng(0), 1200
    truth = pd.DataFrame({"school": [f"s{k % 40}" for k in range(rows)], "bmi": rng.normal(28, 4, rows).round(1)})
    truth = truth.assign(arm=rng.choice(["a", "b"], rows), sex=rng.choice(["F", "M"], rows), ses=rng.normal(size=rows))
    level, slope = rng.normal(size=(2, 40))[:, np.arange(rows) % 40]
    truth["y"] = 3 * (truth.bmi >= 30) + level + truth.ses * slope + rng.normal(size=rows)
    table = hidden(truth, ["bmi", "ses"], truth.y, rng)
    table.loc[rng.random(rows) < 0.1, "y"] = np.nan
    analysis = "y ~ arm * sex + I(bmi >= 30) + (1 + ses | school)"
    share, methods = recovered(truth, table, coefficient("y ~ I(bmi >= 30)"), analysis=analysis)
    assert share == pytest.approx(1, abs=0.05)
    for words in (analysis, "a random intercept for each school", "for y (on ses)"):
        assert words in methods, methods


@pytest.mark.parametrize("curve", ["poly(x, 2)", "ns(x, 4)", "bs(x, df = 5)", "x + I(x^2)"])
def test_a_curve_is_kept(curve):
    rng = np.random.default_rng(1)
    truth = pd.DataFrame({"x": rng.uniform(-2, 2, 1000)}).assign(y=lambda t: t.x**2 + rng.normal(size=1000))
    table = hidden(truth, ["x"], truth.y, rng)
    share, _ = recovered(truth, table, coefficient("y ~ x + I(x**2)"), analysis=f"y ~ {curve}")
    assert share == pytest.approx(1, abs=0.05)


def test_a_label_as_the_outcome_has_a_logistic_model():
    rng, (truth, _) = np.random.default_rng(2), trial(4000)
    truth["ill"] = np.where(rng.random(4000) < expit(2 * truth.x * (truth.arm == "drug")), "yes", "no")
    table = hidden(truth := truth.drop(columns="y"), ["x"], truth.ill == "yes", rng)
    estimate = coefficient("I(1 * (ill == 'yes')) ~ arm * x", model=smf.logit)
    share, methods = recovered(truth, table, estimate, analysis="ill ~ arm * x")
    assert share == pytest.approx(1, abs=0.1) and "fitted as logistic regression" in methods


@pytest.mark.parametrize("log_rate", [1, 4, 7])
def test_counts_of_any_size_have_a_count_model(log_rate):
    rng, (truth, _) = np.random.default_rng(3), trial(1500)
    truth["y"] = rng.poisson(np.exp(log_rate + 0.6 * truth.x * (truth.arm == "drug")))
    table = hidden(truth, ["x"], truth.y, rng)
    table.loc[:150, "y"] = np.nan
    share, methods = recovered(truth, table, coefficient("y ~ arm * x", model=smf.poisson), analysis="y ~ arm * x")
    assert share == pytest.approx(1, abs=0.08) and "fitted as negative binomial regression" in methods


def test_a_measurement_in_whole_units_stays_linear():
    truth, table = (each.assign(y=(130 + 8 * each.y).round()) for each in trial())
    assert "fitted as Bayesian linear" in recovered(truth, table, len, analysis="y ~ arm * x")[1]


def test_a_derived_predictor_follows_inputs_that_are_drawn_under_the_analysis():
    rng, rows = np.random.default_rng(4), 1500
    truth = pd.DataFrame({"height": rng.normal(1.7, 0.09, rows).round(2)})
    truth["weight"] = (rng.normal(27, 4, rows) * truth.height**2).round(1)
    truth["bmi"] = (truth.weight / truth.height**2).round(2)
    truth["y"] = 3 * (truth.bmi >= 30) + rng.normal(size=rows)
    table = hidden(truth, ["weight", "bmi"], truth.y, rng)

    def estimate(copy):
        assert copy.bmi.to_numpy() == pytest.approx(copy.weight / copy.height**2, abs=0.03)
        return coefficient("y ~ I(bmi >= 30)")(copy)

    share, methods = recovered(truth, table, estimate, analysis="y ~ I(bmi >= 30)")
    assert share == pytest.approx(1, abs=0.025)
    assert "compatible with the analysis" in methods and "Values of bmi were derived" in methods


@pytest.mark.parametrize("outcome", ["change", "last"])
def test_a_column_derived_with_the_outcome_does_not_hide_it(outcome):
    rng, (truth, table) = np.random.default_rng(5), trial(1500)
    base = rng.normal(20, 3, 1500).round(3)
    truth, table = (
        each.assign(base=base, last=(base + each.y).round(3)).rename(columns={"y": "change"}) for each in (truth, table)
    )
    table.loc[rng.random(1500) < 0.2, ["last", "change"]] = np.nan
    share, _ = recovered(truth, table, coefficient("change ~ z + arm * x"), analysis=f"{outcome} ~ base + arm * x")
    assert share == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("codes", "event"),
    [
        ((0, 1, 2), "status"),
        ((2, 0, 1), "status == 0"),
        (("censored", "nodal relapse", "death"), "status"),
        (("none", "a", "b"), "status == 'a'"),
    ],
)
def test_competing_risks_in_any_coding(codes, event):
    rng, rows = np.random.default_rng(6), 1500
    x = rng.normal(size=rows)
    times = rng.exponential(size=(3, rows)) / np.exp([0 * x, x, -0.5 * x])
    truth = pd.DataFrame({"x": x, "time": times.min(0), "status": np.array(codes)[times.argmin(0)]})
    table = hidden(truth, ["x"], truth.status == codes[1], rng)

    def estimate(copy):
        return smf.phreg("time ~ x", copy, status=(copy.status == codes[1]).to_numpy(int)).fit().params[0]

    imputer = Imputer(analysis=f"Surv(time, {event}) ~ x")
    assert np.mean([estimate(copy) for copy in imputer.fit_sample(table, 4)]) == pytest.approx(estimate(truth), 0.08)
    assert "cause-specific proportional hazards" in gapless.diagnose(imputer, table).methods


def test_a_rare_cause_takes_few_auxiliaries():
    rng, rows = np.random.default_rng(7), 400
    table = pd.DataFrame(rng.lognormal(size=(rows, 15))).add_prefix("v")
    table = table.assign(time=rng.exponential(size=rows), status=np.repeat([0, 1, 2], [200, 24, 176]))
    table.loc[::4, "v0"] = np.nan
    imputer = Imputer(analysis="Surv(time, status) ~ log(v0)")
    imputer.fit_sample(table, 1)
    (model,) = imputer.model_.method.sampler.models.values()
    assert len(model.outcomes[0].risk.terms) == 2 + 24 // 6 < len(model.outcomes[1].risk.terms)


@pytest.mark.filterwarnings("ignore:.*blanks")
def test_the_analysiss_blanks_are_gaps_unless_the_user_says_otherwise():
    table = trial()[0].assign(x=lambda t: t.x.mask(t.arm == "placebo"))

    def blanks(**options):
        return Imputer(**options).fit_sample(table, 1)[0].x.isna().sum()

    assert blanks(analysis="y ~ x") == 0
    assert blanks() == blanks(analysis="y ~ z") == table.x.isna().sum()
    assert blanks(analysis="y ~ x", columns={"x": {"where": {"arm": "drug"}}}) == table.x.isna().sum()


def test_arrays_and_polars_frames():
    table = trial()[1]
    numbers = table[["y", "x", "z"]]
    named = Imputer(analysis="y ~ x * z").fit_sample(numbers, 1)[0]
    assert Imputer(analysis="`0` ~ `1` * `2`").fit_sample(numbers.to_numpy(), 1)[0] == pytest.approx(named.to_numpy())
    polars, imputer = pytest.importorskip("polars"), Imputer(analysis="y ~ x", by="arm", iterations=3)
    drawn = clone(imputer).fit_sample(polars.from_pandas(table), 1)[0]
    assert drawn["x"].to_list() == imputer.fit_sample(table, 1)[0].x.tolist()


def test_a_saved_imputer_keeps_the_analysis_and_its_shared_file_does_not(tmp_path):
    table, path = trial(120)[1], tmp_path / "imputer.gapless"
    table["nurse"] = np.resize(["Okonkwo", "Lindqvist", "Moreau"], 120)
    options = {"analysis": "y ~ x * I(nurse == 'Okonkwo')", "by": "arm", "iterations": 4}
    imputer = Imputer(effort=0.01, columns={"x": {"predictors": ["I(nurse == 'Moreau')"]}}, **options).fit(table)
    imputer.save(path)
    loaded = Imputer.load(path)
    assert options.items() <= loaded.get_params().items()
    assert loaded.sample(table, 1)[0].equals(imputer.sample(table, 1)[0])
    (tmp_path / "imputer.gapless.private").unlink()
    with pytest.warns(UserWarning, match="private"):
        shared = repr(Imputer.load(path).model_.stored().header)
    assert "arm" in shared and "Okonkwo" not in shared and "Moreau" not in shared


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"analysis": ""}, "needs an outcome"),
        ({"analysis": "x + z"}, "needs an outcome"),
        ({"analysis": "y ~ xx"}, "no column 'xx'"),
        ({"analysis": "y ~ x + I(arm == 'Drug')"}, "'Drug' is none of the labels"),
        ({"analysis": "y ~ x + log(z)"}, "not finite"),
        ({"analysis": "y ~ z", "exclude": ["z"]}, "'z', which is excluded"),
        ({"analysis": "y ~ (1 | arm)", "group": "z"}, "the group must be that column"),
        ({"analysis": "Surv(y, arm) ~ x"}, "which label of 'arm' is the event"),
        ({"analysis": "Surv(y, z == 99) ~ x"}, "no row has the event"),
        ({"analysis": "y ~ x", "columns": {"x": {"model": "donors"}}}, "cannot follow an analysis"),
        ({"analysis": "y ~ x", "columns": {"y": {"model": "log_linear"}}}, "on the other scale"),
        ({"by": "x"}, "a known value in every row"),
        ({"by": "z"}, "the limit is 50"),
        ({"by": ["arm", "z"]}, "takes one column"),
        ({"iterations": 0}, "iterations is 0"),
        ({"columns": {"x": {"model": "count"}}}, "whole numbers from 0"),
        ({"columns": {"x": {"model": "ordinal"}}}, "takes 33 at most"),
        ({"columns": {"arm": {"model": "linear"}}}, "holds labels"),
        ({"columns": {"arm": {"errors": "empirical"}}}, "holds labels"),
        ({"columns": {"x": {"predictors": ["x"]}}}, "are other columns"),
        ({"columns": {"x": {"predictors": ["I(arm == 'Drug')"]}}}, "none of the labels"),
        ({"columns": {"x": {"predictors": ["(1 | arm)"]}}}, "must be the group"),
        ({"columns": {"x": {"outcomes": ["y ~ z"]}}}, "with it among the terms"),
    ],
)
def test_what_cannot_be_followed_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        Imputer(**options).fit_sample(trial(100)[1], 1)
