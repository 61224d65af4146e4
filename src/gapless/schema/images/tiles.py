"""The codec for photos: images that are large or differ in size, handled as square tiles."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel

from gapless.base.run import generator
from gapless.base.threads import slices
from gapless.schema.images.stack import ImageCodec, shape_of
from gapless.schema.layout import Layout

FILLED_TILES = 1_024  # This many are filled at a time, which bounds the memory.
TRAINING_TILES = 8_000  # This many are trained on, however large the photos are.
Fill = Callable[[np.ndarray], np.ndarray]


class TileCodec(BaseModel):
    kind: Literal["tiles"] = "tiles"
    tile: ImageCodec

    @classmethod
    def fit(cls, photos: Sequence[np.ndarray], side: int) -> "TileCodec":
        return cls(tile=ImageCodec.of_shape((side, side, shape_of(photos[0][None])[2]), photos))

    @property
    def layout(self) -> Layout:
        return self.tile.layout

    def encode(self, photos: Sequence[np.ndarray]) -> np.ndarray:
        """Tiles to train on, spread evenly over the photos."""
        rng = generator(0, "tiles")
        each = -(-TRAINING_TILES // len(photos))
        x = np.concatenate([self.tile.encode(_random_tiles(photo, self.tile.shape[0], each, rng)) for photo in photos])
        return x[~np.isnan(x).all(1)]

    def apply(self, photos: Any, fill: Fill) -> Any:
        filled = [self._fill(np.atleast_3d(photo), fill).reshape(photo.shape) for photo in photos]
        return np.stack(filled) if isinstance(photos, np.ndarray) else filled

    def _fill(self, photo: np.ndarray, fill: Fill) -> np.ndarray:
        """Blend overlapping tiles. The middle of a hole too wide for a tile is first filled at half size."""
        from scipy.ndimage import minimum_filter

        photo, side = photo.copy(), self.tile.shape[0]
        if not np.isnan(photo).any():
            return photo
        deep = minimum_filter(np.isnan(photo).all(2), side // 2 + 1)
        if deep.any() and max(deep.shape) > side:
            rows, columns = np.nonzero(deep)
            photo[rows, columns] = self._fill(halve(photo), fill)[rows // 2, columns // 2]
        windows = _windows(photo, side)
        last_top, last_left = windows.shape[0] - 1, windows.shape[1] - 1
        lefts = np.array([*range(0, last_left, side // 2), last_left])
        total = np.zeros((last_top + side, last_left + side, photo.shape[2]), np.float32)
        weight = np.zeros((*total.shape[:2], 1), np.float32)
        taper = np.outer(*[np.hanning(side + 2)[1:-1]] * 2)[:, :, None]
        gaps = _windows(np.isnan(photo).any(2, keepdims=True), side)
        tops = [*range(0, last_top, side // 2), last_top]
        corners = np.array([(top, left) for top in tops for left in lefts[gaps[top, lefts].any((1, 2, 3))]], int)
        for part in slices(len(corners), FILLED_TILES):
            for (top, left), tile in zip(corners[part], self.tile.apply(windows[*corners[part].T], fill), strict=True):
                total[top : top + side, left : left + side] += taper * tile
                weight[top : top + side, left : left + side] += taper
        rows, columns, channels = np.nonzero(np.isnan(photo))
        photo[rows, columns, channels] = total[rows, columns, channels] / weight[rows, columns, 0]
        return photo


def _random_tiles(photo: np.ndarray, side: int, count: int, rng: np.random.Generator) -> np.ndarray:
    windows = _windows(np.atleast_3d(photo), side)
    places = windows.shape[0] * windows.shape[1]
    return windows[np.divmod(rng.choice(places, min(count, places), replace=False), windows.shape[1])]


def _windows(photo: np.ndarray, side: int) -> np.ndarray:
    """A view of every tile, (top, left, side, side, c); a small photo is mirrored up to one tile."""
    short = [(0, max(0, side - length)) for length in photo.shape[:2]]
    if min(photo.shape[:2]) < side:
        photo = np.pad(photo, [*short, (0, 0)], "symmetric")
    return sliding_window_view(photo, (side, side, photo.shape[2]))[:, :, 0]


def halve(photo: np.ndarray) -> np.ndarray:
    """The mean of each 2x2 block's observed pixels."""
    photo = np.pad(photo, [(0, photo.shape[0] % 2), (0, photo.shape[1] % 2), (0, 0)], "edge")
    blocks = np.stack([photo[row::2, column::2] for row in (0, 1) for column in (0, 1)])
    with np.errstate(invalid="ignore"):
        return np.nansum(blocks, 0) / (~np.isnan(blocks)).sum(0, dtype=np.float32)
