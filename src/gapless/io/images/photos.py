"""Image files: read as floats in [0, 1] with NaN for gaps, and written back without loss."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from gapless.base.errors import InputError

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif"}
MOST_PIXELS = 80_000_000
MOST_DPI = 100_000_000  # a PNG counts pixels a metre in 32 bits
LEVEL_STEPS = {"1": 255, "L;2": 85, "L;4": 17}  # Pillow spreads so few greys over 0 to 255, but not their key


def list_images(folder: Path) -> list[Path]:
    files = [path for path in list_files(folder) if path.suffix.lower() in SUFFIXES]
    if not files:
        raise InputError(f"{folder} holds no images; gapless reads {', '.join(sorted(SUFFIXES))}")
    return files


def list_files(folder: Path) -> list[Path]:
    """At any depth, relative to the folder. Hidden files are left out."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts))


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # (h, w, 1 or 3), integers as stored
    alpha: np.ndarray | None
    missing: np.ndarray  # (h, w)
    kept: dict[str, Any]  # for the PNG: the colour profile, the DPI, and 16-bit grey's transparent level
    indexed: Image.Image | None = None  # the image itself, if it has a palette

    @classmethod
    def read(cls, path: Path, mask: Path | None = None) -> Self:
        """The gaps are the mask's light pixels or, without a mask, the fully transparent ones."""
        image = _open(path)
        kept = {"icc_profile": image.info.get("icc_profile") if image.mode != "CMYK" else None}
        kept["dpi"], alpha = image.info.get("dpi"), _alpha(image)
        indexed = image if image.mode == "P" else None
        if _is_deep(image):
            kept["transparency"] = image.info.get("transparency") if mask else None
        else:
            image = image.convert("L" if _is_grey(image) else "RGB")
        pixels = np.atleast_3d(np.asarray(image))
        missing = read_mask(mask) if mask else np.zeros(pixels.shape[:2], bool) if alpha is None else alpha == 0
        if missing.shape != pixels.shape[:2]:
            raise InputError(
                f"{mask} is {missing.shape[1]}x{missing.shape[0]}, but {path} is {image.width}x{image.height}"
            )
        return cls(pixels, alpha, missing, kept, indexed)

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
        levels = np.round(fills.clip(0, 1) * np.iinfo(pixels.dtype).max).astype(pixels.dtype)
        pixels[self.missing] = levels ^ (levels == self.kept.get("transparency"))  # no fill turns transparent
        image = self._with_palette(pixels)
        if self.alpha is not None and pixels.dtype == np.uint8:
            pixels = np.dstack([pixels, np.where(self.missing, np.uint8(255), self.alpha)])
        file = io.BytesIO()
        image = image or Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
        image.save(file, "PNG", compress_level=3, **self.kept)
        return file.getvalue()

    def _with_palette(self, pixels: np.ndarray) -> Image.Image | None:
        """The image with its own palette, if every fill is an opaque colour that it uses, as in a map of classes."""
        if self.indexed is None:
            return None
        indices, seen = np.array(self.indexed), ~self.missing & (True if self.alpha is None else self.alpha == 255)
        used, first = np.unique(indices[seen], return_index=True)
        index_of = dict(zip(map(bytes, pixels[seen][first]), used.tolist(), strict=True))
        colours, which = np.unique(pixels[self.missing], axis=0, return_inverse=True)
        if any(bytes(colour) not in index_of for colour in colours):
            return None
        indices[self.missing] = np.array([index_of[bytes(colour)] for colour in colours], np.uint8)[which.ravel()]
        image = self.indexed.copy()
        image.frombytes(indices.tobytes())
        return image


@dataclass(frozen=True)
class Size:
    shape: tuple[int, int]
    channels: int
    transparent: bool


def measure(path: Path) -> Size:
    """From the file's header alone, but for a PNG, whose orientation may follow its pixels."""
    with _opened(path) as image:
        turned = _is_sideways(image) and image.format != "TIFF"  # Pillow gives a TIFF's upright size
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
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with path.open("rb") as file, Image.open(file) as image:  # by name, Pillow scrambles a sideways TIFF
            if image.width * image.height > MOST_PIXELS:
                raise InputError(f"{path} has {image.width * image.height:,} pixels; the limit is {MOST_PIXELS:,}")
            if loss := _would_lose(image):
                advice = "give the output a name in .tif" if image.format == "TIFF" else "convert it to TIFF"
                raise InputError(f"{path} has {loss}, which the output would not keep; {advice}")
            yield image
    except UnidentifiedImageError as error:
        raise InputError(f"{path} cannot be read as an image: it is damaged, or of a kind that Pillow lacks") from error
    except (Image.DecompressionBombError, OSError, SyntaxError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error


def _would_lose(image: ImageFile.ImageFile) -> str | None:
    """What Pillow would drop, or misread, in silence."""
    if getattr(image, "is_animated", False) and image.format != "MPO":
        return "several frames"
    bits = 16 if image.format == "PNG" and ";16" in str(image.tile) else 8
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        tags = image.tag_v2
        bits = max(tags.get(TiffImagePlugin.BITSPERSAMPLE, (1,)))
        alpha = tags.get(TiffImagePlugin.EXTRASAMPLES) in ((1,), (2,))
        if tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) > len(set(image.getbands()) - {"A", "X"}) + alpha:
            return "a band that is neither colour nor transparency"
        if max(tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,))) > 1:
            return "signed or fractional values"
        if _is_deep(image) and not tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION):
            return "16 bits with 0 for white"
    return "more than 8 bits a band" if image.mode in ("I", "F") or (bits > 8 and not _is_deep(image)) else None


def _open(path: Path) -> Image.Image:
    """Upright, with its DPI turned along."""
    with _opened(path) as image:
        if image.format == "TIFF" and image.getexif().get(ExifTags.Base.XResolution) is None:
            image.info.pop("dpi", None)  # Pillow makes up a DPI of 1
        if "transparency" in image.info and (step := LEVEL_STEPS.get(str(image.tile[0].args))):
            image.info["transparency"] = min(255, image.info["transparency"] * step)
        if (dpi := image.info.pop("dpi", None)) and all(0 < float(each) < MOST_DPI for each in dpi):
            image.info["dpi"] = tuple(map(float, dpi[::-1] if _is_sideways(image) else dpi))
        return ImageOps.exif_transpose(image)


def _is_sideways(image: Image.Image) -> bool:
    return image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I;16")


def _is_grey(image: Image.Image) -> bool:
    return image.mode in ("1", "L", "LA") or _is_deep(image)


def _alpha(image: Image.Image) -> np.ndarray | None:
    if not image.has_transparency_data:
        return None
    if _is_deep(image):  # Pillow would cut the levels to 8 bits before it compared them
        return np.where(np.asarray(image) == image.info["transparency"], np.uint8(0), np.uint8(255))
    return np.asarray(image.convert("RGBA"))[:, :, 3]


def read_mask(path: Path) -> np.ndarray:
    image = _open(path)
    if (alpha := _alpha(image)) is not None and alpha.min() < 128:  # strokes on a transparent layer
        return alpha >= 128
    levels = np.asarray(image if _is_deep(image) else image.convert("RGB"))
    levels = np.atleast_3d(levels).max(2)
    return levels > levels.max() / 2  # so a mask of 0 and 1 works like one of 0 and 255
