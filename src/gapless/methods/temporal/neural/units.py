"""The scale on which the network sees each number: its own units, or their square root, standardised.

The process's logarithms are chosen column by column, each with a knee of its own. They would bend the straight relation
between two stations that measure the same thing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from gapless.methods.temporal.columns import FARTHEST, ModelledColumns

SKEW = 1  # The root is taken of a column that is never negative, and is more skewed than this.


@dataclass(frozen=True)
class Units:
    columns: ModelledColumns
    table: np.ndarray  # (3, modelled columns): the power, the centre and the unit; 1, 0 and 1 for a category

    @classmethod
    def fit(cls, columns: ModelledColumns, x: np.ndarray) -> Self:
        """`x` is as the process sees it, here and below."""
        table = np.tile([[1.0], [0.0], [1.0]], x.shape[1])
        for place in np.flatnonzero(~columns.layout.categorical & ~np.isnan(x).all(0)).tolist():
            values = columns.scale(place).decode(x[~np.isnan(x[:, place]), place])
            standard = (values - values.mean()) / (values.std() or 1)
            rooted = values.min() >= -1e-6 * values.max() and np.mean(standard**3) > SKEW
            values = np.sqrt(values.clip(0)) if rooted else values
            table[:, place] = 0.5 if rooted else 1, values.mean(), values.std() or 1
        return cls(columns, table)

    def encoded(self, x: np.ndarray) -> np.ndarray:
        x = x.copy()
        for place in np.flatnonzero(~self.columns.layout.categorical).tolist():
            (power, centre, unit), values = self.table[:, place], self.columns.scale(place).decode(x[:, place])
            x[:, place] = ((np.sign(values) * np.abs(values) ** power - centre) / unit).clip(
                -(FARTHEST**2), FARTHEST**2
            )
        return x

    def decoded(self, y: np.ndarray) -> np.ndarray:
        """Of one-hot rows."""
        y, layout = y.copy(), self.columns.layout
        for place in np.flatnonzero(~layout.categorical).tolist():
            (power, centre, unit), column = self.table[:, place], layout.starts[place]
            values = y[:, column] * unit + centre
            y[:, column] = self.columns.scale(place).encode(values if power == 1 else values.clip(0) ** 2)
        return y

    @property
    def curvature(self) -> np.ndarray:
        """For each one-hot column, the c with which a code z is, up to a linear map, z + c z² in its own units."""
        power, centre, unit = self.table[:, self.columns.layout.owner]
        return np.divide(unit, 2 * centre, out=np.zeros(len(unit)), where=power != 1).astype(np.float32)


def unrooted(codes: Tensor, curvature: Tensor) -> Tensor:
    """Below a root of 0, the curve goes on falling."""
    roots = 1 + 2 * curvature * codes
    return (roots * roots.abs() / (4 * curvature).clamp(min=1e-9)).where(curvature > 0, codes)
