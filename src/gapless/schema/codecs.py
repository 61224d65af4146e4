"""Tell a table from images, and fit the codec of that kind. Each kind's code is imported only when it is met."""

from typing import Any

from gapless.base.declared import Declared
from gapless.base.tiling import Tiling

Data = Any  # a DataFrame, a 2-D array, a stack of images, or a list of images of different sizes


def is_table(data: Data) -> bool:
    return getattr(data, "ndim", None) == 2


def fit_codec(data: Data, declared: Declared | None = None, tiling: Tiling | None = None) -> Any:
    """Small images of one size are taken whole. Others are cut into tiles, unless the method takes any size."""
    if is_table(data):
        from gapless.schema.tables.frames import FrameCodec

        return FrameCodec.fit(data, declared)
    from gapless.schema.images.photos import PhotoCodec
    from gapless.schema.images.rasters import RasterCodec
    from gapless.schema.images.stack import ImageCodec
    from gapless.schema.images.tiles import TileCodec

    tiling = tiling or Tiling()
    if not tiling.needed(data):
        return ImageCodec.fit(data)
    if tiling.side:
        return TileCodec.fit(data, tiling.side)
    return RasterCodec.if_needed(data) or PhotoCodec.fit(data)
