"""The network. It gives no value of its own, but weighs the estimates d_k of evidence.py:

    fill = interpolation + sum_k p_k d_k + sum_k g_k u squashed(d_k / u)

The shares p are a softmax over the estimates that can each stand as a fill, and u is how far those disagree. In a long
gap the interpolation is far off, and a share that saturates at 1 leaves it exactly, as no free gate g would.

Shares and gates see the estimates only relative to the local volatility. So a relation that was learnt in calm months,
or at one station, holds in stormy months and at the others. They come from three parts:

- Gated convolutions over whole rows (Dauphin et al., 2017) give each row a state, which tells what is going on. With a
  dilation of d, a layer is h_i += GLU(A [h_i, h_i-d, h_i+d]).
- Attention over the related columns chooses those that are observed now and have lately moved like the gap's own.
- A perceptron joins the two with the estimates, and with a learnt vector for the gap's column.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gapless.methods.temporal.neural.evidence import CIRCUMSTANCES, ESTIMATES, SIGNS, WHOLE, Evidence
from gapless.methods.temporal.neural.surroundings import Relations, Surroundings, squashed

# All of these are tuned.
STATE_A_COLUMN, STATE_SIZES = 2, (32, 64)  # A row's state grows with the columns, within these sizes.
DILATIONS = (1, 2, 4)
READ_OUT = 8  # numbers that each column takes from its row's state
HEAD, ATTENTION = 64, 16  # the widths of the perceptron and of the attention
GATE_SCALE = 0.2  # This slows the last layer's learning.
HEAD_START = 3  # of the interpolation, in the softmax
LARGEST_VALUE = 6  # standard deviations


class SeriesNetwork(nn.Module):
    def __init__(self, columns: int, related: int, clock_terms: int) -> None:
        super().__init__()
        self.usual_error: Tensor  # of the interpolation
        self.related: Tensor
        self.slopes: Tensor
        self.residuals: Tensor
        self.register_buffer("usual_error", torch.ones(columns))
        self.register_buffer("related", torch.zeros(columns, related, dtype=torch.long))
        self.register_buffer("slopes", torch.zeros(columns, related))
        self.register_buffer("residuals", torch.zeros(2, columns, columns))

        state = int(np.clip(STATE_A_COLUMN * columns, *STATE_SIZES))
        self.stem = nn.Linear(4 * columns + clock_terms, state)
        self.convolutions = nn.ModuleList(nn.Linear(3 * state, 2 * state) for _ in DILATIONS)
        self.read_out = nn.Linear(state, columns * READ_OUT)

        self.of_column = nn.Parameter(torch.zeros(columns, HEAD))
        self.of_pair = nn.Parameter(torch.zeros(columns, related, ATTENTION))
        self.first = nn.Linear(2 * ESTIMATES + CIRCUMSTANCES + clock_terms + READ_OUT, HEAD)
        self.query, self.key = nn.Linear(HEAD, ATTENTION), nn.Linear(SIGNS, ATTENTION)
        self.compare, self.scores = nn.Linear(ATTENTION, ATTENTION), nn.Linear(ATTENTION, 3)
        self.second, self.third = nn.Linear(HEAD + ATTENTION + 2, HEAD), nn.Linear(HEAD, HEAD)
        self.shares, self.gates = nn.Linear(HEAD, WHOLE + 3), nn.Linear(HEAD, ESTIMATES + 4)
        for layer in (self.scores, self.shares, self.gates):  # So it starts near the interpolation.
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)
        nn.init.constant_(self.shares.bias[:1], HEAD_START)

    @property
    def relations(self) -> Relations:
        return Relations(self.related, self.slopes, self.residuals)

    def row_states(self, around: Surroundings, windows: Tensor) -> Tensor:
        """`windows` is (windows, steps) of rows that follow each other. No layer reads beyond a window or a segment."""
        rows, steps = windows.ravel(), torch.arange(windows.shape[1], device=windows.device)
        behind, ahead = around.behind[windows].minimum(steps), around.ahead[windows].minimum(steps.flip(0))
        values = around.values[rows]
        inputs = [
            values.clamp(-LARGEST_VALUE, LARGEST_VALUE),
            squashed(3 * (values - around.level[rows])),
            2 * around.observed[rows] - 1,
            around.distance[rows] / 2,
            around.clock[rows],
        ]
        h = self.stem(torch.cat(inputs, 1))
        for convolution, d in zip(self.convolutions, DILATIONS, strict=True):
            taps = h.roll(d, 0) * (behind.view(-1, 1) >= d), h.roll(-d, 0) * (ahead.view(-1, 1) >= d)
            h = h + F.glu(convolution(torch.cat([h, *taps], 1)))
        return h

    def forward(self, around: Surroundings, rows: Tensor, states: Tensor, place: Tensor, column: Tensor) -> Tensor:
        """The fills of the gaps at these places of the rows, which have these states."""
        row = rows[place]
        evidence = Evidence.of(around, self.relations, self.usual_error, row, column)
        volatility = evidence.volatility[:, None]
        from_row = self.read_out(states).view(-1, READ_OUT).index_select(0, place * len(self.related) + column)
        relative = squashed(evidence.estimates / volatility)
        inputs = torch.cat([relative, relative.abs(), evidence.circumstances, around.clock[row], from_row], 1)
        h = F.silu(self.first(inputs) + self.of_column.index_select(0, column))

        pairs = F.relu(self.key(evidence.signs) + self.of_pair.index_select(0, column) + self.query(h)[:, None])
        pairs = F.relu(self.compare(pairs))
        for_change, for_level, direct = self.scores(pairs).mT.unbind(1)
        by_change, by_level = (2 * for_change).softmax(1), (2 * for_level).softmax(1)
        chosen = torch.stack([(by_change * evidence.by_change).sum(1), (by_level * evidence.by_level).sum(1)], 1)
        summary = (by_change[:, :, None] * pairs).sum(1)

        h = h + F.silu(self.second(torch.cat([h, summary, squashed(chosen / volatility)], 1)))
        h = h + F.silu(self.third(h))
        whole = torch.cat([torch.zeros_like(volatility), chosen, evidence.estimates[:, :WHOLE]], 1)
        shares, usual_error = self.shares(h).softmax(1), self.usual_error[column]
        average = (shares * whole).sum(1)
        disagreement = ((shares * (whole - average[:, None]).abs()).sum(1) + usual_error)[:, None]
        estimates = torch.cat([evidence.estimates, chosen, volatility, from_row[:, :1] * volatility], 1)
        gated = GATE_SCALE * (self.gates(h) * squashed(estimates / disagreement) * disagreement).sum(1)
        return (
            evidence.interpolated
            + average
            + gated
            + (direct * evidence.by_change).mean(1)
            + from_row[:, 1] * usual_error
        )
