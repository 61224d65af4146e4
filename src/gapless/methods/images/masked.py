"""The base of the image networks that learn from incomplete images, by masked self-supervised training.

Each training image has further pixels H hidden, among those that are observed. With p the network's output, it
minimises

    mean over H of -x log p - (1 - x) log(1 - p),

which is least where p is the conditional mean of x. This is how a context encoder is trained (see `ce`), with
cross-entropy in place of squared error.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, TypeVar

import numpy as np
import torch
from pydantic import AfterValidator, Field, PositiveInt
from torch import Tensor, nn

from gapless.base.settings import one_of
from gapless.methods.network import Loss, NetworkMethod, Training
from gapless.missingness.images import MECHANISMS
from gapless.nets.training import in_batches

BANK_PIXELS = 8_000_000  # The training masks are made once, and together have so many pixels, which bounds the memory.
# Where the data have few holes, the training masks cover a wide range, as the holes to come are unknown.
VARIED_RATES = (0.1, 0.25, 0.5, 0.8)  # Scattered pixels and blots hide these shares, and are a third of the masks.
RECTANGLE_CENTRES = (0.1, 0.9)  # The rest are rectangles, with centres between these shares of a side,
RECTANGLE_REACHES = (0.08, 0.4)  # and half sides between these.


class MaskedSettings(Training):
    #: The channels of the first layer.
    width: PositiveInt = 24
    #: The mechanism that hides pixels in training. The pipeline sets it by the experiment.
    holes: Annotated[str, AfterValidator(one_of("auto", *MECHANISMS))] = "auto"
    #: The share of an image that training hides, when `holes` names a mechanism.
    hole_rate: float = Field(0.2, gt=0, lt=1)


M = TypeVar("M", bound=MaskedSettings)


class MaskedNetwork(NetworkMethod[M]):
    takes = ("images",)

    @abstractmethod
    def predict(self, net: nn.Module, x: Tensor, missing: Tensor) -> Tensor:
        """Logits of every pixel, from x without its missing ones."""

    def training_logits(self, net: nn.Module, x: Tensor, missing: Tensor, hidden: Tensor) -> Tensor:
        """As `predict`, for a training batch whose `hidden` pixels are observed."""
        return self.predict(net, x, missing | hidden)

    def loss(self, net: nn.Module, x: Tensor) -> Loss:
        holes = self._holes(x)

        def loss(rows: Tensor) -> Tensor:
            batch = x[rows]
            missing, truth = batch.isnan(), batch.nan_to_num()
            hidden = holes(len(rows)) & ~missing
            logits = self.training_logits(net, truth, missing, hidden)
            # Like squared error, this is least at the conditional mean; it does not stall where the sigmoid is flat.
            errors = nn.functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
            return (errors * hidden).sum() / hidden.sum().clamp(min=1)

        return loss

    def fill(self, x: np.ndarray) -> np.ndarray:
        def predict(batch: Tensor) -> Tensor:
            return self.predict(self.net, batch.nan_to_num(), batch.isnan()).sigmoid()

        return in_batches(predict, x, run=self.run, label=self.name)

    def _holes(self, x: Tensor) -> Callable[[int], Tensor]:
        """A sampler of training masks. `auto` borrows the data's own, and makes varied ones where those are few."""
        height, width, channels = self.layout.shape
        count, rng = BANK_PIXELS // (height * width), self.run.rng("holes")
        if self.settings.holes != "auto":
            bank = MECHANISMS[self.settings.holes](count, height, width, self.settings.hole_rate, rng)
        else:
            sample = x[rng.permutation(len(x))[:count]].view(-1, height, width, channels)
            own = sample.isnan().any(3).cpu().numpy()
            holed = own[own.any((1, 2))]
            banks = [_shifted(holed, count // 2, rng)] if len(holed) else []
            if len(holed) < len(own) / 2:
                banks.append(_varied(count // 2, height, width, rng))
            bank = np.concatenate(banks)
        holes = torch.as_tensor(bank, device=x.device).flatten(1).repeat_interleave(channels, 1)
        return lambda count: holes[torch.randint(len(holes), (count,), device=x.device)]


def _shifted(holes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Holes moved at random, since a hole that all images share has no observed pixel under it."""
    shifts = rng.integers(holes.shape[1:], size=(count, 2))
    return np.stack([np.roll(holes[k % len(holes)], shift, (0, 1)) for k, shift in enumerate(shifts)])


def _varied(count: int, height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Scattered pixels, blots and rectangles, from small to large."""
    kinds = [(name, rate) for name in ("mcar", "localized") for rate in VARIED_RATES]
    holes = [MECHANISMS[name](count // (3 * len(kinds)) + 1, height, width, rate, rng) for name, rate in kinds]

    def span(size: int) -> np.ndarray:
        lows, highs = zip(RECTANGLE_CENTRES, RECTANGLE_REACHES, strict=True)
        centre, reach = rng.uniform(lows, highs, (2 * count // 3 + 1, 2)).T * size
        return np.abs(np.arange(size) + 0.5 - centre[:, None]) < reach[:, None]

    return np.concatenate([*holes, span(height)[:, :, None] & span(width)[:, None, :]])
