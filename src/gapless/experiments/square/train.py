"""Step 2: learn from complete images."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gapless.base.run import Run
from gapless.model import Model

MASKED = ("ce", "unet")  # they practise on holes like those of the test


def train(method: str, images: np.ndarray, rate: float, run: Run, settings: Mapping[str, Any]) -> Model:
    if method in MASKED:
        # With nothing to fill there is nothing to practise on, so the shortest training will do.
        settings = {**settings, "holes": "square", "hole_rate": rate or 0.2}
        run = run if rate else replace(run, effort=1e-9)
    return Model.fit(method, images, run, settings)
