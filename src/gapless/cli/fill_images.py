"""`gapless fill` on image files and on .npy arrays."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gapless.base.declared import Declared
from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.run import Run, generator
from gapless.base.threads import slices
from gapless.base.tiling import LARGEST_SIDE, SIDE
from gapless.cli.cluster import Mapper
from gapless.cli.job import completions
from gapless.cli.options.fill import FillOptions
from gapless.formats.images.photos import Photo, list_images, measure, pair_masks
from gapless.model import Model

SAMPLE_VALUES = 60_000_000  # pixel values held for fitting
CHUNK_VALUES = 2_000_000
FEWEST_WHOLE = 64  # from fewer images than this, their tiles teach more
LARGEST_CROP = 384
MOST_PHOTOS = 128


class PhotosJob:
    def __init__(self, options: FillOptions) -> None:
        source, self.draws = options.input, options.draws
        self.single = source.is_file()
        names = [Path(source.name)] if self.single else list_images(source)
        folder = source.parent if self.single else source
        self.files = list(zip((folder / name for name in names), pair_masks(names, options.masks), strict=True))
        self.targets = [name.with_suffix(".png") for name in names]
        if (clash := Counter(self.targets).most_common(1)[0])[1] > 1:
            raise InputError(f"two images in {source} would both be written as {clash[0]}; rename one")
        self.extra = [(options.train / name, None) for name in list_images(options.train)] if options.train else []
        self.sizes = [measure(path) for path, _ in self.files]
        if not options.masks and not any(size.transparent for size in self.sizes):
            raise InputError(f"nothing in {source} is marked as missing; give --masks, or make the gaps transparent")

    def fit(self, method: str, run: Run) -> Model:
        files, rng = self.files + self.extra, run.rng("sample")
        sizes = self.sizes + [measure(path) for path, _ in self.extra]
        channels, shapes = max(size.channels for size in sizes), {size.shape for size in sizes}
        sides = min(shapes)
        whole = len(shapes) == 1 and max(sides) <= LARGEST_SIDE and (len(files) >= FEWEST_WHOLE or max(sides) <= SIDE)
        count = SAMPLE_VALUES // (sides[0] * sides[1] * channels) if whole else MOST_PHOTOS
        images = (Photo.read(*files[k]).values(channels) for k in np.sort(rng.permutation(len(files))[:count]))
        if whole:
            return Model.fit(method, np.stack(list(images)), run)
        return Model.fit(
            method, [crop for image in images for crop in _crops(image, -(-count // len(files)), rng)], run
        )

    def write(self, model: Model, paths: list[Path], spread: Mapper) -> list[str]:
        if model.codec.kind == "table":
            raise InputError("this imputer was fitted on a table, and the input holds images")
        largest = max(size.shape[0] * size.shape[1] * size.channels for size in self.sizes)
        parts = slices(len(self.files), CHUNK_VALUES // largest // (self.draws or 1))
        chunks = ((number, [Photo.read(*pair) for pair in self.files[part]]) for number, part in enumerate(parts))
        results = spread(partial(_fill_photos, model, self.draws), chunks)
        shares = []
        for part, photos in zip(parts, progress(results, "chunks filled", True, len(parts)), strict=True):
            for target, (share, copies) in zip(self.targets[part], photos, strict=True):
                shares.append(share)
                for path, png in zip(paths, copies, strict=True):
                    file = path if self.single else path / target
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(png)
        lines = (
            [f"{target}  {share:.1%} masked" for target, share in zip(self.targets, shares, strict=True)]
            if len(shares) <= 20
            else []
        )
        lines.append(
            f"Filled {np.count_nonzero(shares):,} of {len(shares):,} images; {np.mean(shares):.1%} was masked."
        )
        return lines + ["That is most of them. If the masks are inverted: white marks what to fill."] * bool(
            np.mean(shares) > 0.5
        )


def _crops(photo: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Bounded pieces of a photo to learn from."""
    spare = np.maximum(np.array(photo.shape[:2]) - LARGEST_CROP, 0)
    count = min(count, -(-2 * photo.shape[0] * photo.shape[1] // LARGEST_CROP**2)) if spare.any() else 1
    corners = rng.integers(spare + 1, size=(count, 2))
    return [photo[top : top + LARGEST_CROP, left : left + LARGEST_CROP].copy() for top, left in corners]


def _fill_photos(model: Model, draws: int | None, item: tuple[int, list[Photo]]) -> list[tuple[float, list[bytes]]]:
    """For each photo, its masked share and a PNG per copy."""
    number, photos = item
    values: Any = [photo.values(model.method.layout.shape[2]) for photo in photos]
    if model.codec.kind == "images":
        if wrong := {image.shape for image in values} - {model.method.layout.shape}:
            raise InputError(
                f"an image is {min(wrong)}, but they were {model.method.layout.shape} at fit (height, width, channels)"
            )
        values = np.stack(values)
    copies = completions(model, values, draws, number)
    return [(float(photo.missing.mean()), [photo.png(copy[k]) for copy in copies]) for k, photo in enumerate(photos)]


class ArrayJob:
    """A table (n, d), or images (n, h, w) or (n, h, w, c), with NaN for gaps."""

    def __init__(self, options: FillOptions) -> None:
        self.draws = options.draws
        self.arrays = [_read_array(path) for path in (options.input, options.train) if path]
        if len({array.shape[1:] for array in self.arrays}) > 1:
            raise InputError(f"{options.train} is shaped {self.arrays[1].shape}, and the input {self.arrays[0].shape}")
        self.exclude = [int(name) if name.isdecimal() else name for name in options.exclude]

    def fit(self, method: str, run: Run) -> Model:
        rng, count = (
            generator(run.seed, "sample"),
            min(60_000, max(1, SAMPLE_VALUES // self.arrays[0][0].size // len(self.arrays))),
        )
        sample = np.concatenate([array[np.sort(rng.permutation(len(array))[:count])] for array in self.arrays])
        return Model.fit(method, sample, run, declared=Declared(exclude=self.exclude))

    def write(self, model: Model, paths: list[Path], spread: Mapper) -> list[str]:
        array = self.arrays[0]
        parts = slices(len(array), CHUNK_VALUES // array[0].size)
        results = spread(partial(_fill_array, model, self.draws), enumerate(np.array(array[part]) for part in parts))
        header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
        for path in paths:
            with path.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
        gaps = left = 0
        for part, copies in zip(parts, progress(results, "chunks filled", True, len(parts)), strict=True):
            gaps, left = gaps + np.isnan(array[part]).sum(), left + np.isnan(copies[0]).sum()
            for path, copy in zip(paths, copies, strict=True):
                with path.open("ab") as file:
                    file.write(copy.astype(array.dtype).tobytes())
        note = f" {left:,} are left, in blank or excluded columns." if left else ""
        return [f"Filled {gaps - left:,} values; {gaps / array.size:.1%} of the array was missing.{note}"]


def _fill_array(model: Model, draws: int | None, item: tuple[int, np.ndarray]) -> list[np.ndarray]:
    return completions(model, item[1], draws, item[0])


def _read_array(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a .npy array of numbers") from error
    if array.ndim not in (2, 3, 4) or array.dtype.kind not in "fiu" or not array.size:
        raise InputError(
            f"{path} holds {array.dtype} {array.shape}; allowed: numbers shaped (n, d), (n, h, w) or (n, h, w, c)"
        )
    return array
