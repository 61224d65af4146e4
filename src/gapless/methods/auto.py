"""The default: `unet` for images, and for tables a blend of what does best on held-out cells."""

from typing import Any

from gapless import methods
from gapless.data.layout import Layout
from gapless.methods.blend.table import Blend
from gapless.methods.shared.base import Method


class Auto(Blend):
    @classmethod
    def for_layout(cls, layout: Layout) -> type[Method[Any]]:
        return methods.find("unet") if layout.image else Blend


METHOD = Auto
