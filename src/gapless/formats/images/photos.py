"""Image files: read as floats in [0, 1] with NaN for gaps, and written back without loss."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import ExifTags, Image, ImageOps

from gapless.base.errors import InputError

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
MOST_PIXELS = 80_000_000


def list_images(folder: Path) -> list[Path]:
    """The image files at any depth, relative to the folder. Hidden files are left out."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    found = (
        path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file()
    )
    files = sorted(path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts))
    if not files:
        raise InputError(f"{folder} holds no images; gapless reads {', '.join(sorted(SUFFIXES))}")
    return files


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # (h, w, 1 or 3), integers as stored
    alpha: np.ndarray | None
    missing: np.ndarray  # (h, w)
    profile: bytes | None

    @classmethod
    def read(cls, path: Path, mask: Path | None = None) -> Self:
        """The gaps are the mask's light pixels or, without a mask, the fully transparent ones."""
        image = _open(path)
        profile = image.info.get("icc_profile") if image.mode != "CMYK" else None
        alpha = np.asarray(image.convert("RGBA"))[:, :, 3] if image.has_transparency_data else None
        if not image.mode.startswith("I;16"):
            image = image.convert("L" if _is_grey(image) else "RGB")
        pixels = np.atleast_3d(np.asarray(image))
        missing = _read_mask(mask) if mask else np.zeros(pixels.shape[:2], bool) if alpha is None else alpha == 0
        if missing.shape != pixels.shape[:2]:
            raise InputError(
                f"{mask} is {missing.shape[1]}x{missing.shape[0]}, but {path} is {image.width}x{image.height}"
            )
        return cls(pixels, alpha, missing, profile)

    def values(self, channels: int) -> np.ndarray:
        """A grey photo among colour ones is repeated over the channels."""
        if self.pixels.shape[2] > channels:
            raise InputError("a colour image cannot be filled by an imputer that was fitted on grey ones")
        values = self.pixels / np.float32(np.iinfo(self.pixels.dtype).max)
        values[self.missing] = np.nan
        return values.repeat(channels // values.shape[2], 2)

    def png(self, filled: np.ndarray) -> bytes:
        """A PNG in which only the gaps have changed."""
        pixels = self.pixels.astype(self.pixels.dtype.newbyteorder("="))
        fills = filled[self.missing]
        fills = fills if fills.shape[1] == pixels.shape[2] else fills.mean(1, keepdims=True)
        pixels[self.missing] = np.round(fills.clip(0, 1) * np.iinfo(pixels.dtype).max)
        if self.alpha is not None and pixels.dtype == np.uint8:
            pixels = np.dstack([pixels, np.where(self.missing, np.uint8(255), self.alpha)])
        file = io.BytesIO()
        image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
        image.save(file, "PNG", icc_profile=self.profile, compress_level=3)
        return file.getvalue()


@dataclass(frozen=True)
class Size:
    shape: tuple[int, int]
    channels: int
    transparent: bool


def measure(path: Path) -> Size:
    """From the file's header alone."""
    with _opened(path) as image:
        turned = image.format != "PNG" and image.getexif().get(ExifTags.Base.Orientation, 1) >= 5
        shape = image.size if turned else (image.height, image.width)
        return Size(shape, 1 if _is_grey(image) else 3, image.has_transparency_data)


def pair_masks(names: list[Path], masks: Path | None) -> list[Path | None]:
    """Each image's mask: the file of the same name, less its ending, or with _mask added; or the one file given."""
    if masks is None or masks.is_file():
        return [masks] * len(names)
    found: dict[Path, Path] = {}
    for mask in list_images(masks):
        if found.setdefault(mask.with_suffix(""), masks / mask) != masks / mask:
            raise InputError(f"{masks} has two masks named {mask.with_suffix('')}; remove one")
    paired = [found.get(name.with_suffix("")) or found.get(name.with_name(f"{name.stem}_mask")) for name in names]
    if None in paired:
        name = names[paired.index(None)]
        raise InputError(f"{name} has no mask; add {masks / name.with_suffix('.png')}, all black if nothing is missing")
    return paired


def read_stack(paths: list[Path], size: int | None) -> np.ndarray:
    """Images of one size, (n, h, w) if all are grey. Mixed or unsuitable sizes are cropped and scaled to 64."""
    sizes = {measure(path).shape for path in paths}
    if size is None and (len(sizes) > 1 or not all(16 <= side <= 128 for side in min(sizes))):
        size = 64
    images = []
    for path in paths:
        photo = Photo.read(path)
        values = photo.values(photo.pixels.shape[2])
        if size:
            planes = [
                ImageOps.fit(Image.fromarray(plane), (size, size), Image.Resampling.BOX)
                for plane in np.moveaxis(values, 2, 0)
            ]
            values = np.dstack([np.asarray(plane) for plane in planes])
        images.append(values)
    stack = np.stack(np.broadcast_arrays(*images))
    return stack[..., 0] if stack.shape[3] == 1 else stack


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise InputError(f"{path} has {image.width * image.height:,} pixels; the limit is {MOST_PIXELS:,}")
            deep_colour = not image.mode.startswith("I;16") and ";16" in str(image.tile)
            animated = getattr(image, "is_animated", False) and image.format != "MPO"
            if image.mode in ("I", "F") or deep_colour or animated:
                raise InputError(
                    f"{path} has several frames, or more bits than the output would keep; convert it to .npy"
                )
            yield image
    except (Image.DecompressionBombError, OSError, SyntaxError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def _open(path: Path) -> Image.Image:
    with _opened(path) as image:
        return ImageOps.exif_transpose(image)


def _is_grey(image: Image.Image) -> bool:
    return image.mode in ("1", "L", "LA") or image.mode.startswith("I;16")


def _read_mask(path: Path) -> np.ndarray:
    image = _open(path)
    if image.has_transparency_data:  # strokes on a transparent layer
        image = image.convert("RGBA")
        alpha = np.asarray(image)[:, :, 3]
        if alpha.min() < 128:
            return alpha >= 128
    levels = np.asarray(image if image.mode.startswith("I;16") else image.convert("RGB"))
    levels = np.atleast_3d(levels).max(2)
    return levels > levels.max() / 2  # so a mask of 0 and 1 works like one of 0 and 255
