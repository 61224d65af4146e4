"""`auto` on photos beside classical fills. `python -m benchmarks.photos [PART ...]` updates docs/measured/images.md."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from skimage import data
from skimage.restoration import inpaint_biharmonic

from benchmarks.measure import GAPLESS, Row, publish, usage
from gapless import Imputer
from gapless.base.run import generator

PAGE, PICTURE = Path("docs/measured/images.md"), Path("docs/results/photos.png")
# scikit-image's. The method was tuned on three others: astronaut, chelsea and coffee.
PHOTOS = (
    "camera",
    "coins",
    "rocket",
    "stereo_motorcycle",
    "immunohistochemistry",
    "hubble_deep_field",
    "brick",
    "grass",
)
SIDE, BLOCK, ZOOM = 512, 40, 3
Shape = tuple[int, ...]
Damage = Callable[[Shape, np.random.Generator], np.ndarray]


def photo(name: str) -> np.ndarray:
    pixels = getattr(data, name)()
    pixels = np.atleast_3d(pixels[0] if isinstance(pixels, tuple) else pixels)
    top, left = np.maximum(np.array(pixels.shape[:2]) - SIDE, 0) // 2
    return pixels[top : top + SIDE, left : left + SIDE]


def strokes(count: int, width: int, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    mask = Image.new("L", (shape[1], shape[0]))
    for ends in rng.random((count, 4)) * (2 * shape[::-1]):
        ImageDraw.Draw(mask).line(ends.tolist(), 1, width)
    return np.asarray(mask) > 0


def block(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    mask, (top, left) = np.zeros(shape, bool), rng.integers(BLOCK, np.array(shape) - 2 * BLOCK)
    mask[top : top + BLOCK, left : left + BLOCK] = True
    return mask


DAMAGE: dict[str, tuple[str, Damage]] = {
    "scratches": ("12 scratches, 2 pixels wide", partial(strokes, 12, 2)),
    "strokes": ("5 strokes, 8 pixels wide", partial(strokes, 5, 8)),
    "scattered": ("30% scattered", lambda shape, rng: rng.random(shape) < 0.3),
    "block": (f"A block of {BLOCK} by {BLOCK}", block),
}


def fsr(holed: np.ndarray, mask: np.ndarray) -> np.ndarray:
    filled = np.zeros_like(holed.squeeze())
    cv2.xphoto.inpaint(holed.squeeze(), (~mask).astype(np.uint8), filled, cv2.xphoto.INPAINT_FSR_FAST)
    return filled


FILLS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "Telea": lambda holed, mask: cv2.inpaint(holed, mask.astype(np.uint8), 3, cv2.INPAINT_TELEA),
    "FSR": fsr,
    "Biharmonic": lambda holed, mask: 255 * inpaint_biharmonic(holed, mask, channel_axis=2),
    "`auto`": lambda holed, mask: Imputer().fit_transform([np.where(mask[:, :, None], np.nan, holed)])[0],
}


def run(name: str, damage: str) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], list[float]]:
    """The photo, its mask, and each method's fill and CPU seconds."""
    truth = photo(name)
    mask = DAMAGE[damage][1](truth.shape[:2], generator(0, name, damage))
    fills, seconds = [], []
    for fill in FILLS.values():
        start = time.process_time()
        filled = fill(truth * ~mask[:, :, None], mask)
        seconds.append(time.process_time() - start)
        fills.append(np.where(mask[:, :, None], np.atleast_3d(filled).clip(0, 255).round().astype(np.uint8), truth))
    return truth, mask, fills, seconds


def accuracy(damage: str) -> Iterator[Row]:
    psnr, seconds = [], []
    for name in PHOTOS:
        truth, mask, fills, times = run(name, damage)
        psnr.append([-10 * np.log10(np.square(fill[mask] / 255 - truth[mask] / 255).mean()) for fill in fills])
        seconds.append(times)
        print(name, np.round(psnr[-1], 2), flush=True)
    gains = np.diff(psnr)[:, -1]
    cells = (f"{mean:.1f} ({cpu:.1f} s)" for mean, cpu in zip(np.mean(psnr, 0), np.mean(seconds, 0), strict=True))
    yield [DAMAGE[damage][0], *cells, f"{gains.mean():+.1f}", f"{gains.min():+.1f}"]


def picture() -> None:
    """Each photo's block, enlarged: the original, then the fills."""
    columns = []
    for name in PHOTOS:
        truth, mask, fills, _ = run(name, "block")
        top, left = np.argwhere(mask)[0] - BLOCK // 4
        pieces = [each[top : top + 3 * BLOCK // 2, left : left + 3 * BLOCK // 2] for each in (truth, *fills)]
        columns.append(np.vstack([np.pad(piece, ((0, 1), (0, 1), (0, 0)), constant_values=255) for piece in pieces]))
    sheet = np.hstack([column.repeat(3 // column.shape[2], 2) for column in columns])
    Image.fromarray(sheet.repeat(ZOOM, 0).repeat(ZOOM, 1)).save(PICTURE, optimize=True)


def commands() -> Iterator[Row]:
    small = photo("stereo_motorcycle")
    cases = [(f"512 by 500: {title}", small, damage) for title, damage in DAMAGE.values()]
    large = np.tile(data.stereo_motorcycle()[0], (6, 6, 1))[:3000, :4000]
    cases += [(f"4,000 by 3,000: 6 scratches, {k} pixels wide", large, partial(strokes, 6, k)) for k in (4, 12)]
    for title, pixels, damage in cases:
        with tempfile.TemporaryDirectory() as folder:
            Image.fromarray(pixels).save(f"{folder}/in.jpg", quality=95)
            Image.fromarray(damage(pixels.shape[:2], generator(0))).save(f"{folder}/mask.png")
            yield [
                title,
                str(usage(*GAPLESS, "fill", "in.jpg", "--masks", "mask.png", "-o", "out.png", cwd=Path(folder))),
            ]


if __name__ == "__main__":
    for part in sys.argv[1:] or [*DAMAGE, "picture", "commands"]:
        if part == "picture":
            picture()
        elif part == "commands":
            publish(PAGE, "commands", ["Colour photo", "`gapless fill`"], commands())
        else:
            publish(PAGE, "accuracy", ["Damage", *FILLS, "Gain", "Least gain"], accuracy(part))
