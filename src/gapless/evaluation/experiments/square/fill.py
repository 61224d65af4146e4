"""Step 3: fill the holes, and keep what the figures show of the way there."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gapless.engine import Model

FRAMES = (0, 1, 2, 4, 8, 16, 32)  # passes shown in the strip, at h = 1
SHOWN = 10  # test images in the figures
Parts = dict[str, np.ndarray]


def fill(model: Model[Any], holed: Parts) -> Parts:
    """`holed` has the images by their holes: `test` for the square, and the other shapes. The fills get those names."""
    return {name: model.fill(images) for name, images in holed.items()} | _curve(model)


def fill_and_draw(model: Model[Any], holed: Parts, images: int, each: int) -> Parts:
    """What `fill` gives; and if the model can draw, `each` draws of so many of the squares."""
    parts = fill(model, holed)
    return parts | {"draws": np.stack(model.draws(holed["test"][:images], range(each)))} if model.can_draw else parts


def fill_by_ascent(
    model: Model[Any], holed: Parts, dynamics: Mapping[str, Any], mapper: Callable[..., Iterable[np.ndarray]] = map
) -> Parts:
    """What `fill` gives; and for the squares, the fills from each start, those starts, and the way from noise."""
    model = _with_settings(model, dynamics)
    chosen, squares = model.method.settings.start, holed["test"]
    starts = list(dict.fromkeys([chosen, "noise", "knn"]))
    jobs: dict[str, tuple[np.ndarray, dict[str, Any]]] = {f"from-{each}": (squares, {"start": each}) for each in starts}
    jobs |= {shape: (images, {}) for shape, images in holed.items() if shape != "test"}
    jobs |= {f"{each}-start": (squares, {"start": each, "horizon": 0}) for each in starts}
    unhurried = {"start": "noise", "step": 1, "tolerance": 0}
    jobs |= {f"pass {count}": (squares[:SHOWN], unhurried | {"horizon": count}) for count in FRAMES}
    fills = mapper(lambda name: _with_settings(model, jobs[name][1]).fill(jobs[name][0]), jobs)
    parts = dict(zip(jobs, fills, strict=True))
    frames = np.stack([parts.pop(f"pass {count}") for count in FRAMES])
    return parts | {"test": parts[f"from-{chosen}"], "steps": frames} | _curve(model)


def _curve(model: Model[Any]) -> Parts:
    return {name: array for name, array in model.method.state.items() if name == "curve"}


def _with_settings(model: Model[Any], changes: Mapping[str, Any]) -> Model[Any]:
    method = copy.copy(model.method)
    method.settings = method.schema.check({**method.settings.model_dump(), **changes}, "dynamics")
    return replace(model, method=method)
