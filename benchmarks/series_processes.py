"""Simulated studies with groups or a time, for `make coverage`."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter

from benchmarks.analyses import Fit, linear
from benchmarks.processes import Process, Tables, with_gaps

SCHOOLS, PUPILS = 80, 6
STEPS, RUN = 500, 5


def two_levels(rng: Generator) -> Tables:
    school = np.arange(SCHOOLS).repeat(PUPILS)
    funds, intake, level = rng.normal(size=(3, SCHOOLS))[:, school]
    x, z = 0.6 * intake + 0.8 * rng.normal(size=len(school)), rng.normal(size=len(school))
    y = 0.5 * x + 0.3 * z + 0.6 * funds + 0.7 * level + 0.8 * rng.normal(size=len(school))
    return with_gaps(rng, {"school": school, "funds": funds, "x": x, "z": z, "y": y}, y=z + funds, x=-z)


def within_and_between(t: pd.DataFrame) -> Fit:
    """The slope within schools, the effect of a school's funds on its mean, and the variance within schools."""
    means = t.groupby("school").mean()
    within = t.drop(columns="school") - means.loc[t.school].to_numpy()
    slopes, variances = linear(within.y, within.x, within.z)
    effects, doubts = linear(means.y, means.funds, means.x, means.z)
    freedom = len(t) - len(means) - 2
    noise = np.sum((within.y - slopes[0] * within.x - slopes[1] * within.z) ** 2) / freedom
    return np.array([slopes[0], effects[0], noise]), np.array(
        [variances[0] * (len(t) - 3) / freedom, doubts[0], 2 * noise**2 / freedom]
    )


def autocorrelated(rng: Generator) -> Tables:
    """y is out for runs of five steps, more often where x is high."""
    x, noise = (lfilter([1], [1, -memory], rng.normal(size=STEPS + 50))[50:] for memory in (0.8, 0.7))
    driver = x.reshape(-1, RUN).mean(1)
    out = with_gaps(rng, {"run": driver}, run=driver)[1].run.isna().to_numpy().repeat(RUN)
    table = pd.DataFrame({"t": np.arange(STEPS), "x": x, "y": 0.5 * x + noise})
    return table, table.assign(y=table.y.mask(out))


def lagged(t: pd.DataFrame) -> Fit:
    return linear(t.y[1:], t.x[1:], t.y[:-1], t.x[:-1])


IN_CONTEXT = [
    Process(
        "Pupils in schools",
        two_levels,
        within_and_between,
        {"slope within": 0.5, "a school's effect": 0.6, "variance within": 0.64},
        {"group": "school"},
    ),
    Process("Autocorrelated, out in runs", autocorrelated, lagged, {"slope": 0.5, "memory": 0.7}, {"time": "t"}),
]
