"""A photo at half and double size, and in windows, so that work and memory follow the holes."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import ndimage

from gapless.base.threads import thread_map
from gapless.schema.images.tiles import halve

# These bound the work and the memory.
CORE = 256  # This is the side of a window, without its margins.
MARGIN = 16  # At least this many pixels are seen around a hole.
DEEPEST = 24  # Further than this from an observed pixel, the fill comes from the photo at half size.
DEEP_MARGIN = 3  # That fill sees this many times the hole's depth around it.
ITERATIONS = 8  # The harmonic fill averages this many times at each size.
TRUNCATE = 3  # A Gaussian blur ends at this many standard deviations.

Fill = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of a photo and `missing`
Box = tuple[slice, slice]


def depths(missing: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the nearest observed one, counting a diagonal step as 1."""
    return ndimage.distance_transform_cdt(missing)


def halved(photo: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half = halve(np.where(missing[:, :, None], np.nan, photo))
    return np.nan_to_num(half), np.isnan(half[:, :, 0])


def doubled(half: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Bilinear, cut to `shape`."""
    return _averaged(half.repeat(2, 0).repeat(2, 1))[: shape[0], : shape[1]]


def _averaged(photo: np.ndarray) -> np.ndarray:
    """Over 3 by 3 pixels, with the border repeated. SciPy's `uniform_filter` takes three times as long."""
    padded = np.concatenate([photo[:1], photo, photo[-1:]])
    columns = padded[:-2] + padded[1:-1] + padded[2:]
    padded = np.concatenate([columns[:, :1], columns, columns[:, -1:]], 1)
    return (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 9


def blurred(photo: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(photo, sigma, truncate=TRUNCATE, axes=(0, 1))


def harmonic_fill(photo: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Laplacian(u) = 0 in the holes, roughly, by multigrid. It never leaves the range of the values around a hole."""
    if missing.all() or not missing.any():
        return photo
    places = missing.nonzero()
    photo = np.where(missing[:, :, None], doubled(harmonic_fill(*halved(photo, missing)), missing.shape), photo)
    for _ in range(ITERATIONS):
        photo[places] = _averaged(photo)[places]
    return photo


def box_around(where: np.ndarray, margin: int, origin: tuple[int, int] = (0, 0)) -> Box:
    """Of the true pixels in a part of a photo that starts at `origin`."""
    rows, columns = np.flatnonzero(where.any(1)) + origin[0], np.flatnonzero(where.any(0)) + origin[1]
    return np.s_[
        max(rows[0] - margin, 0) : rows[-1] + margin + 1, max(columns[0] - margin, 0) : columns[-1] + margin + 1
    ]


def in_windows(
    fill: Fill, photo: np.ndarray, missing: np.ndarray, core: int = CORE, deepest: int = DEEPEST
) -> np.ndarray:
    """Fill a photo of any size. Windows go in two turns, like a chessboard's colours, and the second
    takes the first's fills as observed, so no seam shows between them."""
    photo, missing = np.where(missing[:, :, None], 0, photo), missing.copy()
    if (depth := depths(missing)).max() > deepest:
        deep = depth > deepest
        box = box_around(deep, DEEP_MARGIN * depth.max())
        half = in_windows(fill, *halved(photo[box], missing[box]), core, deepest)
        photo[deep], missing[deep] = doubled(half, deep[box].shape)[deep[box]], False
        depth = depths(missing)
    for turn in (0, 1):
        cores = [box for place, box in squares(missing, core).items() if sum(place) % 2 == turn]
        found = list(thread_map(partial(_fill_core, fill, photo, missing, depth), cores))
        for box, fills in zip(cores, found, strict=True):
            photo[box][missing[box]], missing[box] = fills, False
    return photo


def squares(where: np.ndarray, side: int) -> dict[tuple[int, int], Box]:
    """By row and column, those cells of an even grid of about that side which hold a true pixel."""
    tops, lefts = (np.linspace(0, each, max(1, round(each / side)) + 1).astype(int) for each in where.shape)
    cells = {
        (row, column): (slice(*rows), slice(*columns))
        for row, rows in enumerate(pairwise(tops))
        for column, columns in enumerate(pairwise(lefts))
    }
    return {place: box for place, box in cells.items() if where[box].any()}


def _fill_core(fill: Fill, photo: np.ndarray, missing: np.ndarray, depth: np.ndarray, core: Box) -> np.ndarray:
    """The fills of the core's missing pixels. The margin reaches across the widest hole that touches it."""
    top, left = core[0].start, core[1].start
    widest = 2 * depth[box_around(missing[core], DEEPEST, (top, left))].max()
    window = box_around(missing[core], MARGIN + widest, (top, left))
    rows, columns = np.nonzero(missing[core])
    return fill(photo[window], missing[window])[rows + top - window[0].start, columns + left - window[1].start]
