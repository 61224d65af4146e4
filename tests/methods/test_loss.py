"""The absolute loss gives conditional medians, and the squared loss means."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gapless import Imputer, InputError
from tests.conftest import people, refused


def claims(rows=3_000):
    """A cost has skewed noise, and a fee is zero in most rows of low risk."""
    rng = np.random.default_rng(0)
    risk = rng.normal(size=rows)
    fee = (risk + rng.logistic(size=rows) > 0) * rng.uniform(0, 10, rows)
    truth = pd.DataFrame({"risk": risk, "cost": 3 * risk + rng.exponential(size=rows), "fee": fee})
    return truth, truth.mask(rng.random(truth.shape) < [0, 0.3, 0.3])


def test_each_loss_wins_by_its_own_measure_in_a_table():
    truth, holed = claims()
    means, medians = (Imputer(loss=loss).fit_transform(holed)[holed.isna()] for loss in ("squared", "absolute"))
    of_means, of_medians = ((each - truth)["cost"].dropna() for each in (means, medians))
    assert abs(of_means.mean()) < 0.1 and abs(of_medians.median()) < 0.1 < of_means.median()
    assert of_medians.abs().mean() < of_means.abs().mean() and (of_means**2).mean() < (of_medians**2).mean()
    assert (medians["fee"][truth["risk"] < -1].dropna() == 0).mean() > 0.9


def test_a_smooth_column_loses_nothing():
    truth, holed = people(600)
    errors = [
        (Imputer(loss=loss).fit_transform(holed)["weight"] - truth["weight"]).abs().mean()
        for loss in ("squared", "absolute")
    ]
    assert errors[1] < 1.03 * errors[0]


def test_each_loss_wins_by_its_own_measure_in_a_series():
    rng, hours = np.random.default_rng(0), np.arange(3_000)
    truth = pd.Series(np.sin(hours / 20) + 2.0 * (rng.random(len(hours)) < 0.2))
    holed = pd.DataFrame({"hour": hours, "load": truth.mask(rng.random(len(hours)) < 0.2)})
    of_means, of_medians = (
        (Imputer(time="hour", loss=loss).fit_transform(holed)["load"] - truth)[holed["load"].isna()]
        for loss in ("squared", "absolute")
    )
    assert abs(of_medians.median()) < 0.1 and abs(of_means.mean()) < 0.1
    assert of_medians.abs().mean() < 0.8 * of_means.abs().mean() and (of_means**2).mean() < (of_medians**2).mean()


def test_the_command_the_library_and_a_saved_imputer_agree(gapless):
    claims(300)[1].round(2).to_csv("in.csv", index=False)
    holed = pd.read_csv("in.csv")
    assert (
        gapless("fill", "in.csv", "-o", "out.csv", "--loss", "absolute", "--save", "kept", "--cells", "cells.csv")[0]
        == 0
    )
    loaded = Imputer.load("kept")
    assert loaded.loss == "absolute"
    for filled in (loaded.transform(holed), Imputer(loss="absolute").fit_transform(holed)):
        assert_frame_equal(filled, pd.read_csv("out.csv"), atol=0.006)
    refused(gapless("fill", "in.csv", "-o", "again.csv", "--model", "kept", "--loss", "squared"), "when fitting")


def test_a_loss_that_would_be_ignored_is_refused(gapless):
    holed = claims(50)[1]
    with pytest.raises(InputError, match="squared"):
        Imputer(loss="huber").fit(holed)
    with pytest.raises(InputError, match="leave it out for knn"):
        Imputer("knn", loss="absolute").fit(holed)
    np.save("stack.npy", np.full((2, 8, 8), 0.5))
    refused(gapless("fill", "stack.npy", "-o", "out.npy", "--loss", "absolute"), "images")
