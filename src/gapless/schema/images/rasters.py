"""The codec for rasters: images whose bands are measurements in units of their own, or maps of classes."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from gapless.base.errors import InputError
from gapless.schema.images.photos import padded
from gapless.schema.images.stack import band_ranges, is_picture, shape_of
from gapless.schema.layout import Layout

# Values are classes if there are so few, and if this share of the pixels equal the next one. Both are heuristic.
MOST_CLASSES, EQUAL_SHARE = 64, 0.6
# Values that lie in order, as the zones of a contour map do, are a rounded measurement if there are more than so many.
MOST_ZONES, ORDERED_SHARE = 12, 0.9
MOST_STATED_CLASSES = 1_024  # of a band that is known to hold classes; each takes a fill of its own
SAMPLED_ROWS = 256


class RasterCodec(BaseModel):
    """Like `PhotoCodec`, but each band spans [0, 1] by itself and has its own gaps, and a class is its rank."""

    kind: Literal["rasters"] = "rasters"
    classes: list[bool]  # by band
    colours: bool = False  # whether the channels together are one band of classes, as in a coloured map
    blanks: list[float]  # They fill a band of which nothing is observed.

    @classmethod
    def fit(cls, images: Sequence[np.ndarray], palette: bool = False) -> "RasterCodec":
        """With a `palette`, the first band is known to hold classes."""
        images = [np.atleast_3d(image) for image in images]
        low, high = band_ranges(images)
        classes = [(palette and not n) or holds_classes(images, slice(n, n + 1)) for n in range(len(low))]
        return cls(classes=classes, blanks=np.where(classes, low, (low + high) / 2).tolist())

    @classmethod
    def if_needed(cls, images: Sequence[np.ndarray]) -> "RasterCodec | None":
        """None for photos."""
        if not is_picture(images):
            return cls.fit(images)
        if not holds_classes(images := [np.atleast_3d(image) for image in images], slice(None)):
            return None
        colours = np.concatenate([_sampled(image).reshape(-1, image.shape[2]) for image in images])
        return cls(classes=[True], colours=True, blanks=colours[~np.isnan(colours).any(1)][0].tolist())

    @property
    def layout(self) -> Layout:
        levels = tuple(MOST_STATED_CLASSES * each for each in self.classes)
        return Layout(levels, (1, 1, len(levels)), photos=True, raster=True)

    def encode(self, images: Sequence[np.ndarray]) -> Any:
        return [self._encoded(np.atleast_3d(image))[0] for image in images if not np.isnan(image).all()]

    def apply(self, images: Any, fill: Callable[[np.ndarray], np.ndarray]) -> Any:
        filled = [np.array(image) for image in images]
        for image in map(np.atleast_3d, filled):
            codes, tables = self._encoded(image)
            codes = fill(codes[None])[0, : image.shape[0], : image.shape[1]]
            for band, (part, table) in enumerate(zip(self._parts(image), tables, strict=True)):
                gaps = np.isnan(part).any(2)
                own = codes[:, :, band][gaps].astype(float)
                if self.classes[band]:
                    values = table[own.round().clip(0, len(table) - 1).astype(int)]
                else:
                    values = table[0] + own.clip(0, 1)[:, None] * (table[1] - table[0])
                part[gaps] = np.where(np.isnan(part[gaps]), values, part[gaps])
        return np.stack(filled) if isinstance(images, np.ndarray) else filled

    def _parts(self, image: np.ndarray) -> list[np.ndarray]:
        """A view for each of the method's bands."""
        if (channels := shape_of(image[None])[2]) != len(self.blanks):
            raise InputError(f"an image has {channels} channels, but they had {len(self.blanks)} at fit")
        return [image] if self.colours else np.dsplit(image, channels)

    def _encoded(self, image: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """With each band's way back: its classes, or its two ends. A band without any value is left constant."""
        codes, tables = np.full((*image.shape[:2], len(self.classes)), np.nan, np.float32), []
        for band, part in enumerate(self._parts(image)):
            seen = ~np.isnan(part).any(2)
            if not seen.any():
                codes[:, :, band], table = 0, np.tile(self.blanks[band : band + part.shape[2]], (2, 1))
            elif self.classes[band]:
                table, codes[seen, band] = _ranked(part[seen])
                if len(table) > MOST_STATED_CLASSES:
                    raise InputError(f"band {band + 1} was a map of classes at fit, and has {len(table):,} values here")
            else:
                table = np.array(band_ranges([part]))
                codes[:, :, band] = (part[:, :, 0] - table[0]) / (np.ptp(table) or 1)
            tables.append(table)
        return padded(codes), tables


def holds_classes(images: Sequence[np.ndarray], bands: slice) -> bool:
    """Whether in every image these bands take a few values, in patches."""
    found = False
    for image in images:
        rows = _sampled(image[:, :, bands])
        seen = ~np.isnan(rows).any(2)
        if (pairs := seen[:, 1:] & seen[:, :-1]).any():
            if (rows[:, 1:] == rows[:, :-1]).all(2)[pairs].mean() < EQUAL_SHARE:
                return False
            whole = image[:, :, bands][~np.isnan(image[:, :, bands]).any(2)]
            if any(len(_ranked(values)[0]) > MOST_CLASSES for values in (rows[seen], whole)):
                return False
            ranks = np.full(seen.shape, np.nan)
            values, ranks[seen] = _ranked(rows[seen])
            if len(values) > MOST_ZONES and lie_in_order(ranks):
                return False
            found = True
    return found


def lie_in_order(ranks: np.ndarray) -> bool:
    """Whether nearly every change from one pixel to the next is to the next value."""
    steps = np.abs(np.diff(ranks, axis=1))
    return bool((steps == 1).sum() > ORDERED_SHARE * (steps > 0).sum())


def _sampled(image: np.ndarray) -> np.ndarray:
    return image[:: max(1, len(image) // SAMPLED_ROWS)]


def _ranked(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and each row's rank among them. It is far quicker than `np.unique` along an axis."""
    ranks = np.zeros(len(values), int)
    for column in values.T:
        levels = np.unique(column)
        ranks = ranks * len(levels) + np.searchsorted(levels, column)
        ranks = np.searchsorted(np.unique(ranks), ranks)
    distinct = np.empty((ranks.max() + 1, values.shape[1]), values.dtype)
    distinct[ranks] = values
    return distinct, ranks
