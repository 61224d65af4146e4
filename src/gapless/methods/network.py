"""The base of every method that is one trained network."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, Self, TypeVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from gapless.base.settings import Settings
from gapless.methods.base import Method
from gapless.nets.devices import PicklesWithoutCaches, seeded
from gapless.nets.training import Schedule, restore, train, weights_of

MOST_DEFAULT_EPOCHS = 200  # A small data set gets no more passes, although the budget would buy them.
BUDGET_PIXELS = 28**2  # A larger image counts against the budget by the ratio of its side to this one's.


class Training(Settings):
    #: Passes over the data. By default, as many as the method's budget of time allows.
    epochs: PositiveFloat | None = None
    #: Rows in a step of training.
    batch: PositiveInt = 64
    #: The learning rate.
    rate: PositiveFloat = 0.006
    #: The weight decay.
    decay: NonNegativeFloat = 0.05


T = TypeVar("T", bound=Training)
Loss = Callable[[Tensor], Tensor]


class NetworkMethod(PicklesWithoutCaches, Method[T]):
    name: ClassVar[str]
    budget: ClassVar[int] = 200_000  # rows, or 28x28 images, seen in training by default

    @abstractmethod
    def build(self) -> nn.Module:
        """The untrained network."""

    @abstractmethod
    def loss(self, net: nn.Module, x: Tensor) -> Loss:
        """A function from row numbers of x to the loss on those rows."""

    def default_epochs(self, rows: int) -> float:
        pixels = self.layout.shape[0] * self.layout.shape[1] if self.layout.image else 0
        size = max(1, pixels / BUDGET_PIXELS) ** 0.5
        return min(self.budget / size / rows, MOST_DEFAULT_EPOCHS)

    def fit(self, x: np.ndarray) -> None:
        self._train(self.build, x)

    def trained_on(self, x: np.ndarray) -> Self:
        """A copy that has gone on from these weights. It keeps the first training's curve."""
        other = copy.copy(self)  # without the cached network
        other._train(lambda: restore(self.build, self.state, self.run).requires_grad_(), x)
        other.state["curve"] = self.state["curve"]
        return other

    def _train(self, start: Callable[[], nn.Module], x: np.ndarray) -> None:
        settings = self.settings
        epochs = settings.epochs or self.default_epochs(len(x))
        schedule = Schedule(epochs, settings.batch, settings.rate, settings.decay)
        with seeded(self.run, self.name) as device:
            net = start().to(device)
            curve = train(net, self.loss(net, torch.as_tensor(x, device=device)), len(x), schedule, self.run, self.name)
        self.state = self.state | weights_of(net) | {"curve": curve}

    @cached_property
    def net(self) -> nn.Module:
        return restore(self.build, self.state, self.run)
