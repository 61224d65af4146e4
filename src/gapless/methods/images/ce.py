"""Fill an image's holes by a network that was trained to predict hidden pixels: a context encoder.

    fill = sigmoid(decoder(encoder(observed pixels, mask)))

The method is Pathak et al.'s (2016), in the form of Śmieja et al., "Can auto-encoders help with filling missing data?",
section 4: three convolutions, then three transposed ones. `masked` has the loss.
"""

from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from gapless.methods.images.masked import MaskedNetwork, MaskedSettings
from gapless.nets.training import as_images, as_rows, channels_last

# Each layer exactly halves the sides, or doubles them.
HALVING: dict[str, Any] = {"kernel_size": 4, "stride": 2, "padding": 1}
REDUCTION = 2**3  # The sides are padded to a multiple of this, so that three halvings leave no remainder.


class CeSettings(MaskedSettings):
    #: The channels of the first layer.
    width: PositiveInt = 16


class ContextEncoder(MaskedNetwork[CeSettings]):
    name = "ce"
    schema = CeSettings

    def build(self) -> nn.Module:
        channels, width = self.layout.shape[2], self.settings.width
        net = nn.Sequential()
        for layer in (
            nn.Conv2d(2 * channels, width, **HALVING),
            nn.Conv2d(width, 2 * width, **HALVING),
            nn.Conv2d(2 * width, 4 * width, **HALVING),
            nn.ConvTranspose2d(4 * width, 2 * width, **HALVING),
            nn.ConvTranspose2d(2 * width, width, **HALVING),
        ):
            net.extend([layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU(True)])
        net.append(nn.ConvTranspose2d(width, channels, **HALVING))
        channels_last(net)
        return net

    def predict(self, net: nn.Module, x: Tensor, missing: Tensor) -> Tensor:
        height, width, _ = shape = self.layout.shape
        planes = torch.cat([as_images((2 * x - 1) * ~missing, shape), as_images(missing.float(), shape)], 1)
        planes = nn.functional.pad(planes, (0, -width % REDUCTION, 0, -height % REDUCTION))
        return as_rows(net(planes)[:, :, :height, :width]).float()


METHOD = ContextEncoder
