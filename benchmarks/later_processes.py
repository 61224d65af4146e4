"""Studies that were written after the sampler was tuned, and never used to tune it."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from benchmarks.analyses import Fit, cox, linear, logistic
from benchmarks.processes import ROWS, Process, Tables, coin, normals, with_gaps


def smoking(rng: Generator) -> Tables:
    age, fitness = normals(rng, 2, rows=2 * ROWS)
    habit = (np.c_[0 * age, 0.6 * age - 0.3, -0.4 * fitness - 0.3] + rng.gumbel(size=(len(age), 3))).argmax(1)
    ill = coin(rng, -1.2 + np.array([0, 0.5, 1.1])[habit] + 0.5 * age - 0.3 * fitness)
    habits = np.array(["never", "former", "current"])[habit]
    columns = {"age": 55 + 10 * age, "fitness": fitness, "habit": habits, "ill": ill}
    return with_gaps(rng, columns, 0.25, habit=age + ill, fitness=-age)


def habit_terms(t: pd.DataFrame) -> Fit:
    return logistic(t.ill, t.habit == "current", t.habit == "former", t.age, t.fitness)


def dropouts(rng: Generator) -> Tables:
    """Those who do badly at one visit often miss all the later ones."""
    treated, pain = rng.random(ROWS) < 0.5, 50 + 12 * normals(rng, 4, 0.65)
    pain -= np.outer([0, 2, 4, 6], treated)
    table = pd.DataFrame({"arm": np.where(treated, "drug", "placebo"), **{f"pain{j}": pain[j] for j in range(4)}})
    gone = np.logical_or.accumulate([coin(rng, -2.2 + (before - 50) / 12) for before in pain[:3]])
    return table, table.assign(**{f"pain{j}": table[f"pain{j}"].mask(each) for j, each in enumerate(gone, 1)})


def marker(rng: Generator) -> Tables:
    level, age = normals(rng, 2)
    life, followed = 8 * rng.exponential(size=ROWS) / np.exp(0.6 * level + 0.4 * age), rng.uniform(3, 10, ROWS)
    time, died = np.minimum(life, followed), life < followed
    columns = {"marker": np.exp(2 + 0.8 * level), "age": 60 + 8 * age, "years": time, "died": died}
    return with_gaps(rng, columns, marker=age - died)


def adherence(rng: Generator) -> Tables:
    health, dose = rng.normal(size=ROWS), rng.choice([0, 1, 2], ROWS)
    taken = rng.beta(4 * expit(0.7 + 0.5 * health), 4 * expit(-0.7 - 0.5 * health))
    gain = 1.5 * dose * taken + 0.5 * health + rng.normal(size=ROWS)
    return with_gaps(rng, {"health": health, "dose": dose, "taken": taken, "gain": gain}, 0.25, taken=-gain)


LATER = [
    Process("New: a label of three in a logistic regression", smoking, habit_terms, {"contrast": 1.1}),
    Process(
        "New: four visits, with dropouts",
        dropouts,
        lambda t: linear(t.pain3, t.arm == "drug", t.pain0),
        {"effect": -6.0},
    ),
    Process(
        "New: survival, with a log-normal marker",
        marker,
        lambda t: cox(t.years, t.died, np.log(t.marker), t.age),
        {"slope": 0.75},
    ),
    Process(
        "New: a dose times the share of it that was taken",
        adherence,
        lambda t: linear(t.gain, t.dose * t.taken, t.dose, t.taken, t.health),
        {"product": 1.5},
    ),
]
