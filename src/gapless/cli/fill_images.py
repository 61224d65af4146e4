"""`gapless fill` on image files."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.run import Run
from gapless.base.threads import slices
from gapless.base.tiling import FEWEST_WHOLE, LARGEST_SIDE, SIDE
from gapless.cli.fill_arrays import CHUNK_VALUES, SAMPLE_VALUES
from gapless.cli.job import Destinations, completions
from gapless.cli.options.fill import FillOptions
from gapless.engine import Data, Model
from gapless.engine.cluster import Mapper
from gapless.engine.images import ImageModel
from gapless.io.images.photos import Photo, list_files, list_images, measure, pair_masks
from gapless.methods import Choice

LARGEST_CROP = 384
MOST_PHOTOS = 128
MOST_LISTED = 20  # files named in the summary


class PhotosJob:
    def __init__(self, options: FillOptions) -> None:
        source, self.draws = options.input, options.draws
        self.single = source.is_file()
        names = [Path(source.name)] if self.single else list_images(source)
        self.others = [] if self.single else sorted(set(list_files(source)) - set(names))
        folder = source.parent if self.single else source
        self.files = list(zip((folder / name for name in names), pair_masks(names, options.masks), strict=True))
        self.targets = [name.with_suffix(".png") for name in names]
        if (clash := Counter(self.targets).most_common(1)[0])[1] > 1:
            raise InputError(f"two images in {source} would both be written as {clash[0]}; rename one")
        self.extra = [(options.train / name, None) for name in list_images(options.train)] if options.train else []
        self.sizes = [measure(path) for path, _ in self.files]
        if not options.masks and not any(size.transparent for size in self.sizes):
            raise InputError(f"nothing in {source} is marked as missing; give --masks, or make the gaps transparent")

    def fit(self, method: Choice, run: Run) -> ImageModel:
        files, rng = self.files + self.extra, run.rng("sample")
        sizes = self.sizes + [measure(path) for path, _ in self.extra]
        channels, shapes = max(size.channels for size in sizes), {size.shape for size in sizes}
        sides = min(shapes)
        whole = len(shapes) == 1 and max(sides) <= LARGEST_SIDE and (len(files) >= FEWEST_WHOLE or max(sides) <= SIDE)
        count = SAMPLE_VALUES // (sides[0] * sides[1] * channels) if whole else MOST_PHOTOS
        images = (Photo.read(*files[k]).values(channels) for k in np.sort(rng.permutation(len(files))[:count]))
        if whole:
            sample: Data = np.stack(list(images))
        else:
            sample = [crop for image in images for crop in crops_of(image, -(-count // len(files)), rng)]
        return ImageModel.fit(method.method, sample, run, method.settings, bool(self.draws))

    def write(self, model: Model[Any], to: Destinations, spread: Mapper) -> list[str]:
        if not isinstance(model, ImageModel):
            raise InputError("this imputer was fitted on a table, and the input holds images")
        largest = max(size.shape[0] * size.shape[1] * size.channels for size in self.sizes)
        parts = slices(len(self.files), CHUNK_VALUES // largest // (self.draws or 1))
        chunks = ((number, [Photo.read(*pair) for pair in self.files[part]]) for number, part in enumerate(parts))
        results = spread(partial(_fill_photos, model.prepared(bool(self.draws)), self.draws), chunks)
        shares = []
        for part, photos in zip(parts, progress(results, "chunks filled", True, len(parts)), strict=True):
            for target, (share, copies) in zip(self.targets[part], photos, strict=True):
                shares.append(share)
                to.write_images(None if self.single else target, copies)
        return image_summary(self.targets, shares, self.others)


def image_summary(names: list[Path], shares: list[float], others: list[Path]) -> list[str]:
    lines = [f"{name}  {share:.1%} masked" for name, share in zip(names, shares, strict=True)]
    lines = lines if len(lines) <= MOST_LISTED else []
    lines.append(f"Filled {np.count_nonzero(shares):,} of {len(shares):,} images; {np.mean(shares):.1%} was masked.")
    if np.mean(shares) > 0.5:
        lines.append("That is most of them. If the masks are inverted: white marks what to fill.")
    if others:
        more = f" and {len(others) - MOST_LISTED:,} more" * (len(others) > MOST_LISTED)
        lines.append(f"Left out, as no image that gapless reads: {', '.join(map(str, others[:MOST_LISTED]))}{more}.")
    return lines


def crops_of(photo: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Bounded pieces of a photo to learn from. Every other one holds a hole, however small the holes are."""
    spare = np.maximum(np.array(photo.shape[:2]) - LARGEST_CROP, 0)
    count = min(count, -(-2 * photo.shape[0] * photo.shape[1] // LARGEST_CROP**2)) if spare.any() else 1
    corners = rng.integers(spare + 1, size=(count, 2))
    if spare.any() and len(gaps := np.flatnonzero(np.isnan(photo).any(2))):
        centres = np.transpose(np.unravel_index(rng.choice(gaps, len(corners[::2])), photo.shape[:2]))
        corners[::2] = (centres - LARGEST_CROP // 2).clip(0, spare)
    return [photo[top : top + LARGEST_CROP, left : left + LARGEST_CROP].copy() for top, left in corners]


def _fill_photos(
    model: ImageModel, draws: int | None, item: tuple[int, list[Photo]]
) -> list[tuple[float, list[bytes]]]:
    """For each photo, its masked share and a PNG per copy."""
    number, photos = item
    values = model.batched([photo.values(model.channels) for photo in photos])
    copies = completions(model, values, draws, number)
    return [(float(photo.missing.mean()), [photo.png(copy[k]) for copy in copies]) for k, photo in enumerate(photos)]
