"""`auto` on rasters. A measurement is wanted right rather than lifelike, so no texture is copied in.

A band of numbers gets the corrections of corrected.py, with steps of its own. A step is taken only if it really lowers
the band's error on the held-out crops, so a band that they do not help keeps the biharmonic fill.

In a band of classes, each class's indicator is filled by the biharmonic equation, and the largest wins. Classes
that lie in order, as zones of height do, have their ranks filled and rounded instead.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from gapless.base.threads import slices, thread_map
from gapless.methods.images.photos.biharmonic import alike_bands, biharmonic, smooth_fill
from gapless.methods.images.photos.corrected import PhotoFill, change_by
from gapless.methods.images.photos.noise import error_sizes, with_noise
from gapless.methods.images.photos.validation import HeldOutCrop, held_out_crops
from gapless.schema.images.rasters import lie_in_order
from gapless.schema.layout import Layout
from gapless.stats.gains import paired_gain

STANDARD_ERRORS, FEWEST_CROPS = 2, 4  # that a correction's gain must exceed, and from which it can be judged
CLASSES_AT_ONCE = 8  # This bounds the memory.


class RasterFill(PhotoFill):
    @classmethod
    def refusal(cls, layout: Layout, drawing: bool = False) -> str | None:
        return "cannot draw a map of classes" if drawing and layout.categorical.any() else super().refusal(layout)

    def _numbers(self, image: np.ndarray) -> list[np.ndarray]:
        return alike_bands(image, np.flatnonzero(~self.layout.categorical))

    def fit(self, x: Any) -> None:
        count = len(self.layout.levels)
        steps, errors = np.zeros((len(self.corrections), count), np.float32), [error_sizes([], [])] * count
        groups = max(map(self._numbers, x), key=len)
        for bands in groups:
            crops = held_out_crops([image[:, :, bands] for image in x], self.run.effort, self.run.rng("photo"))
            fills = list(thread_map(lambda crop: biharmonic(crop.photo, crop.missing), crops))
            masks = [crop.missing for crop in crops]
            for number, correct in enumerate(self.corrections if len(crops) >= FEWEST_CROPS else []):
                changes = list(thread_map(partial(change_by, correct), list(zip(fills, masks, strict=True))))
                steps[number, bands] = _sure_steps(crops, fills, changes)
                fills = [fill + steps[number, bands] * change for fill, change in zip(fills, changes, strict=True)]
            for place, band in enumerate(bands):
                alone = [HeldOutCrop(crop.photo[:, :, [place]], crop.missing, crop.held) for crop in crops]
                errors[band] = error_sizes(alone, [fill[:, :, [place]] for fill in fills])
        self.state = {"steps": steps, "errors": np.array(errors)}

    def fill(self, x: np.ndarray) -> np.ndarray:
        image = x[0].copy()
        for bands in self._numbers(image):
            steps = self.state["steps"][:, bands]
            image[:, :, bands] = smooth_fill(image[:, :, bands], partial(self.corrected, steps=steps))
        for band in np.flatnonzero(self.layout.categorical):
            image[:, :, band] = _with_classes(image[:, :, band])
        return image[None]

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        """Each band has noise of its own."""
        image = self.fill(x)[0]
        for band in np.flatnonzero(np.isnan(x[0]).any((0, 1))):
            missing = np.isnan(x[0, :, :, band])
            image[:, :, [band]] = with_noise(image[:, :, [band]], missing, self.state["errors"][band], rng)
        return image[None]


def _sure_steps(crops: Sequence[HeldOutCrop], fills: Sequence[np.ndarray], changes: Sequence[np.ndarray]) -> np.ndarray:
    """By band, the least-squares step within 0 and 1; 0 unless it lowers the crops' errors by a real share."""
    pairs = [((c.photo - fill)[c.held], change[c.held]) for c, fill, change in zip(crops, fills, changes, strict=True)]
    sums = np.array([[(e * e).sum(0), (e * d).sum(0), (d * d).sum(0)] for e, d in pairs])
    errors, products, squares = sums.swapaxes(0, 1)
    steps = (products.sum(0) / (squares.sum(0) + 1e-12)).clip(0, 1)
    roots = np.sqrt([errors, (errors - 2 * steps * products + steps**2 * squares).clip(0)])
    return np.asarray(steps * paired_gain(*roots).is_real(errors=STANDARD_ERRORS))


def _with_classes(ranks: np.ndarray) -> np.ndarray:
    """Unless they lie in order, only a class that touches a hole can enter one."""
    if lie_in_order(ranks):
        return smooth_fill(ranks[:, :, None])[:, :, 0].round()
    missing, filled = np.isnan(ranks), ranks.copy()
    touching, best = np.unique(ranks[ndimage.maximum_filter(missing, 3) & ~missing]), np.full(missing.sum(), -np.inf)
    for part in slices(len(touching), CLASSES_AT_ONCE):
        indicators = np.where(missing[:, :, None], np.float32("nan"), ranks[:, :, None] == touching[part])
        shares = smooth_fill(indicators)[missing]
        filled[missing] = np.where(shares.max(1) > best, touching[part][shares.argmax(1)], filled[missing])
        best = np.maximum(best, shares.max(1))
    return filled
