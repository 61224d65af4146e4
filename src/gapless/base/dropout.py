"""`Dropout`: what a user assumes about a trial's outcome after a patient has left."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from gapless.base.errors import InputError
from gapless.base.words import listed_whole

AT_RANDOM = "at_random"
ASSUMPTIONS = {
    AT_RANDOM: "as missing at random",
    "jump_to_reference": "by jump to reference",
    "copy_reference": "by copy reference",
    "copy_increments": "by copy increments in reference",
}
CARRIES = {
    "same": "at each visit after dropout",
    "sum": "at each visit after dropout, accumulating over the visits",
    "regression": "at each visit after dropout, passed on through the regression on earlier visits",
}


@dataclass(frozen=True)
class Dropout:
    """How to draw a trial's outcome after each patient's last observed visit. Earlier gaps stay missing at random.

    Parameters
    ----------
    outcome : column or list
        One column of long data, whose visits and patients are the imputer's ``time`` and ``group``. Or the visits'
        columns of wide data, in order.
    arm : column
        Each patient's arm. It must be known for all, and not be excluded.
    reference : label, optional
        The arm that the others are referred to. Its own patients stay missing at random.
    assumption : str, default "at_random"
        "at_random", "jump_to_reference", "copy_reference" or "copy_increments". Or a column that holds one of these
        for each patient, where a blank means at random.
    shift : dict, optional
        For some arms, an amount in the outcome's units that is added after dropout, on top of the assumption.
    carry : {"same", "sum", "regression"}, default "same"
        "same" adds the amount at each visit, and "sum" lets it accumulate. "regression" adds it at each visit, and
        passes it on to later ones through their regression on earlier visits.
    covariates : list, optional
        The baseline columns for which the arms' differences are adjusted. By default, those that are constant within a
        patient, which in wide data are all the others.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gapless
    >>> rng = np.random.default_rng(0)
    >>> trial = pd.DataFrame({"arm": ["placebo", "drug"] * 100, "week2": rng.normal(30, 4, 200)})
    >>> trial["week4"] = (trial.week2 - 2 * (trial.arm == "drug") + rng.normal(0, 2, 200)).mask(trial.index < 50)
    >>> dropout = gapless.Dropout(["week2", "week4"], "arm", "placebo", "jump_to_reference")
    >>> len(gapless.Imputer().fit_sample(trial, 5, dropout=dropout))
    5
    """

    outcome: Hashable | Sequence[Hashable]
    arm: Hashable
    reference: Any = None
    assumption: Hashable = AT_RANDOM
    shift: Mapping[Any, float] | None = None
    carry: str = "same"
    covariates: Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        if self.is_wide:
            object.__setattr__(self, "outcome", _listed(self.outcome))
        if self.covariates is not None:
            object.__setattr__(self, "covariates", _listed(self.covariates))
        if not self.outcomes:
            raise InputError("outcome is empty; name its column, or the column of each visit")
        if not isinstance(self.assumption, Hashable):
            raise InputError(f"assumption is {self.assumption!r}; allowed: {', '.join(ASSUMPTIONS)}, or a column")
        if self.assumption in ASSUMPTIONS and self.assumption != AT_RANDOM and self.reference is None:
            raise InputError(f"{self.assumption} needs a reference; name the arm, such as the placebo")
        if not isinstance(self.carry, str) or self.carry not in CARRIES:
            raise InputError(f"carry is {self.carry!r}; allowed: {', '.join(CARRIES)}")
        shift = {} if self.shift is None else self.shift
        if not isinstance(shift, Mapping) or not all(isinstance(x, Real) and math.isfinite(x) for x in shift.values()):
            raise InputError(f"shift is {shift!r}; allowed: a finite amount by arm, as in {{'drug': 2.5}}")

    @property
    def is_wide(self) -> bool:
        return _is_several(self.outcome)

    @property
    def outcomes(self) -> tuple[Hashable, ...]:
        return _listed(self.outcome)

    def describe(self) -> str:
        """One sentence for a methods paragraph."""
        sentence = f"Values of {_named(self.outcomes)} after a patient's last observed visit were imputed "
        sentence += ASSUMPTIONS.get(str(self.assumption), f"under each patient's own assumption in {self.assumption}")
        if self.assumption != AT_RANDOM and self.reference is not None:
            sentence += f" (Carpenter, Roger and Kenward 2013), with arm {self.reference} as the reference"
            sentence += f" and adjusted for {_named(self.covariates)}" if self.covariates else ""
        if shifts := [f"{amount:+g} in arm {level}" for level, amount in (self.shift or {}).items()]:
            sentence += f", and then shifted by {listed_whole(shifts)} {CARRIES[self.carry]}"
        return f"{sentence}; intermittent gaps were taken as missing at random."


def _named(names: Iterable[Hashable]) -> str:
    return listed_whole(list(map(str, names)))


def _is_several(names: Any) -> bool:
    return isinstance(names, Iterable) and not isinstance(names, str)


def _listed(names: Any) -> tuple[Hashable, ...]:
    return tuple(names) if _is_several(names) else (names,)
