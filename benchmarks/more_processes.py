"""More simulated studies. These were written after the first design, and used to tune the present one."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.analyses import linear, logistic, mean, poisson
from benchmarks.processes import ROWS, Process, Tables, coin, normals, with_gaps

TARIFFS = np.array([2, 6, 1, 5, 8, 3, 7, 4])


def effect_modifier(rng: Generator) -> Tables:
    rows = 2 * ROWS
    (score, age), exposed = normals(rng, 2, rows=rows), rng.random(rows) < 0.5
    ill = coin(rng, -0.5 + 0.4 * score + 0.5 * exposed + 0.8 * score * exposed + 0.4 * age)
    columns = {"score": score, "age": 50 + 10 * age, "exposed": exposed, "ill": np.where(ill, "yes", "no")}
    return with_gaps(rng, columns, 0.25, score=age + ill)


def best_dose(rng: Generator) -> Tables:
    dose, weight = rng.uniform(0, 10, ROWS), rng.normal(70, 10, ROWS)
    response = 2 * dose - 0.2 * dose**2 + 0.05 * weight + rng.standard_t(5, ROWS)
    columns = {"dose": dose.round(1), "weight": weight.round(), "response": response.round(2)}
    return with_gaps(rng, columns, 0.25, dose=weight, response=-weight)


def regions(rng: Generator) -> Tables:
    region = rng.choice(5, ROWS, p=[0.35, 0.25, 0.2, 0.12, 0.08])
    years = (12 + 0.5 * region + rng.normal(0, 2.5, ROWS)).round()
    income = np.exp(9 + 0.08 * years + np.array([0, 0.4, -0.2, 0.1, 0.3])[region] + rng.normal(0, 0.4, ROWS))
    names = np.array(["east", "north", "south", "west", "centre"])[region]
    return with_gaps(rng, {"region": names, "years": years, "income": income.round()}, 0.25, region=years, income=years)


def claims(rng: Generator) -> Tables:
    distance, urban = rng.gamma(3, 1 / 3, ROWS), rng.random(ROWS) < 0.4
    count = rng.poisson(np.exp(-0.3 + 0.5 * distance + 0.5 * urban))
    columns = {"distance": distance, "urban": np.where(urban, "town", "country"), "claims": count}
    return with_gaps(rng, columns, 0.2, distance=np.log1p(count), urban=np.log1p(count))


def regional_incomes(t: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return linear(np.log(t.income), t.region == "north", t.years, *(t.region == r for r in ("south", "west", "centre")))


def tariffs(rng: Generator) -> Tables:
    """Prices that jump from band to band of a size: no curve fits them, so donors draw."""
    size, (a, b) = rng.uniform(0, 8, ROWS), normals(rng, 2)
    price = TARIFFS[size.astype(int)] + 0.5 * a + rng.normal(size=ROWS)
    return with_gaps(rng, {"size": size, "a": a, "b": b, "price": price}, 0.25, price=a)


def tariff_terms(t: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    (slope, variance), (level, error) = linear(t.price, t.a, TARIFFS[t["size"].astype(int)]), mean(t.price)
    return np.r_[slope[:2], level], np.r_[variance[:2], error]


MORE = [
    Process(
        "An interaction in a logistic regression",
        effect_modifier,
        lambda t: logistic(t.ill == "yes", t.score * t.exposed, t.score, t.exposed, t.age),
        {"interaction": 0.8},
    ),
    Process(
        "A uniform dose with a best value, and heavy tails",
        best_dose,
        lambda t: linear(t.response, t.dose**2, t.dose, t.weight),
        {"square": -0.2},
    ),
    Process("Incomes in five regions", regions, regional_incomes, {"contrast": 0.4, "slope": 0.08}),
    Process(
        "Counts, with a skewed predictor and a label",
        claims,
        lambda t: poisson(t.claims, t.distance, t.urban == "town"),
        {"slope": 0.5, "label": 0.5},
    ),
    Process("Prices by bands, drawn by donors", tariffs, tariff_terms, {"slope": 0.5, "bands": 1.0, "mean": 4.5}),
]
