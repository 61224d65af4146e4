"""The base of `dae` and `wae`: an auto-encoder that is never shown a hole, and fills by gradient ascent.

Training minimises the sum over the observed cells of loss(r(x + sigma * noise), x), with squared error for numbers and
cross-entropy for categories. Gaps in the training data are dropped by ANN-MIND's input layer. `ascent` has the fill,
and its source.
"""

import math
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from gapless.methods.dynamics.ascent import Solver, ascend, noise_start
from gapless.methods.dynamics.autoencoder import ConvAutoEncoder, DenseAutoEncoder
from gapless.methods.network import Loss, NetworkMethod, Training
from gapless.nets.cells import Cells
from gapless.nets.devices import pick_device
from gapless.nets.mind import MindInput
from gapless.nets.training import in_batches
from gapless.schema.layout import observed_mean

RECONSTRUCTION_WEIGHT = 0.05  # An image's summed squared error has this weight, as in Tolstikhin et al.
ASCENT_CELLS = 2**21  # This many climb together, so that the few slow rows share their last passes.
PASS_CELLS = 128 * 28**2  # This many go through the network at a time, to stay in the cache.
Start = Literal["noise", "mean", "knn"]


class Dynamics(Solver):
    #: What the gaps hold before the first step.
    start: Start = "knn"


class AutoEncoderSettings(Dynamics, Training):
    #: The channels of the encoder's first layer. The published width is 128.
    width: PositiveInt = 8
    #: The decoder's width over the encoder's, for images. At 1, the decoder is nine tenths of the work.
    decoder_share: PositiveFloat = 1.0
    #: The size of the code.
    latent: PositiveInt = 32
    #: The standard deviation of the Gaussian noise on the training inputs.
    sigma: NonNegativeFloat = 0.55
    #: The `noise` start is uniform between 0 and this.
    noise_top: PositiveFloat = 1.0
    #: Rows in a step of training.
    batch: PositiveInt = 100


A = TypeVar("A", bound=AutoEncoderSettings)


class AutoEncoderMethod(NetworkMethod[A]):
    budget = 150_000
    most_rows = 20_000  # each is a donor of the knn start

    def penalty(self, codes: Tensor) -> Tensor | float:
        return 0.0

    def build(self) -> ConvAutoEncoder | DenseAutoEncoder:
        width, latent = self.settings.width, self.settings.latent
        if self.layout.image:
            return ConvAutoEncoder(self.layout.image, width, math.ceil(self.settings.decoder_share * width), latent)
        return DenseAutoEncoder(len(self.layout.owner), width, latent)

    def fit(self, x: np.ndarray) -> None:
        wide = self.layout.one_hot(x)
        self.state = {"mean": observed_mean(wide)} | ({"donors": x} if self.settings.start == "knn" else {})
        super().fit(wide)

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self.layout.owner, self.layout.categorical).to(pick_device(self.run.device))

    @cached_property
    def _mean(self) -> Tensor:
        return torch.tensor(self.state["mean"], device=pick_device(self.run.device))

    def loss(self, net: Any, x: Tensor) -> Loss:
        drop = MindInput()

        def loss(rows: Tensor) -> Tensor:
            batch = x[rows]
            codes = net.encode(drop(batch - self._mean) + self.settings.sigma * torch.randn_like(batch))
            out, truth = net.decode(codes), batch.nan_to_num()
            errors = (out - truth).square() if self.layout.image else self._cells.losses(out, truth)
            weight = RECONSTRUCTION_WEIGHT if self.layout.image else 1
            return weight * (errors * ~batch.isnan()).sum(1).mean() + self.penalty(codes)

        return loss

    def reconstruct(self, x: Tensor) -> Tensor:
        net: Any = self.net
        out = net.decode(net.encode(x - self._mean))
        return out if self.layout.image else self._cells(out)

    def starting_point(self, x: np.ndarray, start: Start) -> np.ndarray:
        """One-hot rows with the gaps set to where the ascent begins."""
        wide = self.layout.one_hot(x)
        if start == "knn":
            from gapless.methods.baselines.knn import K, Neighbours  # here, so that training does not depend on it

            return Neighbours(self.layout.one_hot(self.state["donors"]), K).fill(wide, self.run.progress)
        first = self.settings.noise_top * noise_start(wide, self.run.seed) if start == "noise" else self.state["mean"]
        return np.where(np.isnan(wide), first, wide)

    def ascend(self, x: np.ndarray, start: np.ndarray, solver: Solver) -> tuple[np.ndarray, np.ndarray]:
        """The fills from `starting_point`'s rows, and how many network passes each took."""

        def reconstruct(rows: Tensor) -> Tensor:
            return torch.cat([self.reconstruct(part) for part in rows.split(max(1, PASS_CELLS // rows.shape[1]))])

        def run(batch: Tensor) -> Tensor:
            first, missing = batch.chunk(2, 1)
            ascent = ascend(reconstruct, first, missing.bool(), solver)
            return torch.cat([ascent.filled, ascent.passes[:, None]], 1)

        both = np.hstack([start, np.isnan(self.layout.one_hot(x))])
        result = in_batches(run, both, self.run, self.name, ASCENT_CELLS)
        return self.layout.collapse(result[:, :-1]), result[:, -1]

    def fill(self, x: np.ndarray) -> np.ndarray:
        return self.ascend(x, self.starting_point(x, self.settings.start), self.settings)[0]
