"""A network that predicts a table's hidden cells from the rest of their row."""

import numpy as np
import torch
from torch import Tensor, nn

from gapless.base.run import Run
from gapless.codecs.layout import Layout
from gapless.methods.base import State
from gapless.nets.cells import Cells
from gapless.nets.training import Schedule, train

WIDTH = 128
BINS, MOST_RAMPS, ROWS_A_BIN = 8, 512, 400  # ramps for each number, for all numbers, and the rows that one needs
MOST_EPOCHS = 50
BUDGET, USUAL_INPUTS = 600_000, 400  # rows seen in training; a network with more inputs sees fewer
HIDDEN_SHARE = 0.25
SMALL_TABLE = 2_000  # rows; below it the network would learn them by heart, so it gets dropout and smaller batches
LARGEST_INPUT = 8  # standard deviations
OUTER_ROWS = 5  # lie beyond the first and the last ramp, so that no edge is one person's extreme


class MaskedMlp(nn.Module):
    def __init__(self, layout: Layout, rows: int) -> None:
        super().__init__()
        self.cells = Cells(layout.owner, layout.categorical)
        self.owner: Tensor
        self.numbers: Tensor
        self.edges: Tensor
        numbers = layout.starts[~layout.categorical]
        bins = int(np.clip(min(MOST_RAMPS // max(1, len(numbers)), rows // ROWS_A_BIN), 1, BINS))
        self.register_buffer("owner", torch.tensor(layout.owner), persistent=False)
        self.register_buffer("numbers", torch.tensor(numbers), persistent=False)
        self.register_buffer("edges", torch.zeros(len(numbers), bins + 1))
        self.starts = layout.starts.tolist()
        dropout = 0.1 if rows < SMALL_TABLE else 0.0
        self.stem = nn.Linear(len(layout.owner) + len(layout.levels) + len(numbers) * bins, WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(dropout), nn.Linear(WIDTH, WIDTH))
            for _ in range(2)
        )
        self.head = nn.Linear(WIDTH, len(layout.owner))
        nn.init.zeros_(self.head.weight)

    def raw(self, wide: Tensor) -> Tensor:
        """Each number v also enters as ramps between its quantiles q (Gorishniy et al., 2022):

        ramp[b] = clip((v - q[b]) / (q[b + 1] - q[b]), 0, 1) - 1/2, and 0 where v is missing.
        """
        low, high = self.edges[:, :-1], self.edges[:, 1:]
        ramps = ((wide[:, self.numbers, None] - low) / (high - low + 1e-3)).clamp(0, 1).flatten(1) - 0.5
        x = torch.cat([wide.clamp(-LARGEST_INPUT, LARGEST_INPUT), ramps, wide[:, self.starts].isnan()], 1).nan_to_num()
        x = self.stem(x)
        for block in self.blocks:
            x = x + block(x)
        return self.head(x)

    def forward(self, wide: Tensor) -> Tensor:
        return self.cells(self.raw(wide))

    def learn(self, wide: Tensor, run: Run) -> np.ndarray:
        """Hide more of each row, and predict what was hidden. Returns the learning curve."""
        rows, columns = len(wide), len(self.starts)
        if len(self.numbers):
            outer = min(0.25, OUTER_ROWS / min(rows, 4000))
            levels = torch.linspace(outer, 1 - outer, self.edges.shape[1], device=wide.device)
            self.edges.copy_(wide[:4000, self.numbers].nanquantile(levels, 0).T.nan_to_num())

        def loss(chosen: Tensor) -> Tensor:
            x = wide[chosen]
            hidden = (torch.rand(len(x), columns, device=x.device) < HIDDEN_SHARE)[:, self.owner]
            losses = self.cells.losses(self.raw(x.masked_fill(hidden, torch.nan)), x.nan_to_num())
            return (losses * (hidden & ~x.isnan())).sum() / len(x)

        cost = max(1, self.stem.in_features / USUAL_INPUTS)
        epochs = min(MOST_EPOCHS / max(1, cost / 10), BUDGET / rows / cost)
        batch = 128 if rows < SMALL_TABLE else 512
        return train(self, loss, rows, Schedule(epochs, batch, 0.015, 0.3), run, "network")


def shared_weights(layout: Layout, state: State, private: np.ndarray) -> State:
    """The network's weights, without those that read or give the private one-hot columns."""
    weights = {name: array.copy() for name, array in state.items() if name.startswith("network.")}
    edges, numbers = weights["network.edges"], private[layout.starts[~layout.categorical]]
    edges[numbers] = 0
    weights["network.stem.weight"][:, np.r_[private, numbers.repeat(edges.shape[1] - 1), private[layout.starts]]] = 0
    weights["network.head.weight"][private] = 0
    weights["network.head.bias"][private] = -100  # a level that is never chosen
    return weights
