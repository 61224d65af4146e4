"""What one step of an experiment hands to the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Split:
    """Training and test rows, as plain frames or stacks of images. It never holds the test labels."""

    train: Any
    test: Any
    labels: np.ndarray | None = None  # of the training rows, if the data set has a target

    @property
    def is_table(self) -> bool:
        return self.train.ndim == 2
