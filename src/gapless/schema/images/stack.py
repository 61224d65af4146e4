"""The codec between a stack of equally sized images and a method's matrix."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from gapless.base.errors import InputError
from gapless.schema.layout import Layout

BRIGHTEST = 255
LIKE_SPANS = 16  # Heuristic. No channel of a picture varies this many times as much as another.


class ImageCodec(BaseModel):
    kind: Literal["images"] = "images"
    shape: tuple[int, int, int]
    low: float | list[float]  # for all channels of a picture, or for each band of a raster
    high: float | list[float]

    @classmethod
    def fit(cls, images: np.ndarray) -> "ImageCodec":
        return cls.of_shape(shape_of(images), images)

    @classmethod
    def of_shape(cls, shape: tuple[int, int, int], images: Any) -> "ImageCodec":
        if shape[2] == 1 or is_picture(images):
            low, high = pixel_range([images] if isinstance(images, np.ndarray) else images)
            return cls(shape=shape, low=low, high=high)
        lows, highs = band_ranges(images)
        return cls(shape=shape, low=lows.tolist(), high=highs.tolist())

    @property
    def layout(self) -> Layout:
        return Layout.of_images(self.shape)

    def encode(self, images: np.ndarray) -> np.ndarray:
        if shape_of(images) != self.shape:
            raise InputError(f"the images are {shape_of(images)}, but {self.shape} at fit (height, width, channels)")
        _require_finite(images)
        x, span = np.subtract(images, self.low, dtype=np.float32), np.subtract(self.high, self.low)
        x /= np.where(span, span, 1).astype(np.float32)
        return x.reshape(len(images), -1)

    def apply(self, images: Any, fill: Callable[[np.ndarray], np.ndarray]) -> Any:
        """A copy of the images with their gaps taken from `fill(matrix)`."""
        x = fill(self.encode(images)).reshape(images.shape)
        filled, gaps = np.array(images), np.isnan(images)
        low, high = (np.broadcast_to(each, gaps.shape)[gaps] for each in (self.low, self.high))
        filled[gaps] = x[gaps].clip(0, 1) * (high - low) + low
        return filled


def shape_of(images: np.ndarray) -> tuple[int, int, int]:
    if images.ndim not in (3, 4) or images.dtype.kind not in "fiu":
        raise InputError(f"images must be numbers shaped (n, h, w) or (n, h, w, c), not {images.dtype} {images.shape}")
    return images.shape[1], images.shape[2], images.shape[3] if images.ndim == 4 else 1


def pixel_range(images: Iterable[np.ndarray]) -> tuple[float, float]:
    ends = np.array([(np.fmin.reduce(image, None), np.fmax.reduce(image, None)) for image in images], float)
    _require_finite(ends)
    if np.isnan(ends).all():
        raise InputError("every pixel is missing, so there is nothing to learn from")
    return float(np.nanmin(ends)), float(np.nanmax(ends))


def band_ranges(images: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A band without any value gets the range of all."""
    if isinstance(images, np.ndarray):
        images = [images.reshape(-1, *shape_of(images)[1:])]
    if len({shape_of(image[None])[2] for image in images}) > 1:
        raise InputError("the images have different numbers of channels")
    ends = np.array(
        [[end.reduce(end.reduce(np.atleast_3d(image))) for end in (np.fmin, np.fmax)] for image in images], float
    )
    low, high = pixel_range([ends])
    return np.nan_to_num(np.fmin.reduce(ends[:, 0]), nan=low), np.nan_to_num(np.fmax.reduce(ends[:, 1]), nan=high)


def is_picture(images: Sequence[np.ndarray]) -> bool:
    """Whether they are grey or colour levels, rather than measurements: within [0, 255], in channels that are alike."""
    low, high = band_ranges(images)
    spans = (high - low)[high > low]
    alike = not len(spans) or (spans.max() <= LIKE_SPANS * spans.min() and np.ptp(low) <= LIKE_SPANS * spans.max())
    return bool(len(low) in (1, 3) and low.min() >= 0 and high.max() <= BRIGHTEST and alike)


def _require_finite(pixels: np.ndarray) -> None:
    if np.isinf(pixels).any():
        raise InputError("an image holds an infinity; make it a gap (NaN) or a number")
