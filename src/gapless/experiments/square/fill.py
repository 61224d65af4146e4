"""Step 3: fill the holes, and keep what the figures show of the way there."""

import copy
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gapless.methods import AUTOENCODERS
from gapless.model import Model

FRAMES = (0, 1, 2, 4, 8, 16, 32)  # passes shown in the strip, at h = 1
SHOWN = 10  # test images in the figures


def fill(model: Model, holed: np.ndarray, dynamics: Mapping[str, Any], drawn: int, each: int) -> dict[str, np.ndarray]:
    """The fill is the part `test`. A method that can draw does so `each` times for the first `drawn` images."""
    parts = _ascents(model, holed, dynamics) if model.name in AUTOENCODERS else {"test": model.fill(holed)}
    if model.can_draw:
        parts["draws"] = np.stack(list(itertools.islice(model.draws(holed[:drawn]), each)))
    if "curve" in model.method.state:
        parts["curve"] = model.method.state["curve"]
    return parts


def _ascents(model: Model, holed: np.ndarray, dynamics: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The fills from the chosen start and from the paper's noise, the starts themselves, and the way between."""

    def ascend(images: np.ndarray, **changes: Any) -> np.ndarray:
        method = copy.copy(model.method)
        method.settings = method.schema.check({**model.method.settings.model_dump(), **dynamics, **changes}, "dynamics")
        return replace(model, method=method).fill(images)

    parts = {
        "test": ascend(holed),
        "start": ascend(holed, horizon=0),
        "noise": ascend(holed, start="noise", horizon=0),
    }
    parts["from-noise"] = parts["test"] if dynamics.get("start") == "noise" else ascend(holed, start="noise")
    parts["steps"] = np.stack(
        [ascend(holed[:SHOWN], start="noise", step=1, tolerance=0, horizon=count) for count in FRAMES]
    )
    return parts
