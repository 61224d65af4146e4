"""A network that predicts a table's hidden cells from the rest of their row."""

import numpy as np
import torch
from torch import Tensor, nn

from gapless.base.run import Run
from gapless.codecs.layout import Layout
from gapless.nets.cells import Cells
from gapless.nets.training import Schedule, train

WIDTH = 128
BINS = 8
MOST_EPOCHS = 50
BUDGET = 600_000  # rows seen in training
HIDDEN_SHARE = 0.25


class MaskedMlp(nn.Module):
    def __init__(self, layout: Layout, rows: int) -> None:
        super().__init__()
        self.cells = Cells(layout.owner, layout.categorical)
        self.owner: Tensor
        self.numbers: Tensor
        self.edges: Tensor
        numbers = layout.starts[~layout.categorical]
        bins = int(np.clip(min(512 // max(1, len(numbers)), rows // 400), 1, BINS))
        self.register_buffer("owner", torch.tensor(layout.owner), persistent=False)
        self.register_buffer("numbers", torch.tensor(numbers), persistent=False)
        self.register_buffer("edges", torch.zeros(len(numbers), bins + 1))
        self.starts = layout.starts.tolist()
        dropout = 0.1 if rows < 2_000 else 0.0
        self.stem = nn.Linear(len(layout.owner) + len(layout.levels) + len(numbers) * bins, WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Dropout(dropout), nn.Linear(WIDTH, WIDTH))
            for _ in range(2)
        )
        self.head = nn.Linear(WIDTH, len(layout.owner))
        nn.init.zeros_(self.head.weight)

    def raw(self, wide: Tensor) -> Tensor:
        """Each number also enters as ramps between its quantiles (Gorishniy et al., 2022)."""
        low, high = self.edges[:, :-1], self.edges[:, 1:]
        ramps = ((wide[:, self.numbers, None] - low) / (high - low + 1e-3)).clamp(0, 1).flatten(1) - 0.5
        x = torch.cat([wide.clamp(-8, 8), ramps, wide[:, self.starts].isnan()], 1).nan_to_num()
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
            levels = torch.linspace(0, 1, self.edges.shape[1], device=wide.device)
            self.edges.copy_(wide[:4000, self.numbers].nanquantile(levels, 0).T.nan_to_num())

        def loss(chosen: Tensor) -> Tensor:
            x = wide[chosen]
            hidden = (torch.rand(len(x), columns, device=x.device) < HIDDEN_SHARE)[:, self.owner]
            losses = self.cells.losses(self.raw(x.masked_fill(hidden, torch.nan)), x.nan_to_num())
            return (losses * (hidden & ~x.isnan())).sum() / len(x)

        cost = max(1, self.stem.in_features / 400)
        epochs = min(MOST_EPOCHS / max(1, cost / 10), BUDGET / rows / cost)
        batch = 128 if rows < 2_000 else 512
        return train(self, loss, rows, Schedule(epochs, batch, 0.015, 0.3), run, "network")
