"""The networks that predict a class or a number from rows that have gaps.

    prediction = body(input layer(x))

ANN-MIND's input layer drops the missing inputs. It and the shallow body are those of Mudau and Coulter, "ANN-MIND: A
Comparative Study on the Training of Neural Networks with Incomplete Datasets", sections 4 and 5. The layers of the deep
and the convolutional body are ours. The other input layer, `neumiss`, learns to fill the gaps.
"""

from typing import Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from gapless.base.settings import Settings
from gapless.nets.mind import MindInput
from gapless.nets.neumiss import NeuMissInput
from gapless.nets.training import as_images, channels_last
from gapless.schema.layout import Layout

Layer = Literal["mind", "neumiss"]
CLASS_DROPOUT = 0.2  # A number gets none by default: dropped inputs shrink its predictions towards the mean.
# The sizes below are ours, and have no derivation.
DEEP_LAYERS, DEEP_UNITS = 3, 256  # The deep network has this many layers after the shallow one's.
CONVOLUTIONS = ((32, 5, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1), (96, 3, 2))  # channels, kernel and stride
LARGE_SIDES = (32, 64)  # The last is repeated for each of these that an image exceeds, to keep the dense layer small.


class PredictorSettings(Settings):
    #: One hidden layer, four, or for images a convolutional network.
    network: Literal["shallow", "deep", "conv"] = "shallow"
    #: Units in the first hidden layer. The paper has 784.
    hidden: PositiveInt = 784
    #: Passes over the data.
    epochs: PositiveFloat = 12
    #: The share of inputs that training drops as well. By default 0.2 for classes, and 0 for a number.
    dropout: float | None = Field(None, ge=0, lt=1)
    #: Whether the network is told which inputs are missing. This extends the paper's layer.
    mask: bool = False
    #: Whether each row is divided by its observed share. This extends the paper's layer.
    rescale: bool = False


class Network(nn.Module):
    def __init__(self, layout: Layout, classes: int, settings: PredictorSettings, layer: Layer) -> None:
        super().__init__()
        self.image = layout.image if settings.network == "conv" else None
        self.dropout = CLASS_DROPOUT * bool(classes) if settings.dropout is None else settings.dropout
        self.mind = MindInput(settings.rescale, settings.mask)
        self.neumiss = NeuMissInput(len(layout.owner)) if layer == "neumiss" else None
        copies, hidden, outputs = 1 + settings.mask, settings.hidden, classes or 1
        if settings.network == "conv":
            self.body = _convolutional(layout.shape, copies, outputs, self.dropout)
            return
        first = nn.Linear(copies * len(layout.owner), hidden)
        first.weight.data[:, len(layout.owner) :] = 0  # The mask adds no noise until it proves useful.
        self.body = nn.Sequential(first, nn.ReLU())
        for _ in range(DEEP_LAYERS if settings.network == "deep" else 0):
            self.body.extend([nn.Linear(hidden, DEEP_UNITS), nn.LayerNorm(DEEP_UNITS), nn.ReLU()])
            hidden = DEEP_UNITS
        self.body.append(nn.Linear(hidden, outputs))

    def forward(self, rows: Tensor) -> Tensor:
        return self.after_fill(rows, self.neumiss(rows) if self.neumiss else None)

    def after_fill(self, rows: Tensor, filled: Tensor | None) -> Tensor:
        """`filled` is what the `neumiss` layer made of the rows, if there is one."""
        if self.image:
            rows, filled = as_images(rows, self.image), None if filled is None else as_images(filled, self.image)
        if filled is None:
            x = self.mind(rows)
        else:
            x = torch.cat([filled, rows.isnan()], 1) if self.mind.append_mask else filled
        if self.training and self.dropout and not self.image:
            x = x * (torch.rand_like(x) >= self.dropout) / (1 - self.dropout)
        return self.body(x).float()


def _convolutional(shape: tuple[int, int, int], copies: int, outputs: int, dropout: float) -> nn.Sequential:
    height, width, channels = shape
    body, before = nn.Sequential(), copies * channels
    repeats = sum(max(height, width) > side for side in LARGE_SIDES)
    for after, kernel, stride in CONVOLUTIONS + CONVOLUTIONS[-1:] * repeats:
        convolution = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
        body.extend([convolution, nn.BatchNorm2d(after), nn.ReLU(True)])
        before, height, width = after, -(-height // stride), -(-width // stride)
    body.extend([nn.Flatten(), nn.Dropout(dropout), nn.Linear(before * height * width, outputs)])
    channels_last(body)
    return body
