"""An input layer that learns to put the observed inputs in the missing ones' place.

Let W = U U' be a learnt matrix of low rank, and let the inputs be centred. The gaps m of a row get the values h that W
reproduces from themselves and from the observed inputs o:

    h = W_mm h + W_mo x_o

For a suitable W this is a Gaussian's conditional mean. Le Morvan et al. unroll its Neumann series, in "NeuMiss
networks: differentiable programming for supervised learning with missing values" (2020). We unroll conjugate gradients,
which need fewer steps. The low rank, and the start from principal components, are ours too.
"""

import torch
from torch import Tensor, nn

RANK, STEPS = 96, 3  # On validation images, more of either gained nothing.
GAIN = 0.3  # U is its stored weights times this, which lowers its learning rate as much.
DAMPING = 0.02  # This bounds a step in a direction in which W is near 1, or above it.


class NeuMissInput(nn.Module):
    """A torch layer that learns to fill the NaNs of its rows, within each input's range. Other values pass unchanged.

    Call `start_from` on some training rows before you train it.

    Parameters
    ----------
    inputs : int
        The number of values in a row.

    Examples
    --------
    >>> import torch, gapless
    >>> layer = gapless.NeuMissInput(2)
    >>> layer.start_from(torch.linspace(-1, 1, 50)[:, None].expand(50, 2))  # Its two columns are equal.
    >>> bool(layer(torch.tensor([[0.8, torch.nan]]))[0, 1] > 0.3)
    True
    """

    mean: Tensor
    range: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("range", torch.zeros(2, inputs))
        self.weight = nn.Parameter(torch.zeros(inputs, min(RANK, inputs)))

    @torch.no_grad()
    def start_from(self, x: Tensor) -> None:
        """Take the mean of these rows, and let W shrink their principal components as a ridge regression would."""
        self.mean.copy_(x.nanmean(0).nan_to_num())
        centred = (x - self.mean).nan_to_num()
        self.range.copy_(torch.stack(centred.aminmax(dim=0)) + self.mean)
        _, singular, axes = torch.svd_lowrank(centred, min(self.weight.shape[1], len(x)))
        usual = centred.square().sum() / x.shape[1] + 1e-12
        self.weight[:, : len(singular)] = axes * (singular**2 / (singular**2 + usual)).sqrt() / GAIN

    def forward(self, x: Tensor) -> Tensor:
        u = GAIN * self.weight
        known = (x - self.mean).nan_to_num() @ u
        u, gaps = u.to(known.dtype), x.isnan().to(known.dtype)  # All the steps keep the precision of the products.
        residual = direction = known @ u.T * gaps
        h, size = torch.zeros_like(gaps), _dot(residual, residual)
        for _ in range(STEPS):
            change = direction - direction @ u @ u.T * gaps
            length = size / (_dot(direction, change).clamp(min=0) + DAMPING * size)
            h, residual = h.addcmul(length, direction), residual.addcmul(-length, change)
            size, before = _dot(residual, residual), size
            direction = residual.addcmul(size / before, direction)
        return x.nan_to_num().addcmul(gaps, (h + residual + self.mean).clamp(*self.range))


def _dot(a: Tensor, b: Tensor) -> Tensor:
    """Row by row. No gradient passes through the steps' lengths, and a row without gaps does not divide by zero."""
    return (a.detach() * b.detach()).sum(1, keepdim=True) + 1e-12
