"""What a suite consists of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gapless.base.run import Loss
from gapless.base.split import Roles, Split

Tables = dict[str, pd.DataFrame]  # by the names of their files


@dataclass(frozen=True)
class Case:
    """One table under one seed."""

    name: str
    holed: list[Split]
    truths: list[Any]  # For each split: the test rows with their scored cells, or the test rows' classes.
    scales: Sequence[float] | None = None  # Each column's errors are divided by its scale.


@dataclass(frozen=True)
class Published:
    method: str
    score: float
    source: str
    by_table: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    version: int  # It rises whenever a score could change for the same fills.
    protocol: str  # in a paragraph, with the data's credit
    score: str  # its title
    measure: str = "mae"
    published: Sequence[Published] = ()
    differences: str  # between our protocol and that of the published figures
    plain: str  # This method is always run, for scale.
    published_plain: float | None = None  # If the gaps are not the paper's, ratios to its plain method are compared.
    seeds: Sequence[int] = (0,)
    files: Sequence[str]
    digest: str  # of their values
    prepare: Callable[[Mapping[str, Path]], Tables]  # from the downloads
    cases: Callable[[Tables, int, bool], Iterator[Case]]  # for a seed, and whether they are for validation

    @property
    def predicts(self) -> bool:
        return self.measure == "auc"

    @property
    def loss(self) -> Loss:
        """The one that it scores."""
        return "absolute" if self.measure == "mae" else "squared"


def numbers(frame: pd.DataFrame, time: str | None = None, group: str | None = None, dated: bool = False) -> Roles:
    """Every column but the group is a number, and its fills are not rounded, as the published protocols have it."""
    columns = {name: {"role": "key"} if name == group else {"role": "number", "step": 0} for name in frame}
    return Roles.check({"columns": columns, "time": time, "group": group, "days": [time] * dated})
