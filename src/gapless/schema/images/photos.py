"""The codec for methods that take a photo whole, at any size."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from gapless.base.errors import InputError
from gapless.schema.images.stack import pixel_range, shape_of
from gapless.schema.layout import Layout

SMALLEST_SIDE = 8  # a narrower photo is mirrored up to this


class PhotoCodec(BaseModel):
    """Its method gets no matrix: it is fitted on a list of photos (h, w, c), and fills one at a time, (1, h, w, c).

    Each photo's observed values span [0, 1], some pixel is observed, and a pixel to fill is NaN in every channel.
    """

    kind: Literal["photos"] = "photos"
    channels: int
    blank: float  # fills a photo, or a channel, of which nothing is observed

    @classmethod
    def fit(cls, photos: Sequence[np.ndarray]) -> "PhotoCodec":
        return cls(channels=shape_of(photos[0][None])[2], blank=sum(pixel_range(photos)) / 2)

    @property
    def layout(self) -> Layout:
        return Layout((0,) * self.channels, (1, 1, self.channels), photos=True)

    def encode(self, photos: Sequence[np.ndarray]) -> Any:
        """A list of photos, where other codecs give a matrix."""
        return [_scaled(part)[0] for photo in photos for part in self._parts(photo) if not np.isnan(part).all()]

    def apply(self, photos: Any, fill: Callable[[np.ndarray], np.ndarray]) -> Any:
        filled = [np.array(photo) for photo in photos]
        for part in (part for photo in filled for part in self._parts(photo)):
            if (gaps := np.isnan(part[:, :, 0])).all():
                part[:] = self.blank
            elif gaps.any():
                scaled, low, span = _scaled(part)
                fills = fill(scaled[None])[0, : part.shape[0], : part.shape[1]][gaps]
                part[gaps] = fills.clip(0, 1).astype(float) * span + low
        return np.stack(filled) if isinstance(photos, np.ndarray) else filled

    def _parts(self, photo: np.ndarray) -> list[np.ndarray]:
        """Views of the photo: itself, or each channel if their gaps differ."""
        if (channels := shape_of(photo[None])[2]) != self.channels:
            raise InputError(f"an image has {channels} channels, but they had {self.channels} at fit")
        gaps = np.isnan(photo := np.atleast_3d(photo))
        return [photo] if (gaps == gaps[:, :, :1]).all() else np.dsplit(photo, channels)


def _scaled(photo: np.ndarray) -> tuple[np.ndarray, float, float]:
    """With the lowest value and the span that undo it."""
    low, high = pixel_range([photo])
    scaled = ((photo - low) / (high - low or 1)).astype(np.float32, copy=False)
    return padded(scaled), low, high - low


def padded(photo: np.ndarray) -> np.ndarray:
    return np.pad(photo, [*((0, max(0, SMALLEST_SIDE - side)) for side in photo.shape[:2]), (0, 0)], "symmetric")
