"""What the ensemble asks of a learner, and what it gives one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import ClassVar

import numpy as np

from gapless.base.run import Run
from gapless.methods.auto_settings import LearnerName
from gapless.methods.base import State
from gapless.schema.layout import Layout
from gapless.stats.linear.factors import Factors
from gapless.stats.linear.gaussian import Gaussian

# Some learners need complete rows. The learners that take gaps complete them first, with these tuned weights.
FIRST_FILL = {"gaussian": 1, "network": 1, "neighbours": 2}


class Needs(Enum):
    """What must be there before a learner can be fitted."""

    NOTHING = auto()  # so it trains while the Gaussian does
    GAUSSIAN = auto()
    COMPLETE_ROWS = auto()  # so it is fitted twice: once to be validated, and again on the ensemble's own fills


@dataclass(frozen=True)
class Donors:
    """The rows that the ensemble keeps, to compare new rows with."""

    observed: np.ndarray  # with their gaps
    completed: np.ndarray


@dataclass(frozen=True)
class Training:
    """What a learner learns from. While it is being validated, the validation cells are gaps in `x`."""

    layout: Layout
    x: np.ndarray  # in random order
    run: Run
    rng: np.random.Generator
    gaussian: Gaussian | Factors | None = None  # unless the learner needs nothing
    completed: np.ndarray | None = None  # x with its gaps filled, if the learner needs that
    final: bool = True  # if not, the fit only sets the learner's weight, and may be rougher


@dataclass
class Query:
    """Rows to fill, and what the learners have said about them so far."""

    layout: Layout
    x: np.ndarray
    own: np.ndarray | None = None  # each row's own donor, if the rows are the donors; it must not be used
    wants_donated: bool = False
    predictions: dict[LearnerName, np.ndarray] = field(default_factory=dict)  # one-hot, in the learners' order
    # The neighbours add these.
    wide_levels: np.ndarray | None = None  # the fills of the categories that have more levels than indicators
    dispersion: np.ndarray | None = None  # (rows, columns): how far the neighbours' values lie from their average
    imputed_weight: np.ndarray | None = None  # and how much of that average rests on no observed value
    donated: tuple[np.ndarray, np.ndarray] | None = None  # (gaps, neighbours), row by row: their values and weights

    def mean_of(self, weights: dict[str, int]) -> np.ndarray:
        """The weighted mean of those of the named learners that have predicted."""
        present = {name: weights[name] for name in self.predictions if name in weights}
        return np.asarray(
            sum(weight * self.predictions[name] for name, weight in present.items()) / sum(present.values())
        )

    def stacked(self, weights: np.ndarray) -> np.ndarray:
        """prediction[i, w] = sum over learners p of weights[p, w] * predictions[p][i, w]."""
        return np.einsum("pnw,pw->nw", self.all_predictions()[: len(weights)], weights)

    def all_predictions(self) -> np.ndarray:
        return np.stack(list(self.predictions.values()))  # (learners, rows, one-hot columns)

    def filled(self, one_hot: np.ndarray) -> np.ndarray:
        """x with its gaps taken from these predictions."""
        values = self.layout.collapse(one_hot)
        if self.wide_levels is not None:
            values[:, self.layout.levels > self.layout.widths] = self.wide_levels
        return np.where(np.isnan(self.x), values, self.x)

    @cached_property
    def completed(self) -> np.ndarray:
        """For the learners that need complete rows."""
        return self.filled(self.mean_of(FIRST_FILL))


class Learner(ABC):
    """All that `fit` learns is a dict of arrays, from which the learner is then built. That is also what is saved."""

    name: ClassVar[LearnerName]
    needs: ClassVar[Needs]

    def __init__(self, layout: Layout, state: State, donors: Donors | None) -> None:
        """`donors` is None in an imputer that was loaded without its private file."""
        self.layout, self.state = layout, state

    @classmethod
    def is_affordable(cls, layout: Layout, rows: int) -> bool:
        """Whether it is worth its time on a table of this size, unless the user asks for it by name."""
        return True

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> State: ...

    @abstractmethod
    def predict(self, query: Query) -> np.ndarray:
        """(rows, one-hot columns): numbers as they are, and probabilities for levels. Only the gaps' are used."""
