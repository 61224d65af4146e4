"""The columns that the process models, which are all but the time and the groups, and the way back to the table's.

A category's rarer levels are pooled into one, and a number may have another transform than in the table's matrix.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gapless.methods.temporal.pieces import Piece
from gapless.schema.domain import Scale
from gapless.schema.layout import Layout
from gapless.schema.places import Placing

FARTHEST = 50  # Values are clipped at this many standard deviations. A logarithm sends a new negative one far beyond.
POOLED_RANK = 12  # Levels from this rank on count as one, so that a category takes about half of a block at most.


@dataclass(frozen=True)
class ModelledColumns:
    table: Layout
    placing: Placing
    scales: Mapping[int, Scale] = field(default_factory=dict)  # by column of the table

    @cached_property
    def indices(self) -> np.ndarray:
        """Their places among the table's columns."""
        return np.setdiff1d(np.arange(len(self.table.levels)), self.placing.columns)

    @cached_property
    def layout(self) -> Layout:
        return Layout(tuple(min(self.table.levels[column], POOLED_RANK + 1) for column in self.indices))

    @cached_property
    def numbers(self) -> np.ndarray:
        """The places of those that are no categories."""
        return self.indices[~self.layout.categorical]

    def table_scale(self, column: int) -> Scale:
        return self.table.domains[column].scale if column in self.table.domains else Scale()

    def scale(self, place: int) -> Scale:
        """The one on which the process sees this one of the modelled columns."""
        column = int(self.indices[place])
        return self.scales.get(column) or self.table_scale(column)

    def in_own_units(self, x: np.ndarray) -> np.ndarray:
        """The `numbers` of the table's matrix. A transform may send a wild fill to infinity."""
        values = np.empty((len(x), len(self.numbers)))
        with np.errstate(over="ignore"):
            for place, column in enumerate(self.numbers.tolist()):
                values[:, place] = self.table_scale(column).decode(x[:, column])
        return values

    def of(self, x: np.ndarray) -> np.ndarray:
        """These columns of the table's matrix, as the process sees them."""
        highest = np.where(self.layout.categorical, POOLED_RANK, np.inf).astype(np.float32)
        values = np.minimum(x[:, self.indices], highest)
        for place, scale, table_scale in self._rescaled:
            values[:, place] = scale.encode(table_scale.decode(values[:, place])).clip(-FARTHEST, FARTHEST)
        return values

    def of_piece(self, piece: Piece) -> Piece:
        return replace(piece, x=self.of(piece.x))

    def on_table_scales(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        for place, scale, table_scale in self._rescaled:
            values[:, place] = table_scale.encode(scale.decode(values[:, place].clip(-FARTHEST, FARTHEST)))
        return values

    @cached_property
    def _rescaled(self) -> list[tuple[int, Scale, Scale]]:
        return [
            (int(np.searchsorted(self.indices, column)), scale, self.table_scale(column))
            for column, scale in self.scales.items()
        ]

    def without_context(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A copy without these rows' time and groups, from which the row model would extrapolate."""
        x = x.copy()
        x[np.ix_(rows, np.array(self.placing.columns, int))] = np.nan
        return x

    def written_into(self, piece: Piece, values: np.ndarray) -> np.ndarray:
        """The piece's matrix with these values in its gaps. Gaps in the groups' columns are left."""
        x = piece.x.copy()
        given = x[:, self.indices]
        values = np.where(np.isnan(given), self.on_table_scales(values), given)
        pooled = np.array(self.table.levels)[self.indices] > POOLED_RANK + 1
        if pooled.any():
            is_rare = np.isnan(given[:, pooled]) & (values[:, pooled] == POOLED_RANK)
            values[:, pooled] = np.where(is_rare, self._nearest_rare_levels(piece, given[:, pooled]), values[:, pooled])
        x[:, self.indices] = values
        if self.placing.time_column is not None:
            x[:, self.placing.time_column] = _with_times(piece, self.placing.time_column)
        return x

    def _nearest_rare_levels(self, piece: Piece, ranks: np.ndarray) -> np.ndarray:
        """The pooled level stands for the nearest rare one of the segment, and for NaN if the segment has none."""
        rare = np.where(ranks >= POOLED_RANK, ranks, np.nan)
        if self.placing.past_only:
            return piece.line.carried(rare)
        return piece.line.nearest_values(rare) if self.placing.timed else piece.line.modes(rare)


def _with_times(piece: Piece, column: int) -> np.ndarray:
    """The time column, in whose gaps the timeline's times are encoded like the observed ones."""
    line, codes = piece.line, piece.x[:, column].copy()
    gaps = np.isnan(codes)
    if gaps.any() and not gaps.all():
        times, first = np.unique(line.time[~gaps], return_index=True)
        known = codes[~gaps][first]
        placed = gaps & (line.sizes[line.segment] > 1)
        wanted, slope = line.time[placed], (known[-1] - known[0]) / (np.ptp(times) or 1)
        beyond_the_ends = wanted - wanted.clip(times[0], times[-1])
        codes[placed] = np.interp(wanted, times, known) + slope * beyond_the_ends
    return codes
