"""The network of an imputer that was saved in format 2. It is only ever restored, and never trained.

It corrects the smoother's fills, by gated convolutions over whole rows:

    h_i += GLU(A [h_i, h_i-d, h_i+d])        fill_i = smoother's fill_i + (the column's usual error) B h_i

Its numbers are those with which the saved weights were learnt, so none of them may change.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gapless.base.run import Run
from gapless.methods.base import State
from gapless.methods.temporal.pieces import Piece
from gapless.methods.temporal.smoother import Smoother, interpolation
from gapless.nets.cells import Cells
from gapless.nets.devices import computing
from gapless.nets.training import restore

WIDTH, DILATIONS, FAR = 48, (1, 2, 0, 4), 64


class ResidualTcn(nn.Module):
    def __init__(self, smoother: Smoother, features: int, longest_segment: int) -> None:
        super().__init__()
        layout, sides = smoother.process.layout, (1,) if smoother.process.past_only else (1, -1)
        self.cells = Cells(layout.owner, layout.categorical)
        self.usual_error: Tensor
        self.register_buffer("usual_error", torch.ones(len(layout.owner)))
        self.shifts = [[side * step for side in sides if 0 < 2 * step < longest_segment] for step in DILATIONS]
        self.stem = nn.Linear(features - 1, WIDTH)
        self.gates = nn.ModuleList(nn.Linear(WIDTH * (1 + len(shifts)), 2 * WIDTH) for shifts in self.shifts)
        self.head = nn.Linear(WIDTH, len(layout.owner))

    def forward(self, inputs: Tensor, linear: Tensor) -> Tensor:
        """The last two inputs count the rows before and after in the segment."""
        h, behind, ahead = self.stem(F.pad(inputs[:, :-2], (0, 1))), inputs[:, -2:-1], inputs[:, -1:]
        for gate, shifts in zip(self.gates, self.shifts, strict=True):
            taps = [h.roll(shift, 0) * (behind >= shift if shift > 0 else ahead >= -shift).to(h) for shift in shifts]
            h = h + F.glu(gate(torch.cat([h, *taps], 1)))
        residual = self.head(h)
        logits = linear.clamp(0.02, 1).log() + residual
        return self.cells(torch.where(self.cells.indicator, logits, linear + self.usual_error * residual))


def restore_network(smoother: Smoother, state: State, run: Run) -> nn.Module:
    return restore(lambda: ResidualTcn(smoother, *state["shape"].tolist()), state, run, "network")


def corrected(network: nn.Module, smoother: Smoother, piece: Piece, linear: np.ndarray, run: Run) -> np.ndarray:
    """The network's one-hot fills, given the smoother's."""
    with computing(run) as device, torch.no_grad():
        inputs = torch.tensor(_inputs(smoother, piece, linear), device=device)
        return network(inputs, torch.tensor(linear, device=device)).cpu().numpy()


def _inputs(smoother: Smoother, piece: Piece, linear: np.ndarray) -> np.ndarray:
    line, process = piece.line, smoother.process
    calendar, past_only = process.calendar, process.past_only
    behind, ahead = line.behind.clip(max=FAR), line.ahead.clip(max=0 if past_only else FAR)
    level = line.moving_average(linear, past_only)
    interpolated = interpolation(process, process.layout.one_hot(piece.x), line)
    columns = [
        2 * (linear - level),
        4 * np.nan_to_num(interpolated - linear),
        0.5 * level,
        np.isnan(piece.x),
        0.5 * np.log(line.distances(piece.x, past_only)),
        calendar.fourier_terms(line.time, 2),
        np.log1p(line.steps / calendar.step) - 0.7,
        behind == 0,
        ahead == 0,
    ]
    if len(calendar.knots) > 1:
        columns.append(np.interp(line.time, calendar.knots, np.linspace(-1, 1, len(calendar.knots))))
    return np.column_stack([np.asarray(each, np.float32) for each in (*columns, behind, ahead)]).clip(-FAR, FAR)
