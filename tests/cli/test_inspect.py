"""`gapless inspect`, and the pages before and after a fill."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.cli.test_compare import BROWSER
from tests.conftest import ENVIRONMENT, refused
from tests.test_docs import examples

NAME, LABEL = "<script>document.title='hit'</script>{{ 7 * 7 }}", "<img src=x>, it's $(true)" + "long" * 12


def survey(rows=600):
    rng = np.random.default_rng(0)
    age, sex = rng.integers(18, 80, rows), rng.choice(["F", "M"], rows)
    rent, food = rng.integers(400, 1500, rows), rng.integers(100, 600, rows)
    table = pd.DataFrame({"age": age, "sex": sex, "births": rng.poisson(1.5, rows), "rent": rent, "food": food})
    table["spent"] = rent + food
    table["pay"] = (20 * age + rng.normal(1500, 60, rows)).round()
    table["luck"] = rng.normal(50, 10, rows).round(1)
    hidden = {
        "births": (sex == "M") | (rng.random(rows) < 0.1),
        "pay": rng.random(rows) < np.where(age > 60, 0.6, 0.1),
        "spent": rng.random(rows) < 0.1,
        "luck": rng.random(rows) < 0.2,
    }
    return table.mask(pd.DataFrame(hidden).reindex(columns=table.columns, fill_value=False))


def inspected(gapless, table, *options):
    table.to_csv("in.csv", index=False)
    status, out, error = gapless("inspect", "in.csv", "--json", *options)
    assert status == 0, error
    found = json.loads(out)
    return found, {column["name"]: column for column in found["columns"]}


def test_gaps_their_patterns_and_predictors_outliers_and_rules(gapless):
    table = survey()
    table.loc[5, "luck"] = 48000
    found, columns = inspected(gapless, table)
    assert {name: column["gaps"] for name, column in columns.items()} == table.isna().sum().to_dict()
    assert (columns["sex"]["role"], columns["luck"]["role"]) == ("category", "number")
    assert found["complete_share"] == pytest.approx(len(table.dropna()) / 600)
    only_births = (table.isna().sum(axis=1) == 1) & table["births"].isna()
    assert found["patterns"][0] == {"columns": ["births"], "share": only_births.mean()}
    [predictor] = columns["pay"]["predictors"]
    assert predictor["condition"].startswith("age > ") and 56 <= int(predictor["condition"][6:]) <= 64
    assert predictor["rate"] > 0.5 and predictor["otherwise"] < 0.15
    assert columns["luck"]["predictors"] == columns["spent"]["predictors"] == []
    assert columns["luck"]["first_slips"] == [{"row": 7, "value": "48000"}]
    assert (found["rules"], found["doubts"]) == (["spent = rent + food"], [])
    text = gapless("inspect", "in.csv")[1]
    assert all(words in text for words in ("600 rows", "48000 in row 7", "spent = rent + food", "gaps where age > "))


def test_gaps_at_random_have_no_predictor(gapless):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 40)).round(2)).add_prefix("x").mask(rng.random((300, 40)) < 0.1)
    found, columns = inspected(gapless, table)
    assert not any(column["predictors"] for column in columns.values()) and not found["never_observed"]


def test_blanks_that_would_stay_are_listed_with_the_options_that_declare_and_fill_them(gapless):
    table = survey().replace("F", LABEL)
    [absent] = inspected(gapless, table)[0]["never_observed"]
    men = table["sex"] == "M"
    assert (absent["column"], absent["condition"], absent["rows"]) == ("births", "sex is M", men.sum())
    for key, left in {"option": men, "to_fill": men & False}.items():
        [option] = shlex.split(absent[key])
        assert gapless("fill", "in.csv", "-o", f"{key}.csv", "--method", "mean", option)[0] == 0
        assert pd.read_csv(f"{key}.csv")["births"].isna().equals(left.rename("births"))
        assert inspected(gapless, table, option)[0]["never_observed"] == []


def test_a_column_that_is_never_observed_below_some_value_is_said_to_extrapolate(gapless):
    table = survey().assign(luck=lambda table: table["luck"].mask(table["age"] < 30))
    found, columns = inspected(gapless, table)
    assert "The gaps of column 'luck' lie in rows unlike any that have a value" in found["notes"][0]
    assert columns["luck"]["predictors"][0]["column"] == "age"


def test_all_doubts_are_listed_at_once_and_their_options_settle_them(gapless):
    table = survey().astype({"food": object})
    table.loc[:9, "luck"], table.loc[3, "food"] = -999, "n.a.p."
    table["day"] = [f"{1 + row % 12:02}/{1 + row % 7:02}/2024" for row in range(600)]
    found, columns = inspected(gapless, table)
    assert len(found["doubts"]) == 3 and columns["luck"]["gap_codes"] == ["-999"]
    assert all(option in " ".join(found["doubts"]) for option in ("--na=-999", "--dates", "--keep"))
    options = ["--na=-999", "--dates", "dmy", "--keep", "n.a.p."]
    found, columns = inspected(gapless, table, *options)
    assert (found["doubts"], columns["food"]["gaps"], columns["day"]["role"]) == ([], 0, "time")
    assert gapless("fill", "in.csv", "-o", "out.csv", "--method", "mean", *options)[0] == 0


def test_a_long_files_gaps_are_counted_in_full(gapless, monkeypatch):
    monkeypatch.setattr("gapless.engine.tables.files.SAMPLE_ROWS", 200)
    found, columns = inspected(gapless, table := survey())
    assert found["rows"] == 600 and "200 random rows" in found["notes"][-1]
    assert [column["gaps"] for column in columns.values()] == table.isna().sum().tolist()


@pytest.mark.parametrize("text", ["a\n1\n", "a,b\n,x\n,y\n", "a,a\n1,2\n,3\n4,\n", "id,note\nk1,\nk2,\n"])
def test_the_smallest_tables(gapless, text):
    Path("in.csv").write_text(text)
    status, out, _ = gapless("inspect", "in.csv", "-o", "page.html")
    assert status == 0 and f"has {text.count(chr(10)) - 1} row" in out


def test_nothing_is_replaced_unasked(gapless):
    inspected(gapless, survey(), "-o", "page.html")
    refused(gapless("inspect", "in.csv", "-o", "page.html"), "exists")
    refused(gapless("inspect", "in.csv", "-o", "in.csv", "--overwrite"), "is, or lies in, the input")
    refused(gapless("inspect", "none.csv"), "none.csv")


def test_it_imports_nothing_heavy_and_prints_no_control_code(tmp_path):
    survey().rename(columns={"pay": "\x1b[2Jpay"}).to_csv(tmp_path / "in.csv", index=False)
    code = (
        "import sys; from gapless.cli.main import main; main(['inspect', 'in.csv', '-o', 'page.html']);"
        "print({'torch', 'sklearn', 'matplotlib', 'scipy.stats'} & set(sys.modules))"
    )
    out = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=ENVIRONMENT, text=True)
    assert out.endswith("set()\n") and "\x1b" not in out and r"\x1b[2Jpay" in out


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")
def test_both_pages_fit_a_phone_and_keep_users_text_as_text(gapless):
    table = survey().rename(columns={"pay": NAME}).replace("M", LABEL)
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) * 7 % 500, "D")
    table.loc[::9, ["day", "sex"]] = None
    inspected(gapless, table, "-o", "before.html")
    assert gapless("fill", "in.csv", "-o", "out.csv", "--effort", 0.1, "--report", "after.html")[0] == 0
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=BROWSER).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        for file in ("before.html", "after.html"):
            for width in (1280, 390):
                page.set_viewport_size({"width": width, "height": 800})
                page.goto(Path(file).resolve().as_uri())
                assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert NAME in page.inner_text("body") and LABEL in page.inner_text("body")
            assert page.title().startswith("gapless") and page.locator("img, script").count() == 0
        assert page.inner_text("body > :first-child").startswith(f"Trust the fills of spent, {NAME}")
        assert "luck" in page.locator(".no-better h4").all_inner_texts()
        assert all(url.startswith("file:") for url in requests)


def test_the_manuals_commands(gapless):
    survey(100).to_csv("data.csv", index=False)
    for line in "".join(examples("docs/inspect.md", "sh")).splitlines():
        assert gapless(*shlex.split(line)[1:])[0] == 0, line


def test_time_and_groups_are_named(gapless):
    days = pd.date_range("2024-01-01", periods=100)
    table = survey().assign(date=days.repeat(6), shop=[f"shop {number}" for number in range(6)] * 100)
    assert inspected(gapless, table)[0]["context"][0] == "perhaps time 'date', group 'shop'"
    assert inspected(gapless, table, "--group", "sex", "--no-context")[0]["context"] == ["group 'sex'"]


def test_the_order_of_the_rows_is_named_as_a_possible_time(gapless):
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)).cumsum(0), columns=["a", "b"]).round(2)
    walks.assign(a=walks.a.mask(walks.index % 7 == 3)).to_csv("in.csv", index=False)
    assert "perhaps the order of the rows" in gapless("inspect", "in.csv")[1]
