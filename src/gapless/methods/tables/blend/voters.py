"""Neighbour regression with a learnt kernel: a small network weighs each near donor, column by column.

A fixed distance treats all columns alike. Here the weights see which columns differ and by how
much, so that a near-duplicate decides alone, and a fallback guess takes over when no donor is near.

For a row x, its voters k with values v, and a column j:

    logit[k, j] = a[j] . log(distances of k) + b[j] guessed[k, j] + network(|x - v[k]|, guessed[k], x)[j]
    w = softmax over the voters and the fallback, whose logit is c[j]
    vote[j] = sum over k of w[k, j] (v[k, j] + (S (x - v[k]))[j]) + w[fallback, j] fallback[j]

S is a low-rank slope, which carries a voter's numbers towards the row. A label's vote is a sum of indicators.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gapless.base.run import Run
from gapless.codecs.layout import Layout
from gapless.nets.training import Schedule, train

HIDDEN, SLOPE_RANK = 48, 32
SCHEDULE = Schedule(epochs=3, batch=128, rate=0.012, decay=0.05, muon=False)
FARTHEST = 4  # standard deviations; a larger difference says no more
TINY = 0.02  # keeps the logarithm of an exact match, or of a vote of 0, finite
START = (-1, -1, -2, 3)  # of a, b and c: inverse-distance weights, which trust a fill less than an observed value
PACE = 4  # lets the logits move further than the short training would take them


@dataclass(frozen=True)
class Donors:
    completed: Tensor  # (donors, d)
    guessed: Tensor  # (donors, d), 1 where the value is itself a fill


class Voters(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        columns = len(layout.levels)
        self.categorical: Tensor
        self.register_buffer("categorical", torch.tensor(layout.categorical), persistent=False)
        self.pair = nn.Linear(2 * columns + 3, HIDDEN)
        self.row = nn.Linear(2 * columns, HIDDEN, bias=False)
        self.out = nn.Linear(HIDDEN, columns)
        self.slope = nn.Sequential(
            nn.Linear(columns, min(columns, SLOPE_RANK), bias=False),
            nn.Linear(min(columns, SLOPE_RANK), columns, bias=False),
        )
        self.offsets = nn.Parameter(torch.zeros(4, columns))
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.slope[1].weight)  # type: ignore[arg-type]

    def _ballots(self, x: Tensor, near: Tensor, donors: Donors) -> tuple[Tensor, Tensor, Tensor]:
        """Each voter's value and weight, (n, k, d), and the fallback's weight, (n, d)."""
        values, guessed = donors.completed[near], donors.guessed[near]
        seen, number = (~x.isnan()).float(), (~self.categorical).float()
        x = x.nan_to_num()
        reach = (1 + (FARTHEST - 1) * number) * seen[:, None]  # labels differ by 1 at most, and gaps by nothing
        shift = (x[:, None] - values).clamp_(-reach, reach)
        gap = shift.abs()
        # Mean differences: absolute over the cells that both rows observed, and squared over all that x has.
        common = seen.sum(1)[:, None, None] - guessed @ seen[:, :, None]
        on_common = ((gap - gap * guessed).sum(2, keepdim=True) + TINY).div(common + TINY).log()
        on_all = (gap.square().sum(2, keepdim=True) + TINY).div(seen.sum(1)[:, None, None] + TINY).log()
        summary = torch.cat([on_common, on_all, (common + 1).log()], 2).float()
        context = self.row(torch.cat([seen, x.clamp(-8, 8) * number], 1))
        hidden = self.pair(torch.cat([gap, guessed, summary], 2)).add_(context[:, None]).relu_()
        offsets = PACE * self.offsets + x.new_tensor(START)[:, None]
        logits = (summary[:, :, :2] @ offsets[:2] + PACE * self.out(hidden)).float().addcmul(guessed, offsets[2])
        itself = (gap.sum(2, keepdim=True) == 0) & (guessed != seen[:, None]).all(2, keepdim=True)
        logits = logits - 1e4 * itself  # a row that was also fitted on knows nothing about its own gaps
        weights = torch.cat([logits, offsets[3].expand(len(x), 1, -1)], 1).softmax(1)
        return values.addcmul(self.slope(shift * number), number), weights[:, :-1], weights[:, -1]

    def forward(self, x: Tensor, near: Tensor, fallback: Tensor, donors: Donors, dissent: bool) -> list[Tensor]:
        """One-hot votes; plain ones for the columns with too many levels for that; and, if asked, the dissent:
        for a number the voters' mean distance from the vote, and for such a label the weight against it."""
        values, weights, rest = self._ballots(x, near, donors)
        starts = torch.as_tensor(self.layout.starts, device=x.device)
        level = values * self.categorical
        listed = level < torch.as_tensor(self.layout.widths, device=x.device)
        votes = weights * torch.where(self.categorical, listed, values)
        wide = rest[:, self.layout.owner] * fallback
        wide.scatter_add_(1, (starts + (level * listed).long()).flatten(1), votes.flatten(1))
        many = np.flatnonzero(self.layout.levels > self.layout.widths)
        support = ((values[:, :, None, many] == values[:, None, :, many]) * weights[:, None, :, many]).sum(2)
        found = [wide, values[:, :, many].gather(1, support.argmax(1, keepdim=True))[:, 0]]
        if dissent:
            found.append((weights * (values - wide[:, None, starts]).abs_()).sum(1) / (1 - rest + 1e-6))
            found[2][:, many] = 1 - support.amax(1)
        return found

    def learn(self, x: Tensor, truth: Tensor, fallback: Tensor, near: Tensor, donors: Donors, run: Run) -> None:
        """`truth` is NaN except at cells hidden from x; for a category, `fallback` is its chance of the truth."""

        def loss(rows: Tensor) -> Tensor:
            values, weights, rest = self._ballots(x[rows], near[rows], donors)
            scored, target = ~truth[rows].isnan(), truth[rows].nan_to_num()
            values = torch.where(self.categorical, values == target[:, None], values)
            vote = (weights * values).sum(1) + rest * fallback[rows]
            losses = torch.where(self.categorical, -(vote.clamp(min=0) + TINY).log(), (vote - target).square())
            return (losses * scored).sum() / len(rows)

        train(self, loss, len(x), SCHEDULE, run, "neighbours")
