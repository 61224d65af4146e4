"""What speaks for a gap's value. Each estimate is a departure from the interpolation, in the column's units.

Write x for the interpolated values, and a and b for the rows between which the gap at row t of column j is
interpolated, with the weights 1 - w and w. What any series z did meanwhile is the error that interpolating it would
have made there:

    meanwhile(z) = z[t] - (1 - w) z[a] - w z[b]

It is taken of the related columns, of the regressions on all other columns, and of the column itself in nearby cycles.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from gapless.methods.temporal.neural.surroundings import CYCLES, Relations, Surroundings, ends, share_of, squashed

NEAREST = 3  # This many observed values are read on each side of a gap; tuned.
NO_VALUE = 4.5  # This stands for the logarithm of the distance to a value that does not exist.
LEAST_VOLATILITY = 0.1  # of the column's usual error, so that a flat stretch divides by no zero
WHOLE = 5  # The first estimates can each stand as a fill: the moving average, and two of each regression.
ESTIMATES = WHOLE + 5 + 2 * NEAREST + len(CYCLES)
CIRCUMSTANCES, SIGNS = 2 * NEAREST + 6, 12


@dataclass(frozen=True)
class Evidence:
    """Each has a row for each gap."""

    interpolated: Tensor
    volatility: Tensor  # how much the column and its related ones move around the gap
    estimates: Tensor  # (gaps, ESTIMATES)
    circumstances: Tensor  # (gaps, CIRCUMSTANCES), without units
    by_change: Tensor  # (gaps, related): what each related column did meanwhile
    by_level: Tensor  # its value now, less the usual difference between the two
    signs: Tensor  # (gaps, related, SIGNS): of how far each can be trusted, without units

    @classmethod
    def of(cls, around: Surroundings, relations: Relations, usual_error: Tensor, row: Tensor, column: Tensor) -> Self:
        width = around.values.shape[1]

        def own(array: Tensor, rows: Tensor) -> Tensor:
            """The gap's column of an array, at these rows of each gap."""
            cells = rows * width + column.view(-1, *[1] * (rows.ndim - 1))
            return array.flatten(0, 1).index_select(0, cells.ravel()).view(*rows.shape, *array.shape[2:])

        interpolated, level = own(around.values, row), own(around.level, row)
        nearest = _nearest_rows(around, row, column)
        found = nearest >= 0
        low, high = ends(nearest[:, 0], nearest[:, NEAREST])
        anchored = low >= 0
        nearest, low, high = nearest.where(found, row[:, None]), low.where(anchored, row), high.where(anchored, row)
        time, anchors = around.time[row], torch.stack([row, low, high], 1)
        share = share_of(time - around.time[low], around.time[high] - time)
        meanwhile = torch.stack([torch.ones_like(share), (share - 1) * anchored, -share * anchored], 1)

        neighbours = own(around.values, nearest) - interpolated[:, None]
        in_phase = around.in_phase[anchors].mT  # (gaps, cycles, anchors)
        cycles = (own(around.values, in_phase.clamp(min=0)) * meanwhile[:, None]).sum(2) * (in_phase >= 0).all(2)
        residuals = own(around.residuals, anchors)  # (gaps, anchors, regressions)
        regressions = torch.cat([(residuals * meanwhile[:, :, None]).sum(1), residuals.flatten(1)], 1)
        to_level, to_mean = (level - interpolated)[:, None], -interpolated[:, None]

        # The related columns are read at the gap, at its ends, and at the observed values beyond those.
        rows, slopes = torch.cat([anchors, nearest[:, [1, NEAREST + 1]]], 1), relations.slopes[column]
        cells = rows[:, None] * width + relations.related[column][:, :, None]  # (gaps, related, rows)
        theirs = around.values.take(cells) * slopes[:, :, None]
        by_change = (theirs[:, :, :3] * meanwhile[:, None]).sum(2)
        usual_difference = around.level.take(cells[:, :, 0]) * slopes - level[:, None]
        now, at_low, at_high, earlier, later = (theirs - own(around.values, rows)[:, None]).unbind(2)
        by_level = now - usual_difference

        movement = (neighbours.abs().sum(1) + 2 * by_change.abs().mean(1)) / (2 * NEAREST + 2)
        volatility = movement + LEAST_VOLATILITY * usual_error[column]
        drifts = [at_low - at_high, at_low - earlier, at_high - later]
        signs = torch.stack([*drifts, at_low - usual_difference, at_high - usual_difference, by_change, by_level], 2)
        signs = signs / volatility[:, None, None]
        disagreement = (signs[:, :, : len(drifts)].abs().mean(2, keepdim=True) + 0.01).log() / 2
        staleness = around.distance.take(cells[:, :, :1])

        distances = (around.time[nearest] - time[:, None]).abs().add(1).log().where(found, NO_VALUE)
        sizes = [squashed(interpolated), squashed(level), (volatility / usual_error[column]).log() / 2, share]
        return cls(
            interpolated=interpolated,
            volatility=volatility,
            estimates=torch.cat([to_level, regressions, to_mean, neighbours, cycles], 1),
            circumstances=torch.cat([distances / 2 - 1, torch.stack(sizes, 1), found[:, [0, NEAREST]]], 1),
            by_change=by_change,
            by_level=by_level,
            signs=torch.cat([squashed(signs), disagreement, staleness, around.observed.take(cells[:, :, :3])], 2),
        )


def _nearest_rows(around: Surroundings, row: Tensor, column: Tensor) -> Tensor:
    """(gaps, 2 NEAREST): the rows that have the column, outwards, first before the gap and then after; -1 for none."""
    rows = []
    for links, room, side in ((around.before, around.behind, -1), (around.after, around.ahead, 1)):
        current = links[row, column]
        rows.append(current)
        for _ in range(NEAREST - 1):
            goes_on = (current >= 0) & (room[current] > 0)
            current = links[(current + side) * goes_on, column].where(goes_on, -1)
            rows.append(current)
    return torch.stack(rows, 1)
