"""Time and groups in the library: fills, draws, the baselines, and the rows that are added."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from gapless import Imputer
from gapless.base.errors import InputError
from gapless.methods.temporal import pieces
from gapless.methods.temporal.stochastic_em import StochasticEM
from gapless.methods.temporal.uncertainty import SeriesUncertainty

QUICK = {"effort": 0.02}


def wander(rng, rows, memory=0.95):
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=rows + 100))[100:]


def sensors(rows=300, groups=1, seed=0):
    rng, parts = np.random.default_rng(seed), []
    for group in range(groups):
        a, daily = wander(rng, rows), np.sin(2 * np.pi * np.arange(rows) / 24)
        columns = {
            "when": pd.date_range("2024-01-01", periods=rows, freq="h"),
            "site": f"site {group}",
            "a": 20 + a + rng.normal(),
            "b": 10 + a + daily + 0.1 * rng.normal(size=rows),
            "state": np.where(wander(rng, rows, 0.99) > 0, "on", "off"),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def pupils(schools=60, size=8, seed=0):
    rng, school = np.random.default_rng(seed), np.arange(schools).repeat(size)
    x = rng.normal(size=len(school))
    y = rng.normal(size=schools)[school] + 0.5 * x + 0.7 * rng.normal(size=len(school))
    return pd.DataFrame({"school_id": school, "x": x, "y": y})


def holed(table, columns, rate=0.2, seed=1):
    rng = np.random.default_rng(seed)
    return table.assign(**{name: table[name].mask(rng.random(len(table)) < rate) for name in columns})


def error(filled, truth, gaps, column):
    return np.sqrt(np.mean((filled[column] - truth[column])[gaps[column].isna()] ** 2))


@pytest.fixture(scope="module")
def series():
    truth = sensors(200, 3)
    gaps = holed(truth, ["a", "b", "state"])
    gaps.loc[100:111, ["a", "b", "state"]] = np.nan
    return truth, gaps, Imputer(time="when", group="site", **QUICK).fit(gaps)


def test_auto_beats_interpolation_and_single_rows(series):
    truth, gaps, imputer = series
    filled = imputer.transform(gaps)
    lines = gaps.groupby("site")[["a", "b"]].transform(lambda each: each.interpolate(limit_direction="both"))
    assert error(filled, truth, gaps, "a") < 0.9 * error(lines, truth, gaps, "a")
    assert error(filled, truth, gaps, "b") < 0.8 * error(lines, truth, gaps, "b")
    assert (filled.state == truth.state)[gaps.state.isna()].mean() > 0.85
    pd.testing.assert_frame_equal(filled.mask(gaps.isna()), gaps)


def test_unsorted_rows_keep_their_order_and_their_fills(series):
    _, gaps, imputer = series
    shuffled = gaps.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(imputer.transform(shuffled), imputer.transform(gaps).loc[shuffled.index], atol=1e-3)


def test_the_library_takes_rows_alone_unless_told(series):
    assert Imputer(**QUICK).fit(series[1]).model_.context is None


def test_saved_and_pickled_imputers_fill_alike(series, tmp_path):
    truth, gaps, imputer = series
    filled, path = imputer.transform(gaps), tmp_path / "imputer"
    imputer.save(path)
    for other in (Imputer.load(path), pickle.loads(pickle.dumps(imputer))):
        pd.testing.assert_frame_equal(other.transform(gaps), filled)
    pd.testing.assert_frame_equal(Imputer.load(path).sample(gaps, 1)[0], imputer.sample(gaps, 1)[0])
    (tmp_path / "imputer.private").unlink()
    with np.load(path) as arrays:
        assert not [name for name in arrays if "sample." in name or "memory." in name or "held." in name]
    with pytest.warns(UserWarning, match="without the earlier rows"):
        assert error(Imputer.load(path).transform(gaps), truth, gaps, "a") < 1.1 * error(filled, truth, gaps, "a")


def test_intervals_cover_and_widen_in_an_outage(series):
    truth, gaps, imputer = series
    low, high = imputer.interval(gaps)
    assert 0.8 < ((low.a <= truth.a) & (truth.a <= high.a))[gaps.a.isna()].mean() < 0.99
    assert (high.a - low.a)[105] > 1.3 * (high.a - low.a)[gaps.a.isna()].median()
    assert (imputer.filled_cells(gaps).source == "context").mean() > 0.9


def test_an_outage_is_drawn_as_a_path(series):
    truth, gaps, imputer = series
    copies = imputer.sample(gaps, 12)
    paths = np.array([copy.a[99:113] for copy in copies])
    assert 0.75 < np.diff(paths).std() / truth.a[:200].diff().std() < 1.3
    assert paths[:, 7].std() > 1.1 * paths[:, 1].std()
    assert np.mean([(copy.state[100:112] != copy.state[100:112].shift()).sum() - 1 for copy in copies]) < 4


def test_draws_keep_the_share_of_variance_between_groups():
    def between(table):
        return 1 - table.groupby("school_id").y.var().mean() / table.y.var()

    truth = pupils(150)
    gaps = holed(truth, ["y"], 0.3)
    gaps.loc[gaps.school_id == 0, "y"] = np.nan
    copies = Imputer(group="school_id").fit(gaps).sample(gaps, 12)
    assert np.mean([between(copy) for copy in copies]) == pytest.approx(between(truth), abs=0.025)
    assert np.std([copy.y[:8].mean() for copy in copies]) > 0.6  # a level that nothing tells of is drawn anew


def test_groups_of_the_fit_inform_new_rows_and_new_groups_inform_themselves():
    truth = pupils(80)
    known, new = truth[(truth.school_id < 60) & (truth.index % 8 > 0)], truth[truth.school_id >= 60]
    imputer, plain = Imputer(group="school_id", **QUICK).fit(known), Imputer("mice", exclude=["school_id"]).fit(known)
    for rows in (truth[:480:8], new):
        gaps = rows.assign(y=rows.y.mask(rows.index % 8 == 0))
        assert error(imputer.transform(gaps), rows, gaps, "y") < 0.85 * error(plain.transform(gaps), rows, gaps, "y")


def test_uneven_repeated_and_lone_times():
    rng, sizes = np.random.default_rng(0), np.resize([1, 2, 5, 12], 100)
    child, age = np.arange(100).repeat(sizes), rng.uniform(0, 10, sizes.sum()).round(1)
    height = 50 + 30 * np.sqrt(age) + 5 * rng.normal(size=100)[child] + rng.normal(size=len(age))
    truth = pd.DataFrame({"child": child, "age": age, "height": height})
    gaps = holed(truth, ["height"])
    gaps.loc[3, "age"] = gaps.loc[20, "child"] = np.nan
    filled = Imputer(time="age", group="child", exclude=["child"], **QUICK).fit_transform(gaps)
    assert filled[["age", "height"]].notna().all(axis=None)
    assert error(filled, truth, gaps, "height") < 4


@pytest.mark.parametrize(("freq", "period", "gap"), [("MS", 12, 12), ("D", 7, 10), ("h", 24, 30), (None, 11, 15)])
def test_a_long_gap_follows_the_cycle(freq, period, gap):
    step = np.arange(9 * period + 30)
    sales = 200 + 0.2 * step + 50 * np.sin(2 * np.pi * step / period) + np.random.default_rng(0).normal(0, 3, len(step))
    truth = pd.DataFrame({"t": pd.date_range("2015", periods=len(step), freq=freq) if freq else step, "sales": sales})
    gaps = truth.assign(sales=truth.sales.mask((step >= 40) & (step < 40 + gap)))
    assert error(Imputer(time="t", **QUICK).fit_transform(gaps), truth, gaps, "sales") < 6


def test_every_form_of_the_time_gives_the_same_lines():
    table = holed(sensors(60), ["a"]).drop(index=[7, 8, 30])[["when", "a"]]
    when, values = table.when, table[["a"]]
    expected = table.set_index("when").a.interpolate("time", limit_direction="both").to_numpy()
    forms = [
        (table, {"time": "when"}),
        (table.set_index("when"), {"time": "index"}),
        (table.set_index("when"), {"time": "when"}),
        (table.assign(when=when.astype(str)), {"time": "when"}),
        (values.assign(date=when.dt.date, clock=when.dt.strftime("%H:%M")), {"time": "date", "clock": "clock"}),
        (
            values.assign(year=2024, month=1, day=when.dt.day, hour=when.dt.hour),
            {"time": ["year", "month", "day", "hour"]},
        ),
        (values.assign(t=table.index).to_numpy(), {"time": 1}),
    ]
    for data, options in forms:
        filled = Imputer("interpolate", **options).fit_transform(data)
        np.testing.assert_allclose(filled[:, 0] if options["time"] == 1 else filled.a, expected, atol=1e-4)


def test_the_baselines_are_what_their_names_say(monkeypatch):
    monkeypatch.setattr(pieces, "CORE", 32)
    monkeypatch.setattr(pieces, "MARGIN", 8)
    gaps = holed(sensors(200, 2), ["a", "state"])
    gaps.loc[20:150, "a"] = np.nan  # far longer than a piece
    by_site, named = gaps.groupby("site"), {"time": "when", "group": "site"}
    lines = by_site.a.transform(lambda each: each.interpolate(limit_direction="both"))
    np.testing.assert_allclose(Imputer("interpolate", **named).fit_transform(gaps).a, lines, atol=1e-4)
    carried = Imputer("locf", **named).fit_transform(gaps)
    np.testing.assert_allclose(carried.a, by_site.a.ffill().fillna(gaps.a.mean()), atol=1e-4)
    assert (carried.state == by_site.state.ffill())[by_site.state.ffill().notna()].all()
    alone = Imputer("interpolate").fit_transform(gaps[["a"]]).a
    np.testing.assert_allclose(alone, gaps.a.interpolate(limit_direction="both"), atol=1e-4)
    small = holed(pupils(10, 4), ["y"])
    means = small.y.fillna(small.groupby("school_id").y.transform("mean"))
    np.testing.assert_allclose(Imputer("interpolate", group="school_id").fit_transform(small).y, means, atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "dae", "interpolate"])
def test_from_the_past_alone_no_later_row_matters(method):
    truth = sensors(250, 2).drop(columns="state")
    gaps = holed(truth, ["a", "b"])
    imputer = Imputer(method, time="when", group="site", past_only=True, effort=0.3).fit(gaps)
    early, filled = gaps[gaps.when < "2024-01-05"], imputer.transform(gaps)
    pd.testing.assert_frame_equal(imputer.transform(early), filled.loc[early.index], atol=1e-3)
    assert error(filled, truth, gaps, "a") < (0.3 if method == "auto" else 0.6)


def test_dae_on_windows_beats_dae_on_rows():
    truth = sensors(500)[["when", "a", "b"]]
    gaps = holed(truth, ["a", "b"])
    windows = Imputer("dae", time="when", effort=0.3).fit_transform(gaps)
    rows = Imputer("dae", exclude=["when"], effort=0.1).fit_transform(gaps)
    assert error(windows, truth, gaps, "a") < 0.6 * error(rows, truth, gaps, "a")


def test_a_gap_in_the_time_follows_from_the_rows_around_it():
    truth = sensors(100)[["when", "a"]]
    gaps = holed(truth, ["when", "a"])
    pd.testing.assert_series_equal(Imputer(time="when", **QUICK).fit_transform(gaps).when, truth.when)


@pytest.mark.parametrize("freq", ["h", "B", "MS", "QE"])
def test_skipped_rows_are_added_in_their_places(freq):
    when = pd.date_range("2020-01-01", periods=40, freq=freq)
    truth = pd.DataFrame({"when": when.repeat(2), "shop": ["x", "y"] * 40, "sold": 3 * np.arange(80)})
    imputer = Imputer("locf", time="when", group="shop", add_rows=True)
    filled = imputer.fit_transform(truth.drop(index=[11, 13, 31, 40, 41]))
    pd.testing.assert_frame_equal(filled[["when", "shop"]], truth[["when", "shop"]], check_freq=False)
    assert filled.sold.dtype == int and filled.sold[13] == truth.sold[9]
    indexed = truth.set_index(["shop", "when"])
    assert imputer.fit_transform(indexed.iloc[np.r_[:11, 12:80]]).index.equals(indexed.index)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "day"}, "no column 'day'"),
        ({"time": "state"}, "holds text such as"),
        ({"group": "site", "past_only": True}, "needs a time column"),
        ({"clock": "when"}, "needs a time column"),
        ({"time": "when", "group": "when"}, "named twice"),
        ({"time": "a", "add_rows": True, "method": "locf"}, "uneven"),
        ({"time": "when", "add_rows": True, "method": "knn"}, "takes each row alone"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Imputer(**options).fit_transform(holed(sensors(40), ["b"]))


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_few_rows_are_enough(rows):
    table = pd.DataFrame({"t": range(5), "g": list("aabbc"), "y": [1.0, np.nan, 3, 4, np.nan], "c": 7})[:rows]
    imputer = Imputer(time="t", group="g", **QUICK).fit(table)
    assert imputer.transform(table).notna().all(axis=None) and imputer.sample(table, 1)[0].notna().all(axis=None)


def test_draws_in_groups_keep_a_square_and_an_interaction():
    truth = pupils(100)
    truth["arm"] = np.random.default_rng(2).choice(["drug", "placebo"], len(truth))
    terms = np.column_stack([truth.x**2, truth.x * (truth.arm == "drug"), truth.x, np.ones(len(truth))])
    truth["y"] += terms[:, :2].sum(1)
    gaps = holed(truth, ["y"], 0.4)
    slopes = [np.linalg.lstsq(terms, copy.y)[0] for copy in Imputer(group="school_id").fit(gaps).sample(gaps, 5)]
    np.testing.assert_allclose(np.mean(slopes, 0)[:2], np.linalg.lstsq(terms, truth.y)[0][:2], atol=0.12)


def test_a_curve_within_the_row_is_kept_beside_the_time():
    truth = sensors(400)[["when", "a"]].assign(z=np.random.default_rng(3).normal(size=400))
    truth["y"] = np.abs(truth.z) + 0.02 * np.random.default_rng(4).normal(size=400)
    gaps = holed(truth, ["a", "y"])
    both, rows = (Imputer(effort=0.3, **options).fit_transform(gaps) for options in ({"time": "when"}, {}))
    assert error(both, truth, gaps, "y") < 1.1 * error(rows, truth, gaps, "y")
    assert error(both, truth, gaps, "a") < 0.7 * error(rows, truth, gaps, "a")


def test_smooth_trends_that_move_together_are_drawn_without_added_noise():
    rng, names = np.random.default_rng(0), list("abcdefgh")
    shared = np.column_stack([wander(rng, 200, 0.9).cumsum() for _ in range(4)]) @ rng.normal(size=(4, 8))
    own = (rng.normal(size=(200, 8)) * np.geomspace(0.03, 1, 8)).cumsum(0)
    truth = pd.DataFrame(500 + np.arange(200)[:, None] + 0.1 * shared + own, columns=names).assign(t=np.arange(200))
    gaps = holed(truth, names)
    drawn, lines = Imputer(time="t").fit(gaps).sample(gaps, 1)[0], gaps.interpolate(limit_direction="both")
    assert max(error(drawn, truth, gaps, name) / error(lines, truth, gaps, name) for name in names) < 3


def test_prices_that_boom_late_are_not_bent_at_their_lowest_value():
    rng, step = np.random.default_rng(0), np.arange(1_000)
    changes = rng.normal(size=(1_000, 1)) + 0.3 * rng.normal(size=(1_000, 3))
    prices = 1_500 + 5 * changes.cumsum(0) + np.outer(np.exp(step / 125), [1, 0, 0.2])
    truth = pd.DataFrame(prices, columns=list("abc")).assign(day=step)
    gaps = holed(truth, "abc")
    imputer, lines = Imputer(time="day", **QUICK).fit(gaps), gaps.interpolate(limit_direction="both")
    assert imputer.model_.codec.layout.domains[0].scale.knee
    assert error(imputer.transform(gaps), truth, gaps, "a") < 0.7 * error(lines, truth, gaps, "a")
    low, high = imputer.interval(gaps)
    for half in np.split(((low.a <= truth.a) & (truth.a <= high.a))[gaps.a.isna()].to_numpy(), [100]):
        assert 0.8 < half.mean() < 0.99


def test_counts_with_zeros_get_no_logarithm():
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(2, 2.5, (40, 1, 8)) + 0.1 * rng.normal(size=(40, 10, 8)).cumsum(1))
    table = pd.DataFrame(rng.poisson(means).reshape(400, 8), columns=list("abcdefgh"))
    table = table.assign(country_id=np.arange(400) // 10, year=np.arange(400) % 10)
    method = Imputer(time="year", group="country_id", **QUICK).fit(holed(table, "abcdefgh")).model_.method
    assert all(method.layout.domains[column].scale.knee for column in method.columns.indices)
    assert not method.columns.scales


def test_a_column_that_whole_groups_lack_gets_one_fill_a_group_from_single_rows():
    truth = pupils(80, 4)
    truth["grant"] = np.random.default_rng(5).normal(100, 20, 80).round(1).repeat(4)
    gaps = holed(truth, ["y"]).assign(grant=truth.grant.mask(truth.school_id % 5 == 0))
    grouped = Imputer(group="school_id", **QUICK).fit_transform(gaps)
    apart = gaps.assign(school_id=gaps.school_id.mask(gaps.grant.isna(), 1000 + gaps.index))
    alone = Imputer(**QUICK).fit(gaps).transform(apart).assign(school_id=gaps.school_id)
    assert (grouped.groupby("school_id").grant.nunique() == 1).all()
    np.testing.assert_allclose(grouped.grant, alone.groupby("school_id").grant.transform("mean"), atol=0.11)
    assert error(grouped, truth, gaps, "y") < 0.85 * error(alone, truth, gaps, "y")


def test_a_group_that_is_an_input_with_gaps_gets_fills_and_chances():
    gaps = holed(sensors(80, 3).sample(frac=1, random_state=0), ["a", "site"], 0.1)
    cells = Imputer(time="when", group="site", **QUICK).fit(gaps).filled_cells(gaps)
    assert cells.column.value_counts().to_dict() == gaps[["a", "site"]].isna().sum().to_dict()
    assert cells.value.notna().all() and cells.low[cells.column == "a"].notna().all()


def test_only_the_chosen_components_get_a_weight():
    gaps = holed(sensors(120)[["when", "a", "b"]], ["a", "b"])
    for components in (["process"], ["process", "cycles"], ["process", "interpolation"]):
        imputer = Imputer(time="when", settings={"components": components}, **QUICK).fit(gaps)
        assert imputer.model_.method.point_model.used_components() <= set(components)
        assert imputer.transform(gaps).notna().all(axis=None)


def test_the_row_model_alone_takes_each_row_alone():
    gaps = holed(pupils(20), ["y"])
    alone = Imputer(group="school_id", settings={"components": "rows"}, **QUICK).fit_transform(gaps)
    pd.testing.assert_frame_equal(alone, Imputer(**QUICK).fit_transform(gaps))


@pytest.mark.parametrize(("components", "past_only"), [(["cycles", "rows"], False), (["rows"], True)])
def test_components_that_need_the_process_are_refused_without_it(components, past_only):
    with pytest.raises(InputError, match="add process"):
        Imputer(time="when", past_only=past_only, settings={"components": components}).fit(holed(sensors(40), ["b"]))


@pytest.mark.parametrize(
    ("settings", "learners"),
    [({"components": "process"}, ["gaussian"]), ({"components": "process", "learners": "trees"}, ["trees"])],
)
def test_a_row_model_with_no_weight_is_a_gaussian_unless_learners_are_chosen(settings, learners):
    imputer = Imputer(time="when", settings=settings, **QUICK).fit(holed(sensors(40), ["b"]))
    assert imputer.model_.method.point_model.row_model.settings.learners == learners


@pytest.mark.parametrize("past_only", [False, True])
def test_nothing_trains_after_prepare(past_only, monkeypatch, tmp_path):
    gaps = holed(sensors(60, 3), ["a", "b"])
    imputer = Imputer(time="when", group="site", past_only=past_only, **QUICK).fit(gaps)
    imputer.model_.method.prepare(False)

    def trained(*_):
        raise AssertionError("something was trained")

    monkeypatch.setattr(StochasticEM, "fit", trained)
    monkeypatch.setattr(SeriesUncertainty, "fit", trained)
    monkeypatch.setattr("gapless.methods.ensemble.fitting.fit_ensemble", trained)
    new = holed(gaps.sample(frac=1, random_state=0), ["site"], seed=2)  # only the row model fills a group's gaps
    assert imputer.transform(new).notna().all(axis=None)
    imputer.interval(gaps)
    imputer.save(tmp_path / "imputer")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(imputer)).transform(new), imputer.transform(new))


@pytest.mark.parametrize("past_only", [False, True])
def test_the_network_fills_alike_when_saved_or_pickled_and_keeps_to_the_past(past_only, tmp_path):
    truth = sensors(800, 2).drop(columns="state")
    gaps, settings = holed(truth, ["a", "b"]), {"components": ["process", "network"]}
    imputer = Imputer(time="when", group="site", past_only=past_only, effort=0.2, settings=settings).fit(gaps)
    state = imputer.model_.method.point_model.state
    assert "neural.shape" in state
    state["mix"][:] = 0, 1, 0  # The process is right about these data, and would get all the weight.
    filled = imputer.transform(gaps)
    assert error(filled, truth, gaps, "a") < 0.4
    imputer.save(tmp_path / "imputer")
    for again in (Imputer.load(tmp_path / "imputer"), pickle.loads(pickle.dumps(imputer))):
        pd.testing.assert_frame_equal(again.transform(gaps), filled)
    with np.load(tmp_path / "imputer") as shared:
        assert max(max(array.shape, default=0) for name, array in shared.items() if name != "gapless.json") < 800
    if past_only:
        early = gaps[gaps.when < "2024-01-20"]
        pd.testing.assert_frame_equal(imputer.transform(early), filled.loc[early.index], atol=1e-3)
