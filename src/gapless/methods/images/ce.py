"""The context encoder (Pathak et al., 2016): three convolutions, then three transposed ones."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from gapless.methods.images.masked import MaskedNetwork, MaskedSettings
from gapless.nets.training import as_images, as_rows, channels_last


class CeSettings(MaskedSettings):
    width: PositiveInt = 16


class ContextEncoder(MaskedNetwork[CeSettings]):
    name = "ce"
    schema = CeSettings

    def build(self) -> nn.Module:
        channels, width = self.layout.shape[2], self.settings.width
        net = nn.Sequential()
        for layer in (
            nn.Conv2d(2 * channels, width, 4, 2, 1),
            nn.Conv2d(width, 2 * width, 4, 2, 1),
            nn.Conv2d(2 * width, 4 * width, 4, 2, 1),
            nn.ConvTranspose2d(4 * width, 2 * width, 4, 2, 1),
            nn.ConvTranspose2d(2 * width, width, 4, 2, 1),
        ):
            net.extend([layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU(True)])
        net.append(nn.ConvTranspose2d(width, channels, 4, 2, 1))
        channels_last(net)
        return net

    def predict(self, net: nn.Module, x: Tensor, missing: Tensor) -> Tensor:
        height, width, _ = shape = self.layout.shape
        planes = torch.cat([as_images((2 * x - 1) * ~missing, shape), as_images(missing.float(), shape)], 1)
        planes = nn.functional.pad(planes, (0, -width % 8, 0, -height % 8))
        return as_rows(net(planes)[:, :, :height, :width]).float()


METHOD = ContextEncoder
