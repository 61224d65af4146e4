"""Let a network take inputs that have gaps: ANN-MIND's input layer, which is dropout of the missing inputs.

    output_j = 0 if x_j is missing, and otherwise x_j

The source is Mudau and Coulter, "ANN-MIND: A Comparative Study on the Training of Neural Networks with Incomplete
Datasets", section 4.
"""

import torch
from torch import Tensor, nn


class MindInput(nn.Module):
    """ANN-MIND's input layer, as a torch module. Inputs that are NaN add nothing forwards, and get no gradient.

    As published, this equals filling with zero. The two parameters extend it.

    Parameters
    ----------
    rescale : bool, default False
        Divide each row by its observed share.
    append_mask : bool, default False
        Add flags for the gaps as further features or channels, in dimension 1.

    Examples
    --------
    >>> import torch, gapless
    >>> gapless.MindInput(append_mask=True)(torch.tensor([[2.0, torch.nan]])).tolist()
    [[2.0, 0.0, 0.0, 1.0]]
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
