"""`auto` on a table: a Gaussian model, a masked network, voting neighbours and extra trees, blended.

The parts first learn without some observed cells, and their errors on those set the weights.
The donors and the cheap parts are then rebuilt from all cells, with the blend's fills.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gapless.base.settings import Settings
from gapless.base.threads import slices
from gapless.codecs.layout import Layout
from gapless.methods.base import Method
from gapless.methods.linear.factors import Factors
from gapless.methods.linear.gaussian import Gaussian, fit_linear, restore_linear, too_wide
from gapless.methods.tables.blend import trees
from gapless.methods.tables.blend.masked_mlp import MaskedMlp
from gapless.methods.tables.blend.search import VOTERS, Search
from gapless.methods.tables.blend.voters import Donors, Voters
from gapless.methods.tables.blend.weights import blend_weights
from gapless.methods.tables.draws.mixture import MOST_NUMBERS, Mixture
from gapless.nets.training import pick_device, restore, seeded, weights_of

MOST_DONORS = 32_768
MOST_HELD_OUT = 12_000  # cells
TREE_CELLS = 60_000  # in larger tables the trees cost more than they add


@dataclass(frozen=True)
class Parts:
    layout: Layout
    gaussian: Gaussian | Factors
    network: Any
    voters: Any
    observed: np.ndarray  # the donors, with their gaps
    completed: np.ndarray
    forests: trees.Arrays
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
        learnt = [self.network(self.tensor(wide[part])).cpu().numpy() for part in slices(len(x), 4096)]
        return [self.gaussian.fill(wide).astype(np.float32), np.concatenate(learnt)]

    @torch.no_grad()
    def guesses(
        self, x: np.ndarray, smooth: list[np.ndarray], own: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every part's one-hot guesses, and the voters' labels for the columns of many levels."""
        near = self.search(x, own)
        votes = [
            self.voters(self.tensor(x[part]), self.tensor(near[part]), self.donors, self.tensor(smooth[1][part]))
            for part in slices(len(x), 2**18 // (VOTERS * x.shape[1]))
        ]
        voted, rare = (torch.cat(pieces).cpu().numpy() for pieces in zip(*votes, strict=True))
        guesses = [*smooth, voted]
        if self.forests:
            first = self.complete(x, (guesses[0] + guesses[1] + 2 * voted) / 4, rare)
            guesses.append(trees.predict(self.forests, self.layout, first, np.isnan(x)))
        return np.stack(guesses), rare

    def complete(self, x: np.ndarray, wide: np.ndarray, rare: np.ndarray | None = None) -> np.ndarray:
        filled = self.layout.collapse(wide)
        if rare is not None:
            filled[:, self.layout.levels > self.layout.widths] = rare
        return np.where(np.isnan(x), filled, x)


class Blend(Method[Settings]):
    schema = Settings
    can_draw = True

    @classmethod
    def refusal(cls, layout: Layout, drawing: bool = False) -> str | None:
        if drawing and (numbers := (~layout.categorical).sum()) > MOST_NUMBERS:
            return f"draws for {MOST_NUMBERS} numeric columns at most, and this table has {numbers:,}"
        return super().refusal(layout) or too_wide(layout)

    def fit(self, x: np.ndarray) -> None:
        rng = self.run.rng("auto")
        everything = x[rng.permutation(len(x))]
        x = everything[: min(MOST_DONORS, 2**23 // x.shape[1])].copy()
        held = self._hold_out(x, rng)
        everything[: len(x)][held] = np.nan
        rest = everything[: len(x)]
        with seeded(self.run, "auto") as device:
            network = MaskedMlp(self.layout, len(x)).to(device)
            curve = network.learn(torch.tensor(self.layout.one_hot(everything), device=device), self.run)
            parts = Parts(
                self.layout, self._gaussian(rest, rng), network, Voters(self.layout).to(device), rest, rest, {}, device
            )
            smooth = parts.smooth(rest)
            parts = replace(parts, completed=parts.complete(rest, 0.25 * smooth[0] + 0.75 * smooth[1]))
            self._teach_voters(parts, rng)
        guesses, rare = replace(parts, forests=self._trees(rest, parts.completed, 12, rng)).guesses(
            rest, smooth, np.arange(len(x))
        )
        weights = blend_weights(self.layout, guesses, self.layout.one_hot(np.where(held, x, np.nan)))
        completed = parts.complete(x, np.einsum("pnw,pw->nw", guesses, weights), rare)
        gaussian = parts.gaussian if held.mean() < 0.04 else self._gaussian(x, rng)
        self.state = {
            **weights_of(network, "network"),
            **weights_of(parts.voters, "voters"),
            **self._trees(x, completed, 40, rng),
            **asdict(gaussian),
            "donors": x,
            "completed": completed,
            "weights": weights,
            "curve": curve,
        }

    def _hold_out(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        seen = ~np.isnan(x)
        share = min(0.1, MOST_HELD_OUT / max(1, seen.sum()))
        return seen & (rng.random(x.shape) < share) & (seen.sum(0) >= 20)

    def _gaussian(self, x: np.ndarray, rng: np.random.Generator) -> Gaussian | Factors:
        wide = self.layout.one_hot(x[:10_000])
        return fit_linear(self.layout, wide, int(np.clip(2e6 / wide.size, 1, 15)), 0.5, rng)

    def _trees(self, x: np.ndarray, completed: np.ndarray, count: int, rng: np.random.Generator) -> trees.Arrays:
        if len(x) * len(self.layout.owner) > TREE_CELLS or x.shape[1] > 100 or self.run.effort < 0.1:
            return {}
        return trees.grow(self.layout, x, completed, max(2, round(count * self.run.effort)), rng)

    def _teach_voters(self, parts: Parts, rng: np.random.Generator) -> None:
        """Donors stand in as rows to fill, with more cells hidden. The Gaussian is the fallback here,
        because the network has seen these cells and would look better than it is."""
        rows, columns = parts.observed.shape
        own = np.resize(np.arange(rows), min(8 * rows, 16_000, max(1_000, 400_000 // columns)))
        hidden = rng.random((len(own), columns)) < 0.15
        x, truth = np.where(hidden, np.nan, parts.observed[own]), np.where(hidden, parts.observed[own], np.nan)
        level = np.nan_to_num(truth * self.layout.categorical).astype(int)
        listed = level < self.layout.widths
        fallback = np.take_along_axis(
            parts.gaussian.fill(self.layout.one_hot(x)), self.layout.starts + level * listed, 1
        )
        fallback = np.where(self.layout.categorical, fallback.clip(0, 1) * listed, fallback).astype(np.float32)
        parts.voters.learn(*map(parts.tensor, (x, truth, fallback, parts.search(x, own))), parts.donors, self.run)

    @cached_property
    def _parts(self) -> Parts:
        state = self.state
        return Parts(
            self.layout,
            restore_linear(state),
            restore(lambda: MaskedMlp(self.layout, len(state["donors"])), state, self.run, "network"),
            restore(lambda: Voters(self.layout), state, self.run, "voters"),
            state["donors"],
            state["completed"],
            {name: array for name, array in state.items() if name.startswith("trees.")},
            pick_device(self.run.device),
        )

    def fill(self, x: np.ndarray) -> np.ndarray:
        guesses, rare = self._parts.guesses(x, self._parts.smooth(x))
        return self._parts.complete(x, np.einsum("pnw,pw->nw", guesses, self.state["weights"]), rare)

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(self.layout, self.state["donors"], self.run.rng("mixture"))

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        return self._mixture.draw(x, number, rng)
