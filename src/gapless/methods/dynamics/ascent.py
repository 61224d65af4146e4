"""Find the most probable completion of a row, by projected gradient ascent along an auto-encoder's vector field.

For a denoising auto-encoder r, (r(x) - x) / sigma^2 approaches the gradient of the log-density as the noise sigma
falls. So the missing coordinates J climb to a mode of their conditional density by

    x[J] += h (r(x) - x)[J].

The source is Śmieja et al., "Can auto-encoders help with filling missing data?", sections 2 and 3.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from gapless.base.errors import InputError
from gapless.base.run import generator
from gapless.base.settings import Settings

BATCH_MULTIPLE = 8  # Rows are repeated up to a multiple of this, so that a CPU need not prepare kernels for every size.
USER_BATCH = 256  # A user's auto-encoder gets this many rows at a time, which bounds the memory.


class Solver(Settings):
    #: The step size h. The paper's is 0.001, and the fixed points do not depend on it.
    step: float = Field(1.0, gt=0, le=1)
    #: A row stops when the root mean square of r(x) - x in its gaps is below this.
    tolerance: NonNegativeFloat = 0.002
    #: A row also stops when h times the number of passes reaches this.
    horizon: NonNegativeFloat = 100


@dataclass(frozen=True)
class Ascent:
    filled: Tensor
    passes: Tensor  # per row


@torch.no_grad()
def ascend(reconstruct: Callable[[Tensor], Tensor], start: Tensor, missing: Tensor, solver: Solver) -> Ascent:
    """Rows stop one by one, so that a fill does not depend on the rest of its batch."""
    filled = start.clone()
    passes = torch.zeros(len(start), dtype=torch.long, device=start.device)
    enough = solver.tolerance**2 * missing.flatten(1).sum(1)
    active = missing.flatten(1).any(1).nonzero()[:, 0]
    for _ in range(math.ceil(solver.horizon / solver.step)):
        if not len(active):
            break
        x = filled[active]
        repeats = -len(x) % BATCH_MULTIPLE if len(x) < len(start) else 0
        padded = x[torch.arange(len(x) + repeats, device=x.device) % len(x)]
        field = torch.where(missing[active], reconstruct(padded)[: len(x)] - x, 0)
        filled[active] = x + solver.step * field
        passes[active] += 1
        active = active[field.flatten(1).square().sum(1) > enough[active]]
    return Ascent(filled, passes)


def noise_start(x: np.ndarray, seed: int) -> np.ndarray:
    """Uniform noise on [0, 1]; a row's depends on its gaps and the seed, and not on its position."""
    masks = np.packbits(np.isnan(x).reshape(len(x), -1), axis=1)
    return np.stack([generator(seed, mask.tobytes().hex()).random(x.shape[1:], np.float32) for mask in masks])


def fill_by_dynamics(
    autoencoder: Callable[[Tensor], Tensor],
    X: np.ndarray | Tensor,
    start: Literal["noise"] | float | np.ndarray = "noise",
    *,
    step: float = 1.0,
    tolerance: float = 1e-4,
    horizon: float = 1000,
    random_state: int = 0,
) -> np.ndarray:
    """Fill gaps with any trained auto-encoder r, by repeating ``x += step * (r(x) - x)`` in them.

    Parameters
    ----------
    autoencoder : callable
        It maps a batch of X to its own shape. A torch module is run in evaluation mode, on its own device, and is left
        as it was.
    X : array or Tensor
        Rows or images, with NaN for the gaps.
    start : "noise", float or array, default "noise"
        What the gaps hold at first: uniform noise between 0 and 1, or values that broadcast to X.
    step : float, default 1
        The step size, up to 1. The fixed points do not depend on it.
    tolerance : float, default 1e-4
        A row stops when the root mean square of r(x) - x in its gaps is below this.
    horizon : float, default 1000
        A row also stops when the step times the number of passes reaches this.
    random_state : int, default 0
        The seed of the noise.

    Returns
    -------
    ndarray
        A filled copy of X.

    Examples
    --------
    >>> import numpy as np, gapless
    >>> def onto_diagonal(x):  # It reconstructs data whose two columns are equal.
    ...     return x.mean(1, keepdim=True).expand_as(x)
    >>> gapless.fill_by_dynamics(onto_diagonal, np.array([[0.7, np.nan]])).round(2).tolist()
    [[0.7, 0.7]]
    """
    solver = Solver.check({"step": step, "tolerance": tolerance, "horizon": horizon})
    x = np.array(X.detach().cpu().numpy() if isinstance(X, Tensor) else X)
    missing = np.isnan(x)
    if isinstance(start, str) and start != "noise":
        raise InputError(f"start is {start!r}; allowed: 'noise', a number or an array")
    first = np.where(missing, noise_start(x, random_state) if isinstance(start, str) else start, x)
    module = autoencoder if isinstance(autoencoder, nn.Module) else nn.Identity()
    like = next(module.parameters(), torch.zeros(()))
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        for begin in range(0, len(x), USER_BATCH):
            part = slice(begin, begin + USER_BATCH)
            gaps = torch.tensor(missing[part], device=like.device)
            filled = ascend(autoencoder, torch.tensor(first[part]).to(like), gaps, solver).filled
            x[part][missing[part]] = filled[gaps].double().cpu().numpy()
    finally:
        for child, mode in modes.items():
            child.training = mode
    return x
