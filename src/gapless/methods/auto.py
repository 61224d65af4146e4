"""The default: a corrected smooth fill for photos, `unet` for small images of one size,
and for tables a blend of what does best on held-out cells."""

from typing import Any

from gapless import methods
from gapless.base.settings import Settings
from gapless.base.tiling import FEWEST_WHOLE, Tiling
from gapless.codecs.layout import Layout
from gapless.methods.base import Method


class Auto(Method[Settings]):
    schema = Settings
    can_draw = taming = True
    tiling = Tiling(side=None, fewest=FEWEST_WHOLE)

    @classmethod
    def for_layout(cls, layout: Layout) -> type[Method[Any]]:
        if layout.photos:
            from gapless.methods.photos.corrected import PhotoFill

            return PhotoFill
        if layout.image:
            return methods.find("unet")
        from gapless.methods.tables.auto import TableAuto  # here, so that images do not depend on it

        return TableAuto


METHOD = Auto
