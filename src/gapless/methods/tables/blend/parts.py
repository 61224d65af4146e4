"""The blend's parts, each of which guesses every cell of a row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gapless.base.threads import slices
from gapless.codecs.layout import Layout
from gapless.methods.base import State
from gapless.methods.linear.factors import Factors
from gapless.methods.linear.gaussian import Gaussian
from gapless.methods.tables.blend import kernel, trees
from gapless.methods.tables.blend.search import VOTERS, Search
from gapless.methods.tables.blend.voters import Donors

NETWORK_ROWS, BALLOTS = 4_096, 2**18  # at a time, so that the work stays in the cache


@dataclass(frozen=True)
class Guesses:
    wide: np.ndarray  # (parts, rows, one-hot columns): the Gaussian's, the network's, the voters', and the extras'
    many: np.ndarray | None = None  # the voters' labels for the columns with more levels than indicators
    dissent: np.ndarray | None = None  # (rows, columns): how far the voters lie from their own vote

    def mixed(self, weights: np.ndarray) -> np.ndarray:
        """guess[i, w] = sum over parts p of weights[p, w] * wide[p, i, w]."""
        return np.einsum("pnw,pw->nw", self.wide[: len(weights)], weights)


@dataclass(frozen=True)
class Parts:
    """Without donors, there are only the Gaussian and the network."""

    layout: Layout
    gaussian: Gaussian | Factors
    network: Any
    voters: Any
    observed: Any  # the donors, with their gaps
    completed: Any
    extras: State  # a small table's trees and kernel weights
    device: torch.device

    @cached_property
    def search(self) -> Search:
        return Search(self.layout, self.completed)

    @cached_property
    def donors(self) -> Donors:
        return Donors(self.tensor(self.completed), self.tensor(np.isnan(self.observed)).float())

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    @torch.no_grad()
    def smooth(self, x: np.ndarray) -> list[np.ndarray]:
        """The Gaussian's and the network's one-hot guesses."""
        wide = self.layout.one_hot(x)
        learnt = [self.network(self.tensor(wide[part])).cpu().numpy() for part in slices(len(x), NETWORK_ROWS)]
        return [self.gaussian.fill(wide).astype(np.float32), np.concatenate(learnt)]

    @torch.no_grad()
    def guesses(
        self, x: np.ndarray, smooth: list[np.ndarray], own: np.ndarray | None = None, dissent: bool = False
    ) -> Guesses:
        """`own` names each row's own donor, which does not vote."""
        if self.voters is None:
            return Guesses(np.stack(smooth))
        near = self.search(x, own)
        votes = [
            self.voters(*map(self.tensor, (x[part], near[part], smooth[1][part])), self.donors, dissent)
            for part in slices(len(x), BALLOTS // (VOTERS * x.shape[1]))
        ]
        voted, many, *rest = (torch.cat(pieces).cpu().numpy() for pieces in zip(*votes, strict=True))
        guesses = [*smooth, voted]
        if self.extras:  # these need complete rows, which a fixed mix of the others gives
            first = self.complete(x, (guesses[0] + guesses[1] + 2 * voted) / 4, many)
            guesses.append(trees.predict(self.extras, self.layout, first, np.isnan(x)))
            if "kernel" in self.extras:
                guesses.append(kernel.predict(self.extras["kernel"], self.completed, self.layout, first, np.isnan(x)))
        return Guesses(np.stack(guesses), many, *rest)

    def complete(self, x: np.ndarray, wide: np.ndarray, many: np.ndarray | None = None) -> np.ndarray:
        filled = self.layout.collapse(wide)
        if many is not None:
            filled[:, self.layout.levels > self.layout.widths] = many
        return np.where(np.isnan(x), filled, x)
