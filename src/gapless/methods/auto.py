"""The default: `unet` for images, and for tables a blend of what does best on held-out cells."""

from typing import Any

from gapless import methods
from gapless.codecs.layout import Layout
from gapless.methods.base import Method
from gapless.methods.tables.blend.table import Blend


class Auto(Blend):
    @classmethod
    def for_layout(cls, layout: Layout) -> type[Method[Any]]:
        return methods.find("unet") if layout.image else Blend


METHOD = Auto
