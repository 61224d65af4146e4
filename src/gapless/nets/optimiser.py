"""AdamW, with Muon for the hidden weight matrices.

`torch.optim.Optimizer` imports the compiler stack, which takes longer than a small table's
whole fit, and `torch.optim.Muon` takes no convolutions and always works in bfloat16.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

MUON_LARGEST = 350_000  # on a CPU, a larger matrix is left to AdamW
# Orthogonalising a larger matrix costs as much as the rest of a step, so it waits for several steps' gradients.
# On validation images, that saves `unet` a tenth of its time at the same error.
LARGE, LARGE_PERIOD = 250_000, 4
MOMENTUM = 0.9
ROUNDS = 5  # of Newton-Schulz; these and its coefficients are Muon's published ones


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of (b, m, n) towards 1 by Newton-Schulz (Jordan et al., 2024).

    Each round is X <- F X, with F = a + b G + c G^2 and G = X X'. Then G <- F G F, so the rounds need only
    matrices of the shorter side, and X is multiplied once. That squares the condition number: it needs float32.
    """
    tall = matrices.shape[1] > matrices.shape[2]
    with torch.autocast(matrices.device.type, enabled=False):
        x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
        gram = x.mT @ x if tall else x @ x.mT
        product = factor = _factor(gram)
        for _ in range(ROUNDS - 1):
            gram = factor @ gram @ factor
            factor = _factor(gram)
            product = factor @ product
        return x @ product.mT if tall else product @ x


def _factor(gram: Tensor) -> Tensor:
    factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    factor.diagonal(dim1=1, dim2=2).add_(3.4445)
    return factor


class Optimiser:
    def __init__(self, net: nn.Module, decay: float, muon: bool) -> None:
        weights = list(net.parameters())
        self.decay, self.steps = decay, 0
        self.plain: list[Tensor] = []
        self.hidden: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in weights:
            wide = weight.ndim > 1 and min(len(weight), weight[0].numel()) >= 16
            cheap = weight.numel() <= MUON_LARGEST or weight.is_cuda
            (self.hidden[weight.shape] if muon and wide and cheap else self.plain).append(weight)
        self.momentum = {shape: torch.zeros_like(torch.stack(group)) for shape, group in self.hidden.items()}
        self.first = [torch.zeros_like(weight) for weight in self.plain]
        self.second = [torch.zeros_like(weight) for weight in self.plain]
        self.counts = [torch.zeros((), device=weight.device) for weight in self.plain]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients and clear them; those of a matrix that is not due add up."""
        adamw(
            self.plain, _take_gradients(self.plain), self.first, self.second, [], self.counts,
            fused=True, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.99, eps=1e-8, lr=rate, weight_decay=self.decay,
        )  # fmt: skip
        for shape, group in self.hidden.items():
            period = LARGE_PERIOD if shape.numel() > LARGE else 1
            if self.steps % period:
                continue
            gradient, kept = torch.stack(_take_gradients(group)), MOMENTUM**period
            ahead = gradient.lerp_(self.momentum[shape].lerp_(gradient, 1 - kept), kept).flatten(2)
            size = 0.2 * (period * max(ahead.shape[1:])) ** 0.5  # matches that of so many AdamW steps
            for weight, update in zip(group, orthogonalise(ahead), strict=True):
                weight.mul_(1 - period * rate * self.decay).add_(update.reshape(shape), alpha=-rate * size)
        self.steps += 1


def _take_gradients(weights: list[Tensor]) -> list[Tensor]:
    gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    for weight in weights:
        weight.grad = None
    return gradients
