"""Neighbour regression with a learnt kernel: a small network weighs each near donor, column by column.

A fixed distance treats all columns alike. Here the weights see which columns differ and by how
much, so that a near-duplicate decides alone, and a fallback guess takes over when no donor is near.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gapless.base.run import Run
from gapless.codecs.layout import Layout
from gapless.nets.training import Schedule, train

HIDDEN = 48
EPOCHS = 3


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
            nn.Linear(columns, min(columns, 32), bias=False), nn.Linear(min(columns, 32), columns, bias=False)
        )
        self.offsets = nn.Parameter(torch.zeros(4, columns))
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.slope[1].weight)  # type: ignore[arg-type]

    def _ballots(self, x: Tensor, near: Tensor, donors: Donors) -> tuple[Tensor, Tensor, Tensor]:
        """Each voter's value and weight, (n, k, d), and the fallback's weight, (n, d)."""
        values, guessed = donors.completed[near], donors.guessed[near]
        seen, number = (~x.isnan()).float(), (~self.categorical).float()
        x = x.nan_to_num()
        reach = (1 + 3 * number) * seen[:, None]  # labels differ by 1, numbers by 4 at most, gaps by nothing
        shift = (x[:, None] - values).clamp_(-reach, reach)
        gap = shift.abs()
        common = seen.sum(1)[:, None, None] - guessed @ seen[:, :, None]
        on_common = ((gap - gap * guessed).sum(2, keepdim=True) + 0.02).div(common + 0.02).log()
        on_all = (gap.square().sum(2, keepdim=True) + 0.02).div(seen.sum(1)[:, None, None] + 0.02).log()
        summary = torch.cat([on_common, on_all, (common + 1).log()], 2).float()
        context = self.row(torch.cat([seen, x.clamp(-8, 8) * number], 1))
        hidden = self.pair(torch.cat([gap, guessed, summary], 2)).add_(context[:, None]).relu_()
        offsets = 4 * self.offsets + x.new_tensor([-1, -1, -2, 3])[:, None]  # starts as inverse-distance weights
        logits = (summary[:, :, :2] @ offsets[:2] + 4 * self.out(hidden)).float().addcmul(guessed, offsets[2])
        itself = (gap.sum(2, keepdim=True) == 0) & (guessed != seen[:, None]).all(2, keepdim=True)
        logits = logits - 1e4 * itself  # a row that was also fitted on knows nothing about its own gaps
        weights = torch.cat([logits, offsets[3].expand(len(x), 1, -1)], 1).softmax(1)
        return values.addcmul(self.slope(shift * number), number), weights[:, :-1], weights[:, -1]

    def forward(self, x: Tensor, near: Tensor, donors: Donors, fallback: Tensor) -> tuple[Tensor, Tensor]:
        """One-hot predictions; and plain ones for the columns with too many levels for that."""
        values, weights, rest = self._ballots(x, near, donors)
        starts = torch.as_tensor(self.layout.starts, device=x.device)
        level = values * self.categorical
        listed = level < torch.as_tensor(self.layout.widths, device=x.device)
        votes = weights * torch.where(self.categorical, listed, values)
        wide = rest[:, self.layout.owner] * fallback
        wide.scatter_add_(1, (starts + (level * listed).long()).flatten(1), votes.flatten(1))
        many = np.flatnonzero(self.layout.levels > self.layout.widths)
        support = ((values[:, :, None, many] == values[:, None, :, many]) * weights[:, None, :, many]).sum(2)
        return wide, values[:, :, many].gather(1, support.argmax(1, keepdim=True))[:, 0]

    def learn(self, x: Tensor, truth: Tensor, fallback: Tensor, near: Tensor, donors: Donors, run: Run) -> None:
        """`truth` is NaN except at cells hidden from x; for a category, `fallback` is its chance of the truth."""

        def loss(rows: Tensor) -> Tensor:
            values, weights, rest = self._ballots(x[rows], near[rows], donors)
            scored, target = ~truth[rows].isnan(), truth[rows].nan_to_num()
            values = torch.where(self.categorical, values == target[:, None], values)
            vote = (weights * values).sum(1) + rest * fallback[rows]
            losses = torch.where(self.categorical, -(vote.clamp(min=0) + 0.02).log(), (vote - target).square())
            return (losses * scored).sum() / len(rows)

        train(self, loss, len(x), Schedule(EPOCHS, 128, 0.012, 0.05, muon=False), run, "neighbours")
