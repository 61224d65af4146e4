"""The default method. It hands each kind of data to the class that suits it: an ensemble and a sampler for a table,
`unet` for small images of one size, and a corrected biharmonic fill for photos and rasters."""

from typing import Any

from gapless.base.tiling import FEWEST_WHOLE, Tiling
from gapless.methods.auto_settings import AutoSettings
from gapless.methods.base import Method
from gapless.schema.layout import Layout


class Auto(Method[AutoSettings]):
    schema = AutoSettings
    can_draw = preprocess = True
    tiling = Tiling(side=None, fewest=FEWEST_WHOLE)

    @classmethod
    def for_layout(cls, layout: Layout) -> type[Method[Any]]:
        if layout.raster:
            from gapless.methods.images.photos.rasters import RasterFill

            return RasterFill
        if layout.photos:
            from gapless.methods.images.photos.corrected import PhotoFill

            return PhotoFill
        if layout.image:
            from gapless.methods.images import unet

            return unet.METHOD
        from gapless.methods.table_auto import TableAuto  # here, so that images do not depend on it

        return TableAuto


METHOD = Auto
