"""The first paper's experiment: learn from complete images, and fill one square hole."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from gapless.model import Model
from gapless.project import folders
from gapless.project.params import BASELINES, Params

FRAMES = (0, 1, 2, 4, 8, 16, 32)  # passes shown in the strip, at h = 1
SHOWN = 10  # test images in the figures


def training_images(dataset: str) -> np.ndarray:
    return np.load(folders.benchmark(dataset, "square").path / "split-0" / "train.npy")


def train(dataset: str, method: str, params: Params) -> None:
    settings = params.sections[method]
    run = params.run()
    if method in ("ce", "unet"):
        # With nothing to fill there is nothing to practise on, so the shortest training will do.
        settings = settings | {"holes": "square", "hole_rate": params.missing_rate or 0.2}
        run = run if params.missing_rate else replace(run, effort=1e-9)
    model = Model.fit(method, training_images(dataset), run, settings)
    model.save(folders.made(folders.model_file(dataset, method)), overwrite=True)


def impute(dataset: str, name: str, params: Params) -> None:
    source = folders.benchmark(dataset, "square")
    holed, target = source.read(0, "test"), folders.fills(dataset, "square", name).describe(source.about)
    if name not in BASELINES:
        model = Model.load(folders.model_file(dataset, name), params.device, progress=True)
    else:
        model = Model.fit(name, training_images(dataset), params.run(), params.sections.get(name))
    parts = _ascents(model, holed, params) if name in ("dae", "wae") else {"test": model.fill(holed)}
    if model.can_draw:
        parts["draws"] = np.stack(list(itertools.islice(model.draws(holed[: params.draws.images]), params.draws.each)))
    if "curve" in model.method.state:
        parts["curve"] = model.method.state["curve"]
    for part, data in parts.items():
        target.write(0, part, data)


def _ascents(model: Model, holed: np.ndarray, params: Params) -> dict[str, np.ndarray]:
    """The fills from the chosen start and from the paper's noise, the starts themselves, and the way between."""
    method: Any = model.method

    def fill(images: np.ndarray, **changes: Any) -> np.ndarray:
        method.settings = method.schema.check(trained | params.dynamics | changes, "dynamics")
        return model.fill(images)

    trained = method.settings.model_dump()
    parts = {"test": fill(holed), "start": fill(holed, horizon=0), "noise": fill(holed, start="noise", horizon=0)}
    parts["from-noise"] = parts["test"] if params.dynamics.get("start") == "noise" else fill(holed, start="noise")
    parts["steps"] = np.stack(
        [fill(holed[:SHOWN], start="noise", step=1, tolerance=0, horizon=count) for count in FRAMES]
    )
    return parts
