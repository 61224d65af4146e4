"""`gapless fill` on TIFF files that stay TIFF files."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gapless import methods
from gapless.base.errors import InputError
from gapless.base.progress import progress
from gapless.base.run import Run
from gapless.cli.fill_images import MOST_PHOTOS, crops_of, image_summary
from gapless.cli.job import Destinations, completions
from gapless.cli.options.fill import FillOptions
from gapless.engine import Model
from gapless.engine.cluster import Mapper
from gapless.engine.images import ImageModel
from gapless.io.images.photos import list_files, list_images, pair_masks
from gapless.io.images.rasters import SUFFIXES, Raster, is_raster
from gapless.methods import Choice
from gapless.schema.images.rasters import RasterCodec


class RastersJob:
    def __init__(self, options: FillOptions, model: Model[Any] | None) -> None:
        source, self.draws, self.single = options.input, options.draws, options.input.is_file()
        self.names = [Path(source.name)] if self.single else _tiffs(source)
        self.others = [] if self.single else sorted(set(list_files(source)) - set(self.names))
        folder = source.parent if self.single else source
        self.files = list(
            zip((folder / name for name in self.names), pair_masks(self.names, options.masks), strict=True)
        )
        self.extra = [(options.train / name, None) for name in _tiffs(options.train)] if options.train else []
        self.na = [*options.na, *(model.options.get("reading", {}).get("na", ()) if model else ())]
        if not any(Raster.read(path, mask, self.na).missing.any() for path, mask in self.files):
            raise InputError(f"nothing in {source} is marked as missing; give --masks, or the value of gaps as --na")

    def fit(self, method: Choice, run: Run) -> Model[Any]:
        files, rng, sample, palette = self.files + self.extra, run.rng("sample"), [], True
        for number in sorted(rng.permutation(len(files))[:MOST_PHOTOS].tolist()):
            path, mask = files[number]
            raster = Raster.read(path, mask, self.na)
            sample += crops_of(raster.values(), -(-MOST_PHOTOS // len(files)), rng)
            palette &= raster.has_palette
            if sample[-1].shape[2] != sample[0].shape[2]:
                raise InputError(f"{path} has another number of bands than the others; fill it apart")
        codec = RasterCodec.fit(sample, palette) if palette or any(is_raster(path) for path, _ in files) else None
        if methods.find(methods.resolve(method.method, None)[0]).tiling.side:
            if codec and any(codec.classes):
                raise InputError("a map of classes is filled by auto or biharmonic, which keep to its classes")
            codec = None
        model = ImageModel.fit(method.method, sample, run, method.settings, bool(self.draws), codec)
        return replace(model, options={"reading": {"na": self.na}})

    def write(self, model: Model[Any], to: Destinations, spread: Mapper) -> list[str]:
        if not isinstance(model, ImageModel):
            raise InputError("this imputer was fitted on a table, and the input holds images")
        rasters = enumerate(Raster.read(*pair, self.na) for pair in self.files)
        results, shares = spread(partial(_fill_raster, model.prepared(bool(self.draws)), self.draws), rasters), []
        for name, (share, copies) in zip(
            self.names, progress(results, "files filled", True, len(self.names)), strict=True
        ):
            shares.append(share)
            to.write_images(None if self.single else name, copies)
        return image_summary(self.names, shares, self.others)


def _tiffs(folder: Path) -> list[Path]:
    names = list_images(folder)
    if others := [name for name in names if name.suffix.lower() not in SUFFIXES]:
        raise InputError(f"{folder} holds rasters and other images, such as {others[0]}; fill them apart")
    return names


def _fill_raster(model: ImageModel, draws: int | None, item: tuple[int, Raster]) -> tuple[float, list[bytes]]:
    """Its masked share, and a TIFF for each copy."""
    number, raster = item
    copies = completions(model, model.batched([raster.values()]), draws, number)
    return float(raster.missing.mean()), [raster.tiff(copy[0]) for copy in copies]
