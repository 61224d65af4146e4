"""One arithmetic rule, y = f(parts): its value, its rounding, its inverse and its words.

Every method takes `x`, the rule's own columns in its own order, so y is x[:, 0].
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from gapless.codecs.table.rules.fields import DAY

Form = Literal["sum", "product", "log"]
FLOAT_ERROR = 1e-12  # relative; what float64 arithmetic leaves of an exact rule
PERIODS = {1.0: "seconds", 60.0: "minutes", 3600.0: "hours", DAY: "days", 7 * DAY: "weeks", 365.25 * DAY: "years"}
LONGEST_DURATION = 1e8  # seconds; a larger constant is shown as a date


class Equation(BaseModel, frozen=True):
    """sum: y = c + sum(w x).  product: y = c prod(x^w).  log: y = c + w log(x)."""

    form: Form
    columns: tuple[int, ...]  # the derived column, then its parts
    weights: tuple[float, ...]  # of the parts
    constant: float
    steps: tuple[float, ...]  # to which each column was rounded after the rule held; 0 where it is exact
    blur: float = FLOAT_ERROR  # relative error, for values kept to a number of significant digits
    floored: bool = False  # whether y was rounded down, as an age is
    signed: bool = False  # whether a part with an even power takes negative values, so that it has two roots

    @property
    def logged(self) -> np.ndarray:
        """The columns in whose logarithms the rule is linear."""
        return np.array([self.form == "product", *[self.form != "sum"] * len(self.weights)])

    @property
    def cut(self) -> float:
        """What rounding down takes from y on average."""
        return self.floored * self.steps[0] * (0.5 - 1e-5)

    def value(self, x: np.ndarray) -> np.ndarray:
        if self.form == "product":
            return self.constant * (x[:, 1:] ** np.array(self.weights)).prod(1)
        parts = np.log(x[:, 1:]) if self.form == "log" else x[:, 1:]
        return sum((weight * part for weight, part in zip(self.weights, parts.T, strict=True)), np.array(self.constant))

    def residual(self, x: np.ndarray) -> np.ndarray:
        return self.value(x) - self.cut - x[:, 0]

    def slopes(self, x: np.ndarray) -> np.ndarray:
        """The residual's derivative by each column."""
        slopes, weights = np.full(x.shape, -1.0), np.array(self.weights)
        if self.form == "product":
            for part, lowered in enumerate(weights - np.eye(len(weights)), 1):
                slopes[:, part] = self.constant * weights[part - 1] * (x[:, 1:] ** lowered).prod(1)
        else:
            slopes[:, 1:] = weights / x[:, 1:] if self.form == "log" else weights
        return slopes

    def roundings(self, x: np.ndarray) -> np.ndarray:
        """The most that each column's rounding adds to the residual."""
        return np.abs(self.slopes(x)) * (np.array(self.steps) / 2 + self.blur * np.abs(x))

    def tolerance(self, x: np.ndarray) -> np.ndarray:
        """The worst case, or 3.5 standard deviations of a sum of uniform errors where that is less."""
        roundings = self.roundings(x)
        return np.minimum(roundings.sum(1), 2 * np.sqrt((roundings**2).sum(1)))

    def play(self, x: np.ndarray, place: int) -> np.ndarray:
        """How far the value at `place` can move before the coarsest of the other columns would be written otherwise."""
        slopes = np.abs(self.slopes(x))
        others = np.nan_to_num(np.delete(slopes * self.steps / 2, place, 1)).max(1)
        return np.where(others > 0, others / slopes[:, place], 0)

    def solve(self, x: np.ndarray, place: int) -> np.ndarray:
        """The value at `place` that keeps the rule; not finite where the other columns do not decide it."""
        if place == 0:
            return self._zero_or_value(x)
        weight, neutral = self.weights[place - 1], x.copy()
        neutral[:, place] = self.form != "sum"
        if self.form != "product":
            term = -self.residual(neutral) / weight
            return np.exp(term) if self.form == "log" else term
        power = (x[:, 0] + self.cut) / self.value(neutral)
        if weight % 2:
            return np.sign(power) * np.abs(power) ** (1 / weight)
        root = np.where(power >= 0, power, np.nan) ** (1 / weight)
        return root * np.where(root == 0, 1, np.sign(x[:, place])) if self.signed else root

    def _zero_or_value(self, x: np.ndarray) -> np.ndarray:
        """One factor that is exactly zero decides a product, whatever else is missing."""
        exact_factor = (np.array(self.weights) > 0) & (np.array(self.steps[1:]) == 0) & (self.form == "product")
        return np.where((x[:, 1:][:, exact_factor] == 0).any(1), 0.0, self.value(x) - self.cut)

    def describe(self, names: Sequence[str], times: Sequence[int]) -> str:
        return self._formula(names, times) + ", rounded down" * self.floored

    def _formula(self, names: Sequence[str], times: Sequence[int]) -> str:
        derived, *parts = (names[column] for column in self.columns)
        terms = list(zip(self.weights, parts, strict=True))
        if self.form == "product":
            return f"{derived} = {_product(self.constant, terms)}"
        if self.form == "log":
            return f"{derived} = {_logarithm(self.constant, *terms[0])}"
        timed = [column in times for column in self.columns]
        if timed[0]:
            return f"{derived} = {_time(self.constant, terms, timed[1:])}"
        if self.constant and set(self.weights) == {-1}:
            return f"{' + '.join(names[column] for column in sorted(self.columns))} = {_number(self.constant)}"
        size = 1 / abs(self.weights[0])
        if len(terms) > 1 and size > 1 and np.allclose(np.abs(self.weights) * size, 1, rtol=1e-9):
            inner = _sum(0, [(np.sign(weight), name) for weight, name in terms])
            period = PERIODS.get(round(size, 3)) if all(timed[1:]) else None
            scaled = f"({inner}) in {period}" if period else f"({inner}) / {_number(size)}"
            return f"{derived} = {_sum(self.constant, [(1, scaled)])}"
        return f"{derived} = {_sum(self.constant, terms)}"


Terms = Sequence[tuple[float, str]]


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _scaled(size: float, name: str) -> str:
    if not name or size == 1:
        return name or _number(size)
    return min(f"{_number(size)} * {name}", f"{name} / {_number(1 / size)}", key=lambda words: len(words) // 3)


def _sum(constant: float, terms: Terms) -> str:
    signed = sorted((term for term in [*terms, (constant, "")] if term[0]), key=lambda term: term[0] < 0)
    words = " ".join(f"{'-' if weight < 0 else '+'} {_scaled(abs(weight), name)}" for weight, name in signed)
    return words[2:] if words[0] == "+" else f"-{words[2:]}"


def _product(constant: float, terms: Terms) -> str:
    def powers(sign: int) -> list[str]:
        return [name if abs(power) == 1 else f"{name}^{abs(power):g}" for power, name in terms if power * sign > 0]

    above = _scaled(abs(constant), " * ".join(powers(1)))
    return "-" * (constant < 0) + " / ".join([above, *powers(-1)])


def _logarithm(constant: float, weight: float, name: str) -> str:
    base = next((base for base in (2, 10) if np.isclose(abs(weight) * np.log(base), 1)), None)
    return _sum(constant, [(np.sign(weight), f"log{base}({name})") if base else (weight, f"log({name})")])


def _time(constant: float, terms: Terms, timed: Sequence[bool]) -> str:
    """Seconds are spelt as periods and dates: `date = 2020-01-01 + day days`."""
    spelt = [
        (np.sign(weight), f"{name} {PERIODS[abs(weight)]}") if abs(weight) in PERIODS and not time else (weight, name)
        for (weight, name), time in zip(terms, timed, strict=True)
    ]
    if not any(timed) and LONGEST_DURATION < abs(constant) < 2e11:
        return _sum(0, [(1, str(np.datetime64(round(constant), "s")).removesuffix("T00:00:00")), *spelt])
    period = DAY if constant % DAY == 0 else 1.0
    return _sum(0, [*spelt, (np.sign(constant), f"{_number(abs(constant) / period)} {PERIODS[period]}")])
