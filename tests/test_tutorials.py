"""The tutorials run as the notebooks that users download, and show what their pages say."""

import json

import numpy as np
import pandas as pd
import pytest
from nbformat import validate

from docs.tools.notebooks import TUTORIALS, notebook_of, run
from tests.conftest import ENVIRONMENT
from tests.project.test_pipeline import TINY


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)

    def followed(name, in_the_project=""):
        validate(notebook := notebook_of(TUTORIALS / f"{name}.md"))
        first = next(cell for cell in notebook.cells if "%cd" in cell.source)
        before, cd, after = first.source.partition("\n%cd ")
        folder, _, after = after.partition("\n")
        first.source = "\n".join([before + cd + folder, in_the_project, after])
        return run(notebook, tmp_path), tmp_path / folder

    return followed


def test_the_workbook(tutorial):
    printed, folder = tutorial("workbook")
    given, filled = (pd.read_excel(folder / name).replace(-999, np.nan) for name in ("clinic.xlsx", "filled.xlsx"))
    assert "--na=-999" in printed and filled.notna().all(axis=None) and filled.insulin.min() > 0
    pd.testing.assert_frame_equal(filled.where(given.notna()), given, check_dtype=False)
    assert len(pd.read_excel(folder / "cells.xlsx")) == 652 and (folder / "intervals.png").exists()


def test_the_analysis(tutorial):
    printed, _ = tutorial("analyse")
    rows = {line.split()[0]: line.split()[1:] for line in printed.splitlines() if line.strip()}
    low, high = map(float, rows["np.log(insulin)"][1:3])
    assert low < 1 < high and all(float(rows[term][1]) > 1 for term in ("glucose", "mass", "age"))
    assert "tips when the draws of insulin are shifted by +" in printed and "imputed in 20 data sets" in printed


def test_the_ranking(tutorial):
    _, folder = tutorial("rank")
    errors = pd.read_csv(folder / "runs/ranking/error-table.csv", index_col=0).loc["mushroom"].astype(float)
    assert errors["auto"] < errors["LowRank(rank=6)"] < errors["mean"]


def test_the_papers_on_tiny_data(tutorial):
    shrink = f"from gapless.project.template import Path, set_params\nset_params(Path('params.yaml'), {TINY!r})"
    printed, folder = tutorial("reproduce", shrink)
    assert "mnist.knn" in printed and "knn.k" in printed.partition("## Against HEAD")[2]
    assert "dae" in json.loads((folder / "metrics/table1.json").read_text())["mnist"]
