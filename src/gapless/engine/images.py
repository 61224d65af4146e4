"""The model of a stack of images, or of photos of any size."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from gapless import methods
from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.engine.model import (
    Model,
    Shift,
    checksum,
    draw_in_place,
    fill_in_place,
    new_method,
    require_rows,
    restored_method,
)
from gapless.io.saved.store import Stored
from gapless.schema.codecs import Data, fit_codec, is_table
from gapless.schema.images.photos import PhotoCodec
from gapless.schema.images.rasters import RasterCodec
from gapless.schema.images.stack import ImageCodec
from gapless.schema.images.tiles import TileCodec

AnyImageCodec = ImageCodec | PhotoCodec | RasterCodec | TileCodec
CODECS: dict[str, type[AnyImageCodec]] = {
    "images": ImageCodec,
    "photos": PhotoCodec,
    "rasters": RasterCodec,
    "tiles": TileCodec,
}


@dataclass(frozen=True)
class ImageModel(Model[AnyImageCodec]):
    @classmethod
    def fit(
        cls,
        method: Any,
        images: Data,
        run: Run,
        settings: Mapping[str, Any] | None = None,
        drawing: bool = False,
        codec: AnyImageCodec | None = None,
    ) -> Self:
        name, settings = methods.resolve(method, settings)
        require_rows(images)
        codec = codec or fit_codec(images, tiling=methods.find(name).tiling)
        model = cls(name, codec, new_method(name, codec.layout, settings, run, drawing))
        model.method.fit(codec.encode(images))
        model.prepared(drawing)
        return model

    def fill(self, data: Data) -> Data:
        return self._apply(data, partial(fill_in_place, method=self.method))

    def draws(self, data: Data, numbers: Sequence[int], stream: str = "", shift: Shift | None = None) -> list[Data]:
        if shift:
            raise InputError("only a table has columns to shift")
        self.prepared(drawing=True)
        return [
            self._apply(data, partial(draw_in_place, method=self.method, number=number, stream=stream))
            for number in numbers
        ]

    def fingerprint(self, data: Data) -> int:
        return checksum(self._checked(data))

    @property
    def channels(self) -> int:
        return len(self.codec.blanks) if isinstance(self.codec, RasterCodec) else self.method.layout.shape[2]

    def batched(self, images: list[np.ndarray]) -> Data:
        """Images as `fill` takes them. A model of whole images needs a stack of the size that it was fitted on."""
        if not isinstance(self.codec, ImageCodec):
            return images
        shape = self.method.layout.shape
        if wrong := {image.shape for image in images} - {shape}:
            raise InputError(f"an image is {min(wrong)}, but they were {shape} at fit (height, width, channels)")
        return np.stack(images)

    def _apply(self, data: Data, complete: Callable[[np.ndarray], np.ndarray]) -> Data:
        return self.codec.apply(self._checked(data), complete) if len(data) else data.copy()

    def _checked(self, data: Data) -> Data:
        if is_table(data):
            raise self._other_kind()
        return data

    def stored(self) -> Stored:
        return self._stored(self.codec, self.method.whole_state(), self.options)

    def stored_for_sharing(self) -> Stored:
        return self._stored(self.codec, self.method.shared_state(np.empty(0, bool)), self.options)

    @classmethod
    def restored(cls, stored: Stored, run: Run) -> Self:
        header = stored.header
        codec = CODECS[header["codec"]["kind"]].model_validate(header["codec"])
        method = restored_method(header, codec.layout, run)
        method.state = dict(stored.arrays)
        return cls(header["method"], codec, method, header.get("options", {}))
