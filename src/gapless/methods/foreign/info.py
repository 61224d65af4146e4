"""What another person's method may ask to know about its rows, which is all that ours are told."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from gapless.base.run import Run
from gapless.schema.layout import Layout


@dataclass(frozen=True)
class DataInfo:
    """What a method of your own is told about its matrix X.

    It is passed to each of ``fit``, ``transform`` and ``sample`` that has a parameter named ``info``.

    Attributes
    ----------
    numbers : ndarray of int
        The columns that hold numbers or pixels.
    categories : list of slice
        For each label, its one-hot columns. A gap is NaN in all of them, and the largest fill wins.
    image_shape : tuple or None
        The height, width and channels of which each row is the flattened image.
    time : ndarray of float, or None
        Each row's time. Dates are seconds since 1970.
    group : ndarray of int, or None
        Each row's group, from 0. The rows come sorted by group and time, and neither is a column of `X`.
    series : list of slice
        The rows of each group. Without groups, all rows are one series.
    past_only : bool
        Whether a fill may use only earlier rows. The method itself must keep to that.
    validation : ndarray of bool
        The observed cells that gapless's own methods would hide to validate on. They resemble the gaps.
    device : str
        "cpu" or "cuda", for torch.
    effort : float
        The user's multiplier of every training's length.
    loss : str
        "squared" if the user wants conditional means, and "absolute" for medians.
    seed : int
        Different for each draw.

    Examples
    --------
    >>> import numpy as np, pandas as pd, gapless
    >>> class Zeros:
    ...     def fit(self, X, info):
    ...         print(len(info.numbers), "numbers and", len(info.categories), "label")
    ...     def transform(self, X):
    ...         return np.nan_to_num(X)
    >>> imputer = gapless.Imputer(Zeros()).fit(pd.read_csv("data/sample/pima.csv"))
    8 numbers and 1 label
    """

    _layout: Layout = field(repr=False)
    _x: np.ndarray = field(repr=False)  # with a column for each label
    _run: Run = field(repr=False)
    time: np.ndarray | None = None
    group: np.ndarray | None = None
    past_only: bool = False

    @property
    def numbers(self) -> np.ndarray:
        return self._layout.starts[~self._layout.categorical]

    @property
    def categories(self) -> list[slice]:
        return [self._layout.block(column) for column in np.flatnonzero(self._layout.categorical).tolist()]

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        return self._layout.image

    @property
    def series(self) -> list[slice]:
        starts = [0] if self.group is None else np.flatnonzero(np.diff(self.group, prepend=-1)).tolist()
        return [slice(*ends) for ends in pairwise([*starts, len(self._x)])]

    @cached_property
    def validation(self) -> np.ndarray:
        rng = self._run.rng("held out")
        if self.group is None:
            from gapless.stats.validation import hold_out

            return hold_out(self._layout, self._x, rng)[:, self._layout.owner]
        from gapless.methods.temporal.holdout import validation_cells
        from gapless.methods.temporal.timeline import Timeline

        time = np.zeros(len(self._x)) if self.time is None else self.time
        line = Timeline(time, np.diff(self.group, prepend=-1) != 0)
        return validation_cells(np.isnan(self._x), line, rng)[:, self._layout.owner]

    @property
    def device(self) -> str:
        from gapless.nets.devices import pick_device

        return pick_device(self._run.device).type

    @property
    def effort(self) -> float:
        return self._run.effort

    @property
    def loss(self) -> str:
        return self._run.loss

    @property
    def seed(self) -> int:
        return self._run.seed
