"""TIFF files of any number type and any number of bands, read with NaN for gaps and written back with their tags."""

import io
import logging
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import tifffile

from gapless.base.errors import InputError
from gapless.io.codes import as_code
from gapless.io.images.photos import MOST_PIXELS, read_mask

SUFFIXES = {".tif", ".tiff"}
MOST_VALUES = 3 * MOST_PIXELS
NO_DATA, GEO_TAGS = 42113, {33550, 33922, 34264, 34735}  # GDAL's code for gaps, and GeoTIFF's place on the Earth
# The writer sets these itself: the description, the resolution, the software and the colours.
ARGUMENT_TAGS = {270, 282, 283, 296, 305, 320}
YCBCR_TAGS = range(529, 533)  # They no longer hold once a JPEG is decoded to RGB.

# tifffile complains of no-data values such as -3.4e38, which are parsed here.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_raster(path: Path) -> bool:
    """Whether it is a TIFF that holds more than a PNG could."""
    if path.suffix.lower() not in SUFFIXES:
        return False
    with _opened(path) as file:
        page, shape = file.pages.first, file.series[0].shape
        colours = page.samplesperpixel - sum(kind in (1, 2) for kind in page.extrasamples)
        picture = page.dtype in (bool, np.uint8) or (page.dtype == np.uint16 and page.samplesperpixel == 1)
        plain = (page.photometric > 1 and 0 not in page.extrasamples) or colours == 1
        return not (picture and plain and shape == page.shape) or any(
            code in page.tags for code in (NO_DATA, *GEO_TAGS)
        )


@dataclass(frozen=True)
class Raster:
    stored: np.ndarray  # in the file's own order of axes
    planes: tuple[int, int]  # the axes of the rows and of the columns; all others are bands
    missing: np.ndarray  # (h, w, bands): what to fill
    unknown: np.ndarray  # that, and the gaps outside a mask, which stay
    codes: list[np.generic]  # that mark gaps
    written: dict[str, Any]  # what the writer needs to keep the tags

    @classmethod
    def read(cls, path: Path, mask: Path | None = None, na: Sequence[str] = ()) -> Self:
        """The gaps are NaN, the no-data value, the `na` codes and what the file's own mask or transparency hides.
        With a mask, only its light pixels are filled."""
        with _opened(path) as file:
            page, (series, *others) = file.pages.first, file.series
            if any(not (each.keyframe.is_mask or each.keyframe.is_reduced) for each in others):
                raise InputError(f"{path} holds several images of different kinds; save each in a file of its own")
            if series.dtype.kind not in "fiu" or series.size > MOST_VALUES or not {"Y", "X"} <= set(series.axes):
                allowed = f"an image of {MOST_VALUES:,} real numbers at most"
                raise InputError(f"{path} holds {series.dtype} {series.shape}; allowed: {allowed}")
            stored, planes = series.asarray(), (series.axes.index("Y"), series.axes.index("X"))
            own_masks = [each.asarray() == 0 for each in others if each.keyframe.is_mask]
            stated, written = page.tags.valueof(NO_DATA), _kept(file)
        bands, codes = _as_bands(stored, planes), [as_code(text, stored.dtype) for text in na]
        with np.errstate(all="ignore"):
            if stated is not None and (
                stored.dtype.kind == "f" or np.array(float(stated)).astype(stored.dtype) == float(stated)
            ):
                codes.append(stored.dtype.type(float(stated)))
        unknown = np.isnan(bands) | np.isin(bands, codes)
        if written["extrasamples"][-1:] in ((1,), (2,)):
            own_masks.append(bands[:, :, -1] == 0)
        for hidden in own_masks:
            unknown |= hidden[:, :, None] if hidden.shape == bands.shape[:2] else False
        if not mask:
            return cls(stored, planes, unknown, unknown, codes, written)
        if (chosen := read_mask(mask)).shape != bands.shape[:2]:
            raise InputError(
                f"{mask} is {chosen.shape[1]}x{chosen.shape[0]}, but {path} is {bands.shape[1]}x{len(bands)}"
            )
        missing = np.broadcast_to(chosen[:, :, None], bands.shape)
        return cls(stored, planes, missing, unknown | missing, codes, written)

    @property
    def has_palette(self) -> bool:
        return self.written["colormap"] is not None

    def values(self) -> np.ndarray:
        """(h, w, bands), in floats that hold every value."""
        bands = _as_bands(self.stored, self.planes).astype(np.result_type(self.stored.dtype, np.float32))
        bands[self.unknown] = np.nan
        return bands

    def tiff(self, filled: np.ndarray) -> bytes:
        """A TIFF in which only the gaps have changed. No fill equals a code for gaps."""
        stored, exact = self.stored.copy(), filled[self.missing]
        fills = (exact if stored.dtype.kind == "f" else exact.round()).astype(stored.dtype)
        coded = np.isin(fills, self.codes)
        side = np.where(exact[coded] < fills[coded], -1, 1)
        fills[coded] = (
            np.nextafter(fills[coded], (side * np.inf).astype(fills.dtype))
            if stored.dtype.kind == "f"
            else fills[coded] + side
        )
        moved = np.moveaxis(stored, self.planes, (0, 1))
        moved[self.missing.reshape(moved.shape)] = fills
        file = io.BytesIO()
        tifffile.imwrite(file, stored, metadata=None, **self.written)
        return file.getvalue()


def _as_bands(stored: np.ndarray, planes: tuple[int, int]) -> np.ndarray:
    moved = np.moveaxis(stored, planes, (0, 1))
    return moved.reshape(*moved.shape[:2], -1)


def _kept(file: tifffile.TiffFile) -> dict[str, Any]:
    """Any compression becomes Deflate, which loses nothing."""
    page = file.pages.first
    decoded = page.photometric == tifffile.PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    dropped = {*tifffile.TIFF.TAG_FILTERED, *ARGUMENT_TAGS, *(YCBCR_TAGS if decoded else ())}
    return {
        "bigtiff": file.is_bigtiff,
        "byteorder": file.byteorder,
        "photometric": "rgb" if decoded else page.photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples,
        "tile": (page.tilelength, page.tilewidth) if page.is_tiled else None,
        "compression": None if page.compression == tifffile.COMPRESSION.NONE else "zlib",
        "colormap": page.colormap,
        "description": page.description.encode() or None,
        "software": page.software.encode() or False,
        "resolution": page.resolution,
        "resolutionunit": page.resolutionunit,
        "extratags": [tag.astuple() for tag in page.tags.values() if tag.code not in dropped],
    }


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    try:
        with tifffile.TiffFile(path) as file:
            yield file
    except InputError:
        raise
    except (tifffile.TiffFileError, ValueError, LookupError, RuntimeError, OSError, struct.error) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error
