"""Fill gaps by the dynamics of a Wasserstein auto-encoder, whose codes are held to a standard Gaussian.

It is trained as `dae` is, with a penalty on the maximum mean discrepancy,

    reconstruction error + penalty * MMD^2(codes, N(0, I)).

The network is that of Tolstikhin et al. (2017). Filling with it is from Śmieja et al., "Can auto-encoders help with
filling missing data?"
"""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from gapless.methods.dynamics.method import AutoEncoderMethod, AutoEncoderSettings

# The kernel is the sum of C / (C + distance^2). As published, C is each of these times 2 * latent, which is the
# expected squared distance between two codes.
KERNEL_SCALES = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)


class WaeSettings(AutoEncoderSettings):
    #: The weight of the codes' distance (MMD) from a Gaussian. The published weight is 10.
    penalty: NonNegativeFloat = 10.0


def mmd(a: Tensor, b: Tensor) -> Tensor:
    """Unbiased squared MMD of two equally large samples, under a sum of inverse multiquadric kernels."""
    count, latent = a.shape
    with torch.autocast(a.device.type, enabled=False):
        both = torch.cat([a, b])
        norms = both.square().sum(1)
        squared = norms[:, None] + norms - 2 * both @ both.T
    scales = 2 * latent * a.new_tensor(KERNEL_SCALES)[:, None, None]
    kernel = (scales / (scales + squared)).sum(0)
    within = kernel[:count, :count].sum() + kernel[count:, count:].sum() - kernel.trace()
    return within / max(1, count * (count - 1)) - 2 * kernel[:count, count:].mean()


class Wae(AutoEncoderMethod[WaeSettings]):
    name = "wae"
    schema = WaeSettings

    def penalty(self, codes: Tensor) -> Tensor:
        return self.settings.penalty * mmd(codes, torch.randn_like(codes))


METHOD = Wae
