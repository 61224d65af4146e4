"""The published figures of the full-scale run are those that were stored."""

import itertools
import json
import re

import pandas as pd

from benchmarks.results_page import PAGE, RESULTS, renewed, tables
from gapless.report.verdicts import PAPER_TABLE1
from tests.conftest import ROOT

FULL = json.loads((RESULTS / "table1.json").read_text())


def test_the_pages_figures_are_the_stored_ones_and_stand_only_in_its_tables():
    page = PAGE.read_text("utf-8")
    assert page == renewed(page) and all(page.count(f"<!-- {name} -->") == 2 for name in tables())
    assert not re.search(r"\d\.\d{3}", re.sub(r"(<!-- \w+ -->).*?\1", "", page, flags=re.S))


def test_the_readmes_full_scale_figures_are_the_stored_ones():
    rows = re.findall(r"(?m)^\| `(\w+)` \|(.*)\|$", (ROOT / "README.md").read_text("utf-8"))
    assert len(rows) == 6
    for method, cells in rows:
        shown = [cell.strip() for cell in cells.split("|")]
        assert shown[::3] == [str(PAPER_TABLE1[name].get(method, "")) for name in PAPER_TABLE1]
        assert shown[2::3] == [f"{FULL[name][method]:.4f}" for name in PAPER_TABLE1]


def test_from_noise_the_auto_encoders_meet_the_papers_four_figures():
    assert all(FULL[name][method] <= paper[method] for name, paper in PAPER_TABLE1.items() for method in ("dae", "wae"))


def test_auto_leads_the_published_study_under_each_mechanism():
    for measure, mechanism in itertools.product(("error", "energy"), ("mcar", "mar", "mnar")):
        table = pd.read_csv(ROOT / f"docs/results/tables/{measure}-{mechanism}-table.csv", index_col=0)
        assert len(table) == 15 and table.loc["Mean rank"].astype(float).idxmin() == "auto"
