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


def fill(
    model: Model, holed: Mapping[str, np.ndarray], dynamics: Mapping[str, Any], drawn: int, each: int
) -> dict[str, np.ndarray]:
    """`holed` has the images by their holes: `test` for the square, and the other shapes. The fills get those names.

    A method that can draw does so `each` times for the first `drawn` images.
    """
    model = _with_settings(model, dynamics) if model.name in AUTOENCODERS else model
    parts = {name: model.fill(images) for name, images in holed.items()}
    if model.name in AUTOENCODERS:
        parts |= _ascents(model, holed["test"], parts["test"], dynamics.get("start", "knn"))
    if model.can_draw:
        parts["draws"] = np.stack(list(itertools.islice(model.draws(holed["test"][:drawn]), each)))
    if "curve" in model.method.state:
        parts["curve"] = model.method.state["curve"]
    return parts


def _with_settings(model: Model, changes: Mapping[str, Any]) -> Model:
    method = copy.copy(model.method)
    method.settings = method.schema.check({**method.settings.model_dump(), **changes}, "dynamics")
    return replace(model, method=method)


def _ascents(model: Model, holed: np.ndarray, filled: np.ndarray, chosen: str) -> dict[str, np.ndarray]:
    """The fills from each start, the starts themselves, and the way from noise. `filled` is from the chosen start."""
    parts = {}
    for start in dict.fromkeys([chosen, "noise", "knn"]):
        parts[f"{start}-start"] = _with_settings(model, {"start": start, "horizon": 0}).fill(holed)
        parts[f"from-{start}"] = filled if start == chosen else _with_settings(model, {"start": start}).fill(holed)
    unhurried = {"start": "noise", "step": 1, "tolerance": 0}
    frames = [_with_settings(model, unhurried | {"horizon": count}).fill(holed[:SHOWN]) for count in FRAMES]
    return parts | {"steps": np.stack(frames)}
