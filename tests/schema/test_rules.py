"""Exact rules: what is found, what is not, and how gaps are settled and guesses moved."""

import re

import numpy as np
import pytest

from gapless.schema.tables.rule_names import RuleNames
from gapless.schema.tables.rules import Field, Rules, find_rules

DAY = 86400.0
NAN = np.nan


class Table:
    """Columns given as `name=(values, grid)` or `name=(values, Field)`, with some cells hidden."""

    def __init__(self, rng, hidden=0.2, outliers=0.0, **columns):
        self.names = list(columns)
        self.fields = [
            how if isinstance(how, Field) else Field("number", how, 0 if min(cells) >= 0 else None, None, np.std(cells))
            for cells, how in columns.values()
        ]
        self.truth = np.column_stack([cells for cells, _ in columns.values()]).astype(float)
        for cells, field in zip(self.truth.T, self.fields, strict=True):
            cells[:] = field.nearest(cells, -np.inf, np.inf)
        self.values = self.truth.copy()
        self.has_outlier = rng.random(len(self.truth)) < outliers
        for row in np.flatnonzero(self.has_outlier):
            self.values[row, rng.integers(len(columns))] *= rng.choice([2, 10, 1000])
        self.values[rng.random(self.truth.shape) < hidden] = NAN
        self.rules = Rules.model_validate_json(find_rules(self.values, self.fields, rng).model_dump_json())
        self.found = RuleNames(self.names, []).describe(self.rules)
        self.settled = self.rules.settle(self.values, self.rules.lookups(self.values))

    def guessed(self, rng):
        noise = rng.normal(size=self.truth.shape) * [field.unit / 3 for field in self.fields]
        return np.where(np.isnan(self.settled), self.truth + noise, self.settled)

    def enforced(self, rng):
        return self.rules.enforce(self.guessed(rng), np.isnan(self.settled), self.fields)


def total(rng, n):
    a, b, c = rng.integers(0, 500, n), rng.integers(0, 30, n), rng.integers(0, 3, n)
    return {"a": (a, 1), "b": (b, 1), "c": (c, 1), "total": (a + b + c, 1)}


def money(rng, n):
    net, fee = rng.lognormal(9, 2, n).round(2), rng.lognormal(2, 1, n).round(2)
    return {"net": (net, 0.01), "fee": (fee, 0.01), "gross": (net + fee, 0.01)}


def shares(rng, n):
    counts = np.array([rng.multinomial(100, odds) for odds in rng.dirichlet([1, 2, 1, 3], n)])
    return {name: (cells, Field("number", 1, 0, 100, 15)) for name, cells in zip("abcd", counts.T, strict=True)}


def rounded_shares(rng, n):
    return {name: (cells, 0.1) for name, cells in zip("abc", 100 * rng.dirichlet([2, 2, 3], n).T, strict=True)}


def mean_score(rng, n):
    items = rng.integers(1, 6, (3, n))
    return {name: (cells, 1) for name, cells in zip("abc", items, strict=True)} | {"mean": (items.mean(0), 0.01)}


def weighted(rng, n):
    exam, essay = rng.integers(30, 100, (2, n))
    return {"exam": (exam, 1), "essay": (essay, 1), "grade": (0.7 * exam + 0.3 * essay, 0.1)}


def temperature(rng, n):
    celsius = rng.normal(12, 9, n).round(1)
    return {"c": (celsius, 0.1), "f": (1.8 * celsius + 32, 0.1)}


def bmi(rng, n):
    height, weight = rng.normal(172, 9, n).round(), rng.normal(75, 12, n).round(1)
    return {"bmi": (1e4 * weight / height**2, 0.1), "weight": (weight, 0.1), "height": (height, 1)}


def sales(rng, n):
    price, count = rng.lognormal(2, 0.7, n).round(2), rng.integers(-2, 12, n)
    return {"price": (price, 0.01), "count": (count, 1), "paid": (price * count, 0.01)}


def square(rng, n):
    x = rng.normal(size=n)
    return {"x": (x, 0), "square": (x**2, 0)}


def logarithm(rng, n):
    wage = rng.lognormal(2, 0.6, n).round(2)
    return {"wage": (wage, 0.01), "lwage": (np.log(wage), 1e-4)}


def single_precision(rng, n):
    a, b = rng.lognormal(size=(2, n)).astype(np.float32)
    return {"a": (a, 0), "b": (b, 0), "ratio": (a / b, 0)}


def calendar(rng, n):
    day = rng.integers(0, 900, n)
    return {"date": ((18262 + day) * DAY, Field("time", DAY, unit=200 * DAY)), "day": (day, 1)}


def stay(rng, n):
    start, nights, date = rng.integers(18000, 19000, n), rng.integers(0, 15, n), Field("time", DAY, unit=300 * DAY)
    return {"start": (start * DAY, date), "end": ((start + nights) * DAY, date), "nights": (nights, 1)}


KINDS = {
    total: "total = a + b + c",
    money: "gross = net + fee",
    shares: "a + b + c + d = 100",
    rounded_shares: "a + b + c = 100",
    mean_score: "mean = (a + b + c) / 3",
    weighted: "grade = 0.7 * exam + 0.3 * essay",
    temperature: "f = 1.8 * c + 32",
    bmi: "bmi = 10000 * weight / height^2",
    sales: "paid = price * count",
    square: "square = x^2",
    logarithm: "lwage = log(wage)",
    single_precision: "ratio = a / b",
    calendar: "date = 2020-01-01 + day days",
    stay: "end = start + nights days",
}


def noise(rng, n, count):
    common = rng.normal(size=n)
    return {f"x{j}": (common + rng.normal(size=n), 0.01) for j in range(count)}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_a_rule_is_found_among_gaps_outliers_and_noise_and_then_kept(kind, seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(200, 900))
    table = Table(rng, rng.uniform(0.05, 0.3), 0.01, **kind(rng, rows), **noise(rng, rows, [0, 3, 30][seed]))
    assert table.found == [KINDS[kind]]

    [equation] = table.rules.equations
    own, clean, seen = list(equation.columns), ~table.has_outlier, ~np.isnan(table.values)
    units = np.array([field.unit for field in table.fields])
    settled = ~seen & ~np.isnan(table.settled) & clean[:, None]
    assert settled.sum() > 10
    assert (np.abs(table.settled - table.truth) / units)[settled].max() < 0.1

    enforced = table.enforced(rng)
    assert np.array_equal(enforced[seen], table.values[seen])
    x = enforced[clean][:, own]
    reach = np.maximum(equation.tolerance(x), 1e-9)
    assert (np.abs(equation.residual(x)) <= 1.01 * reach).all()
    for column in own:
        cells, field = enforced[~seen[:, column], column], table.fields[column]
        assert np.allclose(cells, field.nearest(cells, *field.bounds), rtol=1e-12)


def test_a_rows_result_does_not_depend_on_its_batch():
    rng = np.random.default_rng(0)
    table = Table(rng, 0.3, **total(rng, 200), **bmi(rng, 200), **sales(rng, 200))
    guessed, free, lookups = table.guessed(rng), np.isnan(table.settled), {}
    together = table.rules.enforce(guessed, free, table.fields)
    assert len(table.found) == 3
    for row in range(0, 200, 5):
        one = slice(row, row + 1)
        assert np.array_equal(table.rules.settle(table.values[one], lookups), table.settled[one], equal_nan=True)
        assert np.array_equal(table.rules.enforce(guessed[one], free[one], table.fields), together[one])


def test_a_long_sum_is_found_although_no_row_is_complete():
    rng = np.random.default_rng(0)
    items = (3 + rng.normal(size=3000) + rng.normal(size=(15, 3000))).round().clip(1, 5)
    columns = {f"q{j}": (cells, 1) for j, cells in enumerate(items)}
    table = Table(rng, 0.15, **columns, **noise(rng, 3000, 60), score=(items.sum(0), 1))
    assert np.isnan(table.values).any(1).all()
    assert table.found == ["score = " + " + ".join(columns)]


def test_a_part_that_is_nearly_always_zero_belongs_to_the_sum():
    rng = np.random.default_rng(0)
    pay, bonus = rng.integers(2000, 6000, 1000), rng.integers(1, 300, 1000) * (rng.random(1000) < 0.05)
    assert Table(rng, pay=(pay, 1), bonus=(bonus, 1), all=(pay + bonus, 1)).found == ["all = pay + bonus"]


def test_rules_settle_together_what_neither_does_alone():
    rng = np.random.default_rng(0)
    a, b, price = rng.integers(0, 99, (3, 300))
    columns = {"a": a, "b": b, "sum": a + b, "gap": a - b, "price": price + 1, "cost": a * (price + 1)}
    table = Table(rng, **{name: (cells, 1) for name, cells in columns.items()})
    rows = [[NAN, NAN, 10, 4, 5, NAN], [NAN, 3, NAN, NAN, 5, 35], [0, 3, 3, -3, NAN, NAN], [NAN, NAN, 10, NAN, 5, NAN]]
    right = [[7, 3, 10, 4, 5, 35], [7, 3, 10, 4, 5, 35], [0, 3, 3, -3, NAN, 0], rows[3]]
    assert np.array_equal(table.rules.settle(np.array(rows), {}), right, equal_nan=True)
    a, b, both, gap, price, cost = table.enforced(rng).T
    assert np.array_equal(a + b, both)
    assert np.array_equal(a - b, gap)
    assert (a * price == cost).mean() > 0.97


def test_an_invoice_keeps_its_exact_sum_beside_its_rounded_tax():
    rng = np.random.default_rng(0)
    net = rng.lognormal(4, 1, 500).round(2)
    tax = (0.19 * net).round(2)
    table = Table(rng, net=(net, 0.01), tax=(tax, 0.01), gross=(net + tax, 0.01))
    assert table.found == ["gross = net + tax", "tax = 0.19 * net"]
    assert np.allclose(table.enforced(rng) @ [1, 1, -1], 0)


def test_an_age_follows_from_two_dates():
    rng = np.random.default_rng(0)
    born, seen, date = rng.integers(-9000, 9000, 500), rng.integers(17000, 18000, 500), Field("time", DAY, unit=1e7)
    table = Table(rng, born=(born * DAY, date), seen=(seen * DAY, date), age=((seen - born) // 365.25, 1))
    assert table.found == ["age = (seen - born) in years, rounded down"]
    table = Table(rng, born=(born * DAY, date), age=((20089 - born) // 365.25, 1))
    assert re.fullmatch(r"age = \(2024-0[67]-.. - born\) in years", *table.found)


def test_an_outlier_settles_nothing_beyond_the_bounds():
    rng = np.random.default_rng(0)
    table = Table(rng, **shares(rng, 300))
    row = np.array([[NAN, 80, 30, 5.0]])
    assert np.isnan(table.rules.settle(row, {})[0, 0])
    assert table.rules.enforce(np.nan_to_num(row, nan=20), np.isnan(row), table.fields).tolist() == [[0, 80, 30, 5]]


def test_the_less_certain_guess_moves_more():
    rng = np.random.default_rng(0)
    table = Table(rng, **total(rng, 300))
    fields = [Field("number", 1, 0, None, unit) for unit in (3, 1, 1, 1)]
    moved = table.rules.enforce(np.array([[50.0, 20, 1, 91]]), np.array([[True, True, False, False]]), fields)
    assert moved.tolist() == [[68, 22, 1, 91]]


def test_a_coarse_column_narrows_a_fine_one_and_does_not_settle_it():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 140, 600)
    table = Table(rng, days=(days, 1), weeks=(days // 7, 1))
    assert table.found == ["weeks = days / 7, rounded down"]
    coarse = Table(rng, 0.1, days=(days % 70, 1), weeks=(days % 70 // 7, 1))
    assert np.array_equal(coarse.rules.settle(np.array([[20, NAN], [NAN, 3]]), {}), [[20, 2], [NAN, 3]], equal_nan=True)
    free = np.array([[True, False]] * 3)
    moved = coarse.rules.enforce(np.array([[10.0, 3], [23, 3], [40, 3]]), free, coarse.fields)
    assert moved[:, 0].tolist() == [21, 23, 27]


@pytest.mark.parametrize("rows", [6, 12, 40, 300])
def test_chance_gives_no_rule(rows):
    rng = np.random.default_rng(rows)
    makers = [
        lambda: (rng.normal(size=rows), 0.01),
        lambda: (rng.integers(1, 6, rows), 1),
        lambda: (rng.random(rows) < 0.05, 1),
        lambda: (rng.poisson(1, rows), 1),
        lambda: (rng.integers(0, 15, rows), Field("label")),
        lambda: ((3 + common + 0.5 * rng.normal(size=rows)).clip(1, 5), 1),
    ]
    for make in makers * 3:
        common = rng.normal(size=rows)
        assert Table(rng, rng.uniform(0, 0.3), **{f"x{j}": make() for j in range(rng.integers(3, 25))}).found == []


def test_smooth_growth_and_close_fits_are_no_rules():
    rng = np.random.default_rng(0)
    size, growth = rng.lognormal(12, 2, 200), rng.normal(0.01, 0.01, 200)
    assert (
        Table(rng, 0.1, **{f"y{year}": (size * np.exp(growth * year), 1) for year in range(12)}).rules.equations == ()
    )
    a, b = rng.normal(50, 10, (2, 500)).round(1)
    assert Table(rng, a=(a, 0.1), b=(b, 0.1), c=(a + b + rng.normal(0, 0.2, 500), 0.1)).found == []


def panel(rng, kind):
    subject = np.repeat(np.arange(100, 180), 5)
    height, salary, name = rng.normal(172, 9, 180), rng.normal(5e4, 9e3, 180), np.arange(180)
    return {
        "subject": (subject, Field(kind, 1)),
        "visit": (np.tile(np.arange(5), 80), 1),
        "height": (height[subject], 1),
        "salary": (salary[subject], 1),
        "name": (name[subject] * 37 % 180, Field("personal")),
        "pulse": (rng.normal(70, 8, 400), 1),
    }


@pytest.mark.parametrize("kind", ["key", "number"])
def test_a_subject_determines_its_own_values(kind):
    rng = np.random.default_rng(0)
    table = Table(rng, [0, 0.2, 0.2, 0.2, 0.2, 0.2], **panel(rng, kind))
    assert table.found[0] == "subject determines height, salary, name"
    assert not any("salary determines" in line for line in table.found)
    assert np.array_equal(table.settled[:, 2:5], table.truth[:, 2:5])
    stranger = np.array([[999, 0, NAN, table.truth[0, 3], NAN, 70]])
    assert np.isnan(table.rules.settle(stranger, table.rules.lookups(table.values))[0, [2, 4]]).all()
    assert np.array_equal(table.rules.settle(table.values, {}), table.values, equal_nan=True)
    assert str(int(table.truth[0, 3])) not in table.rules.model_dump_json()


def test_an_outlier_is_outvoted_by_its_keys_other_rows():
    rng = np.random.default_rng(0)
    table = Table(rng, 0, **panel(rng, "key"))
    table.values[:2, 2] = 17, NAN
    rules = find_rules(table.values, table.fields, rng)
    assert rules.settle(table.values, rules.lookups(table.values))[:2, 2].tolist() == [17, table.truth[1, 2]]


def test_a_code_and_its_name_give_each_other_and_guesses_follow():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 14, 400)
    table = Table(rng, name=(code, Field("label")), code=(rng.permutation(14)[code] * 7, 1), **noise(rng, 400, 2))
    assert table.found == ["name determines code", "code determines name"]
    guessed, free = np.where(np.isnan(table.settled), 3, table.settled), np.isnan(table.settled)
    moved = table.rules.enforce(guessed, free, table.fields, table.rules.lookups(table.values))
    assert len(np.unique(moved[:, :2], axis=0)) == 14


@pytest.mark.parametrize("kind", ["key", "number", "label"])
def test_values_written_once_for_each_record_are_its_own(kind):
    fields = [Field(kind, 1), Field("label"), Field("personal"), Field("time", DAY), Field("number", 1)]
    values = np.array([[row // 4, row % 4, row // 4, row**2 * DAY, row // 4 + row % 4] for row in range(12)], float)
    values[values[:, 1] > 0, 2:4] = NAN
    rules = find_rules(values, fields, np.random.default_rng(0))
    names = ["record", "event", "surname", "born", "score"]
    assert RuleNames(names, []).describe(rules) == ["record determines surname, born"]
    assert np.array_equal(rules.settle(values, rules.lookups(values))[:, 2:4], values[::4, 2:4].repeat(4, 0))


def test_a_quantity_that_is_measured_only_in_the_last_year_is_no_attribute():
    rng = np.random.default_rng(0)
    country, year = np.divmod(np.arange(400), 10)
    values = np.column_stack([country, np.where(year == 9, rng.integers(0, 999, 400), NAN)])
    assert not find_rules(values, [Field("key"), Field("number", 1)], rng)


def test_a_rare_note_and_copied_rows_are_decided_by_nothing():
    rng = np.random.default_rng(0)
    note = np.where(np.arange(400) % 50 == 0, np.arange(400), NAN)
    values = np.column_stack([np.arange(400) // 5, note])
    assert not find_rules(values, [Field("key"), Field("personal")], rng)
    assert Table(rng, **{name: (rng.normal(size=100).repeat(4), 0.001) for name in "abcd"}).found == []


def test_orderings_are_found_where_ranges_overlap_and_are_kept():
    rng = np.random.default_rng(0)
    date = Field("time", DAY, unit=100 * DAY)
    dates = (rng.integers(18000, 18400, 500) + rng.gamma(3, 6, (3, 500)).cumsum(0).round()) * DAY
    low = rng.normal(50, 10, 500)
    table = Table(
        rng,
        0.25,
        0.005,
        **{name: (cells, date) for name, cells in zip(["ordered", "sent", "paid"], dates, strict=True)},
        low=(low, 0.1),
        high=(low + rng.exponential(6, 500), 0.1),
        far=(rng.normal(500, 10, 500), 0.1),
    )
    assert table.found == ["ordered <= sent", "sent <= paid", "low <= high"]
    guessed, enforced = table.guessed(np.random.default_rng(1)), table.enforced(np.random.default_rng(1))
    assert (np.diff(enforced[~table.has_outlier])[:, [0, 1, 3]] >= 0).all()
    in_order = (np.diff(guessed[:, :3]) > DAY).all(1)
    assert np.abs(enforced - guessed)[in_order, :3].max() <= DAY / 2


def test_a_rule_is_found_among_thousands_of_columns():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 3000)).round(2)
    values[:, 40] = values[:, 900] + values[:, 2500]
    values[rng.random(values.shape) < 0.1] = NAN
    assert find_rules(values, [Field("number", 0.01)] * 3000, rng).relations == ((40, 900, 2500),)


def test_a_number_does_not_determine_a_rare_flag():
    rng = np.random.default_rng(0)
    visit = np.tile(np.arange(15), 200)
    assert not Table(rng, visit=(visit, 1), first=(visit == 0, Field("label", 1))).rules.dependencies
