"""The default: `unet` for images, and for tables a blend of what does best on held-out cells."""

from typing import Any

from gapless import methods
from gapless.base.settings import Settings
from gapless.codecs.layout import Layout
from gapless.methods.base import Method


class Auto(Method[Settings]):
    schema = Settings
    can_draw = taming = True

    @classmethod
    def for_layout(cls, layout: Layout) -> type[Method[Any]]:
        if layout.image:
            return methods.find("unet")
        from gapless.methods.tables.auto import TableAuto  # here, so that images do not depend on it

        return TableAuto


METHOD = Auto
