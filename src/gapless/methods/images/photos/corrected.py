"""`auto` on photos: the biharmonic fill, corrected in stages whose sizes are learnt on held-out pixels.

From the biharmonic fill u, each correction (`edges`, then `regression`) proposes a change d, and u += step d. As in
stagewise least squares, with e the error on the pixels that `validation` hides,

    step = sum(e d) / sum(d^2), kept within 0 and 1.

`texture` comes last. Each of those modules gives its source.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from gapless.base.settings import Settings
from gapless.base.threads import thread_map
from gapless.methods.base import Method
from gapless.methods.images.photos.biharmonic import biharmonic
from gapless.methods.images.photos.edges import along_own_edges, along_rim_edges
from gapless.methods.images.photos.noise import error_sizes, with_noise
from gapless.methods.images.photos.regression import by_similar_patches
from gapless.methods.images.photos.scales import Fill, in_windows
from gapless.methods.images.photos.texture import with_texture
from gapless.methods.images.photos.validation import HeldOutCrop, held_out_crops

LEAST_GAIN = 0.005  # A correction that removes less of the held-out error is left out, which saves its time.
EXACT = 1e-7  # This mean squared error is below any camera's noise.


class PhotoSettings(Settings):
    rounds: NonNegativeInt = 2  # of regression on similar patches, at most


class PhotoFill(Method[PhotoSettings]):
    schema = PhotoSettings
    takes = ("images",)
    can_draw = True

    @property
    def corrections(self) -> list[Fill]:
        return [along_rim_edges, along_own_edges, *[by_similar_patches] * self.settings.rounds]

    def fit(self, x: Any) -> None:
        """x is a sequence of photos, of any sizes."""
        crops = held_out_crops(x, self.run.effort, self.run.rng("photo"))
        fills = list(thread_map(lambda crop: biharmonic(crop.photo, crop.missing), crops))
        masks, steps = [crop.missing for crop in crops], []
        for correct in self.corrections:
            changes = list(thread_map(partial(change_by, correct), list(zip(fills, masks, strict=True))))
            steps.append(_best_step(crops, fills, changes))
            fills = [fill + steps[-1] * change for fill, change in zip(fills, changes, strict=True)]
        self.state = {"steps": np.array(steps, np.float32), "errors": error_sizes(crops, fills)}

    def fill(self, x: np.ndarray) -> np.ndarray:
        return with_texture(*self._smooth_fill(x))[None]

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        """The noise comes before the texture, which then finds other patches."""
        photo, missing = self._smooth_fill(x)
        return with_texture(with_noise(photo, missing, self.state["errors"], rng), missing)[None]

    def _smooth_fill(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x is one photo, (1, h, w, c). Gives it filled, and its holes."""
        missing = np.isnan(x[0, :, :, 0])
        return in_windows(partial(self.corrected, steps=self.state["steps"]), x[0], missing), missing

    def corrected(self, photo: np.ndarray, missing: np.ndarray, steps: np.ndarray) -> np.ndarray:
        photo = biharmonic(photo, missing)
        for correct, step in zip(self.corrections, steps, strict=True):
            if step.any():
                photo += step * change_by(correct, (photo, missing))
        return photo


def change_by(correct: Fill, holed: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    photo, missing = holed
    return missing[:, :, None] * (correct(photo, missing).clip(0, 1) - photo)


def _best_step(crops: Sequence[HeldOutCrop], fills: Sequence[np.ndarray], changes: Sequence[np.ndarray]) -> float:
    """Least squares on each crop's error as a share of what it was, so that calm places count like busy ones."""
    squares = products = 0.0
    for crop, fill, change in zip(crops, fills, changes, strict=True):
        error, change = (crop.photo - fill)[crop.held], change[crop.held]
        weight = 1 / float(np.square(error).mean() + EXACT) / len(crops)
        squares += weight * float(np.square(change).mean())
        products += weight * float((error * change).mean())
    if not squares:  # nothing speaks against it
        return 1.0
    best = min(max(products / squares, 0), 1)
    gain = 2 * best * products - best**2 * squares
    return best if gain >= LEAST_GAIN else 0.0
