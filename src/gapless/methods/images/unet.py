"""Fill an image's holes, or draw completions of them, by a masked U-Net that is also a noise-conditional denoiser.

The network sees each pixel as y = x + sigma * noise, and gives r(y), its estimate of x. An observed pixel has sigma 0
and a missing one sigma infinity, so the point fill is the answer at infinite noise.

A draw lowers the holes' noise level step by step, by ancestral sampling. The denoiser for many noise levels follows
Song and Ermon (2019, arXiv:1907.05600). From sigma to the next level s, with h = 1 - (s / sigma)^2,

    y += h (r(y) - y) + s sqrt(h) noise.
"""

import math
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt
from torch import Tensor, nn

from gapless.methods.images.masked import MaskedNetwork, MaskedSettings
from gapless.nets.devices import mixed_precision, seeded
from gapless.nets.training import as_images, as_rows, channels_last, in_batches

MOST_NOISE, LEAST_NOISE = 3.0, 0.06  # For pixels in [0, 1], the first hides nearly all, and the second very little.
NOISE_POWER = 0.7  # Below 1, this gives the higher levels more of the training. The value has no derivation.
PIXEL_PRECISION = 4  # This is 1 over the largest variance that a pixel in [0, 1] can have.
SHIFTS = 4  # The grid of 2 by 2 blocks, on which the network works, can lie in this many ways.
# These sizes trade accuracy against time, and have no derivation.
BOTTOM_SIDE = 4  # The image is halved until its sides are at most this long, but at least three times.
MOST_WIDENING = 4  # The channels double at each level, up to this many times the first level's.
DENSE_WIDENING = 8  # The bottleneck has this many times as many units.
MOST_INNER = 64  # A residual block doubles its channels inside, up to this many.


def _conv(before: int, after: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.SiLU())


class _Residual(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_conv(width, inner), nn.Conv2d(inner, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


def _blocks(width: int, count: int) -> list[nn.Module]:
    return [_Residual(width, max(width, min(2 * width, MOST_INNER))) for _ in range(count)]


class Network(nn.Module):
    """Works at half size and below, with a dense bottleneck that sees the whole image."""

    def __init__(self, shape: tuple[int, int, int], planes: int, width: int, depth: int, detail: int) -> None:
        """`planes` input channels at `shape` (h, w, c) give c output channels."""
        super().__init__()
        height, across, channels = shape
        levels = max(2, math.ceil(math.log2(max(height, across) / (2 * BOTTOM_SIDE))))
        widths = [width * min(2**level, MOST_WIDENING) for level in range(levels + 1)]
        bottom = widths[-1] * math.prod(math.ceil(side / 2 ** (levels + 1)) for side in (height, across))
        self.stem = _conv(4 * planes, width)  # each 2 by 2 block of pixels is one place, with four times the channels
        self.detail = nn.Sequential(*_blocks(width, detail))
        self.down = nn.ModuleList(
            nn.Sequential(_conv(a, b, 2), *_blocks(b, depth if level < levels - 1 else 0))
            for level, (a, b) in enumerate(pairwise(widths))
        )
        units = DENSE_WIDENING * width
        self.dense = nn.Sequential(nn.Linear(bottom, units), nn.GELU(), nn.Linear(units, bottom))
        self.widen = nn.ModuleList(nn.Conv2d(b, 4 * a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(
            nn.Sequential(*_blocks(a, depth + (1 if level else detail))) for level, a in enumerate(widths[:-1])
        )
        self.head = nn.Conv2d(width, 4 * channels, 3, padding=1)
        channels_last(self)

    def forward(self, planes: Tensor) -> Tensor:
        height, across = planes.shape[2:]
        x = F.pixel_unshuffle(F.pad(planes, (0, across % 2, 0, height % 2)), 2)
        skips = [self.detail(self.stem(x.contiguous(memory_format=torch.channels_last)))]  # (n, width, h/2, w/2)
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop().permute(0, 2, 3, 1)
        x = (x + self.dense(x.flatten(1)).view(x.shape)).permute(0, 3, 1, 2)
        for widen, up in zip(self.widen[::-1], self.up[::-1], strict=True):
            skip = skips.pop()
            x = up(skip + _double(widen(x))[:, :, : skip.shape[2], : skip.shape[3]])
        return _double(self.head(x))[:, :, :height, :across].float()


def _double(x: Tensor) -> Tensor:
    """Pixel shuffle that moves whole channel vectors, which is several times faster channels-last."""
    n, channels, height, across = x.shape
    x = x.permute(0, 2, 3, 1).reshape(n, height, across, 2, channels // 2).transpose(2, 3)
    return x.reshape(n, 2 * height, 2 * across, channels // 4).permute(0, 3, 1, 2)


class UnetSettings(MaskedSettings):
    #: Residual blocks at each level.
    depth: NonNegativeInt = 1
    #: Further blocks at the finest level, each way. They pay where gaps are scattered.
    detail: NonNegativeInt = 0
    #: The share of training that is spent on removing noise, which draws need.
    denoise: float = Field(0.15, gt=0, lt=1)
    #: Train on, and average over, the four positions of the 2 by 2 grid. It is slower, and 2% better.
    shifts: bool = False
    #: The noise levels through which a draw passes.
    levels: int = Field(12, ge=2)


class Unet(MaskedNetwork[UnetSettings]):
    name = "unet"
    schema = UnetSettings
    can_draw = True

    def build(self) -> nn.Module:
        (height, width, channels), margin = self.layout.shape, int(self.settings.shifts)
        shape = (height + margin, width + margin, channels)
        return Network(shape, 2 * channels, self.settings.width, self.settings.depth, self.settings.detail)

    def _denoise(self, net: nn.Module, y: Tensor, sigma: Tensor, shift: int | None = None) -> Tensor:
        (height, width, _), margin = self.layout.shape, int(self.settings.shifts)
        top = left = 0
        if margin:
            top, left = divmod(int(torch.randint(SHIFTS, ())) if shift is None else shift, 2)
        signal = 1 / (1 + PIXEL_PRECISION * sigma**2)  # the share of y's variance that is not noise
        shrunk, noise_share = (2 * y - 1) * signal, (1 - signal).sqrt()
        planes = torch.cat([as_images(shrunk, self.layout.shape), as_images(noise_share, self.layout.shape)], 1)
        logits = net(F.pad(planes, (left, margin - left, top, margin - top)))
        return as_rows(logits[:, :, top : top + height, left : left + width])

    def predict(self, net: nn.Module, x: Tensor, missing: Tensor) -> Tensor:
        sigma, shifts = torch.where(missing, torch.inf, 0), range(SHIFTS if self.settings.shifts else 1)
        return torch.stack([self._denoise(net, x, sigma, shift).sigmoid() for shift in shifts]).mean(0).logit()

    def training_logits(self, net: nn.Module, x: Tensor, missing: Tensor, hidden: Tensor) -> Tensor:
        """The first images of the batch have noise in their hidden pixels, and the others have nothing there."""
        count = math.ceil(len(x) * self.settings.denoise)
        level = LEAST_NOISE * (MOST_NOISE / LEAST_NOISE) ** torch.rand(count, 1, device=x.device) ** NOISE_POWER
        y, sigma = x.clone(), torch.where(missing | hidden, torch.inf, 0)
        y[:count] += hidden[:count] * level * torch.randn_like(y[:count])
        sigma[:count] = torch.where(hidden[:count], level, sigma[:count])
        return self._denoise(net, y, sigma)

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        sigmas = np.geomspace(MOST_NOISE, LEAST_NOISE, self.settings.levels).tolist()

        def anneal(batch: Tensor) -> Tensor:
            missing, known = batch.isnan(), batch.nan_to_num()
            with mixed_precision(batch.device):
                r = self._denoise(self.net, known, torch.where(missing, torch.inf, 0)).sigmoid()
                y = r + sigmas[0] * torch.randn_like(r)
                for sigma, lower in zip(sigmas, [*sigmas[1:], 0], strict=True):
                    r = self._denoise(self.net, torch.where(missing, y, known), sigma * missing).sigmoid()
                    h = 1 - (lower / sigma) ** 2
                    y += h * (r - y) + lower * h**0.5 * torch.randn_like(r)
            return y

        with seeded(self.run, "draw", str(rng.integers(2**63))):
            return in_batches(anneal, x, self.run, "draw")


METHOD = Unet
