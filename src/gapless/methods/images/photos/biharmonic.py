"""Fill a hole with the smoothest surface that meets its rim: biharmonic inpainting. It learns nothing.

In the holes, Laplacian(Laplacian(u)) = 0. The solver is scikit-image's `inpaint_biharmonic`, after Hoang and Damelin
(arXiv:1707.06567).
"""

from typing import Any

import numpy as np
from skimage.restoration.inpaint import inpaint_biharmonic

from gapless.base.settings import Settings
from gapless.base.tiling import Tiling
from gapless.methods.base import Method
from gapless.methods.images.photos.scales import Fill, in_windows

CORE = 512  # A photo of up to one and a half times this side is solved at once, and a larger one in windows.
RASTER_DEPTH = 96  # A raster's hole is solved at full size up to this depth, since its small errors would show.


def biharmonic(photo: np.ndarray, missing: np.ndarray) -> np.ndarray:
    return inpaint_biharmonic(np.where(missing[:, :, None], 0, photo), missing, channel_axis=2)


def smooth_fill(bands: np.ndarray, fill: Fill = biharmonic) -> np.ndarray:
    """Of a raster's bands that have the same gaps."""
    return in_windows(fill, bands, np.isnan(bands[:, :, 0]), CORE, RASTER_DEPTH)


def alike_bands(image: np.ndarray, bands: np.ndarray) -> list[np.ndarray]:
    """These bands together if they have the same gaps, and else each alone."""
    gaps = np.isnan(image)[:, :, bands]
    return [bands] if len(bands) and (gaps == gaps[:, :, :1]).all() else list(bands[:, None])


class Biharmonic(Method[Settings]):
    schema = Settings
    takes = ("images",)
    tiling = Tiling(side=None, most_values=0)

    def fit(self, x: Any) -> None:
        self.state = {"core": np.array(CORE)}

    def fill(self, x: np.ndarray) -> np.ndarray:
        """x is one photo, (1, h, w, c)."""
        if self.layout.raster:
            groups = alike_bands(x[0], np.arange(x.shape[3]))
            return np.dstack([smooth_fill(x[0][:, :, bands]) for bands in groups])[None]
        return in_windows(biharmonic, x[0], np.isnan(x[0, :, :, 0]), int(self.state["core"]))[None]


METHOD = Biharmonic
