"""ANN-MIND's input layer (Mudau and Coulter)."""

import torch
from torch import Tensor, nn


class MindInput(nn.Module):
    """Drops exactly the inputs that are NaN: they add nothing forwards and get no gradient backwards.

    As published, this equals filling with zero. Two extensions: `rescale` divides each row by its
    observed share, and `append_mask` adds the gaps as further features or channels (dimension 1).
    """

    def __init__(self, rescale: bool = False, append_mask: bool = False) -> None:
        super().__init__()
        self.rescale = rescale
        self.append_mask = append_mask

    def forward(self, x: Tensor) -> Tensor:
        missing = x.isnan()
        x = x.masked_fill(missing, 0)
        if self.rescale:
            share = (~missing).to(x.dtype).mean(tuple(range(1, x.ndim)), keepdim=True)
            x = x / torch.where(share > 0, share, 1)
        return torch.cat([x, missing.to(x.dtype)], 1) if self.append_mask else x
