"""What lies around every cell of a piece. All is one-hot, and nothing reaches beyond a row's segment."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gapless.methods.temporal.calendar import Calendar
from gapless.methods.temporal.timeline import FAR, Timeline

RELATED = 8  # This many other columns are read one by one; tuned.
RIDGE = 0.03  # of the mean variance, in the regressions of each column on the others
LARGEST = 8  # standard deviations, so that no outlier decides a relation
CYCLES = (-2, -1, 1, 2)  # The same phase is read in these cycles of the shortest period.
HARMONICS = 2  # This many of each cycle tell the network the phase.


def squashed(values: Tensor) -> Tensor:
    """Linear near 0 and logarithmic beyond, so that no outlier swamps a layer."""
    return (values.abs() + 1).log().copysign(values)  # log1p takes eight times as long


@dataclass(frozen=True)
class Relations:
    related: Tensor  # (columns, RELATED): the columns whose changes are most correlated with each one's own
    slopes: Tensor  # what a change in one of those is worth in the column's units, if they move alike
    residuals: Tensor  # (2, columns, columns): a row times these gives each regression's estimate less the value

    @classmethod
    def fit(cls, y: np.ndarray, line: Timeline, owner: np.ndarray) -> Self:
        """Each column is regressed on the others twice: by their changes, and by their values."""
        values = torch.tensor(np.nan_to_num(line.interpolated(y))).clamp(-LARGEST, LARGEST)
        changes = values.diff(dim=0)[torch.tensor(~line.first[1:])]
        units = changes.std(0).nan_to_num() + 1e-3
        changes = squashed(2 * changes / units)
        others = torch.tensor(owner[:, None] != owner)
        correlations = _covariance(changes, ridge=1e-6)
        correlations *= others / correlations.diagonal().outer(correlations.diagonal()).sqrt()
        related = correlations.abs().topk(int(np.clip(len(owner) - 1, 1, RELATED))).indices
        slopes = correlations.gather(1, related).sign() * units[:, None] / units[related]
        return cls(related, slopes, torch.stack([_residuals(changes) * units / units[:, None], _residuals(values)]))


def _covariance(rows: Tensor, ridge: float) -> Tensor:
    centred = (rows - rows.mean(0)).double()
    products = centred.T @ centred
    return (products / (products.diagonal().mean() + 1e-12) + ridge * torch.eye(len(products))).float()


def _residuals(rows: Tensor) -> Tensor:
    """With the precision matrix P, the regression's estimate less the value is -(x P)_j / P_jj."""
    precision = _covariance(rows, RIDGE).double().inverse()
    return (-precision / precision.diagonal()).float()


@dataclass(frozen=True)
class Surroundings:
    """The first six are shaped (rows, columns)."""

    values: Tensor  # interpolated in the gaps, and 0 where a segment has no value
    observed: Tensor
    before: Tensor  # the last row up to this one that has the column; -1 for none
    after: Tensor
    distance: Tensor  # the logarithm of one more than the steps to the nearer of those
    level: Tensor  # the moving average
    residuals: Tensor  # (rows, columns, 2), of `Relations`
    time: Tensor  # in usual steps from the segment's start
    behind: Tensor  # how many rows may be read before this one
    ahead: Tensor
    in_phase: Tensor  # (rows, CYCLES): the row at the same phase of each cycle; -1 for none
    clock: Tensor  # (rows, terms): the phases, and how near the segment's ends are

    @classmethod
    def of(cls, y: np.ndarray, line: Timeline, calendar: Calendar, past_only: bool, relations: Relations) -> Self:
        """From the past alone, a row has nothing ahead of it, so the interpolation is the last observed value."""

        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(np.ascontiguousarray(array), device=relations.slopes.device)

        ahead = line.ahead * (not past_only)
        before, after = map(tensor, line.nearest(y))
        given = tensor(y.astype(np.float32))
        observed, given = ~given.isnan(), given.nan_to_num()
        after = after.where(observed, -1) if past_only else after
        time = tensor(((line.time - line.time[line.starts][line.segment]) / calendar.step).astype(np.float32))
        low, high = ends(before, after)
        anchored, low, high = low >= 0, low.clamp(min=0), high.clamp(min=0)
        since, until = time[:, None] - time[low], time[high] - time[:, None]
        values = torch.lerp(given.gather(0, low), given.gather(0, high), share_of(since, until)) * anchored
        distance = since.abs().minimum(until.abs()).where(anchored, FAR).clamp(max=FAR).add(1).log()
        nearness = np.log1p(np.c_[line.behind, ahead].clip(max=FAR)) / 2 - 1
        return cls(
            values=values,
            observed=observed.float(),
            before=before,
            after=after,
            distance=distance,
            level=tensor(line.moving_average(values.cpu().numpy(), past_only)),
            residuals=(values @ relations.residuals).permute(1, 2, 0).contiguous(),
            time=time,
            behind=tensor(line.behind),
            ahead=tensor(ahead),
            in_phase=tensor(_in_phase(line, calendar, past_only)),
            clock=tensor(np.c_[calendar.fourier_terms(line.time, HARMONICS), nearness].astype(np.float32)),
        )


def ends(before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
    """The rows between which a gap is interpolated. If one is lacking, the other stands for both."""
    return before.where(before >= 0, after), after.where(after >= 0, before)


def share_of(since: Tensor, until: Tensor) -> Tensor:
    """How far along the way between its two ends a gap lies."""
    return (since / (since + until)).nan_to_num(0, 0, 0)


def _in_phase(line: Timeline, calendar: Calendar, past_only: bool) -> np.ndarray:
    rows = np.full((len(line), len(CYCLES)), -1)
    for place, cycles in enumerate(CYCLES):
        if len(calendar.periods) and (cycles < 0 or not past_only):
            rows[:, place] = line.shifted(cycles * calendar.periods[0], calendar.step)
    return rows
