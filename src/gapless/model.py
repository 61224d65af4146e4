"""A codec and a method, fitted together: what `Imputer`, the command and the stages all run."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gapless import methods
from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.base.threads import slices
from gapless.base.tiling import Tiling
from gapless.codecs.layout import Layout
from gapless.formats.store import read_store, write_store
from gapless.methods.base import Method

if TYPE_CHECKING:
    from gapless.codecs.images.stack import ImageCodec
    from gapless.codecs.images.tiles import TileCodec
    from gapless.codecs.table.frames import FrameCodec

Data = Any  # a DataFrame, a 2-D array, a stack of images, or a list of images of different sizes
FILL_CELLS = 2**23  # one-hot cells given to a method at a time


@dataclass(frozen=True)
class Model:
    name: str
    codec: "FrameCodec | ImageCodec | TileCodec"
    method: Method[Any]

    @classmethod
    def fit(
        cls,
        name: str,
        data: Data,
        run: Run,
        settings: Mapping[str, Any] | None = None,
        exclude: Sequence[Hashable] = (),
        drawing: bool = False,
    ) -> Self:
        """With `drawing`, data that the method cannot draw for are refused before any training."""
        if not len(data):
            raise InputError("there are no rows to learn from")
        codec = fit_codec(data, exclude, methods.find(name).tiling)
        if drawing:
            require_draws(name, codec.layout)
        model = cls(name, codec, _method(name, codec, settings, run))
        if codec.kind == "table" and len(data) > (most := model.method.most_rows or len(data)):
            data = data.take(np.sort(run.rng("rows").permutation(len(data))[:most]), axis=0)
        if codec.layout.levels:
            model.method.fit(codec.encode(data))
        return model

    def fill(self, data: Data) -> Data:
        return self._apply(data, self.method.fill)

    @property
    def can_draw(self) -> bool:
        return self.method.can_draw and not refusal(self.name, self.method.layout, drawing=True)

    def draws(self, data: Data, stream: str = "") -> Iterator[Data]:
        """Endless completed copies. Chunks of one data set pass different `stream` names."""
        require_draws(self.name, self.method.layout)
        return (self._draw(data, number, stream) for number in itertools.count())

    def _draw(self, data: Data, number: int, stream: str) -> Data:
        rng = self.method.run.rng("draw", str(number), stream)
        return self._apply(data, lambda x: self.method.draw(x, number, rng))

    def _apply(self, data: Data, complete: Callable[[np.ndarray], np.ndarray]) -> Data:
        def rows_with_gaps(x: np.ndarray) -> np.ndarray:
            holed = np.flatnonzero(np.isnan(x).any(1))
            for part in slices(len(holed), FILL_CELLS // max(1, len(self.method.layout.owner))):
                rows = x[holed[part]]
                x[holed[part]] = np.where(np.isnan(rows), complete(rows), rows)
            return x

        if not len(data):
            return data.copy()
        if (getattr(data, "ndim", 3) == 2) != (self.codec.kind == "table"):
            raise InputError(f"this imputer was fitted on {self.method.layout.kind}, and these data are not")
        return self.codec.apply(data, rows_with_gaps)

    @property
    def rows_held(self) -> int:
        """How many rows of the training data a saved file contains."""
        return len(self.method.state.get("donors", ()))

    def privacy_note(self, path: Path) -> str:
        return (
            f"{path} holds {self.rows_held:,} rows of the data that it was fitted on; share it only as you would those"
        )

    def save(self, path: Path, overwrite: bool = False) -> None:
        require_saving(self.name)
        header = {
            "method": self.name,
            "settings": self.method.settings.model_dump(),
            "seed": self.method.run.seed,
            "effort": self.method.run.effort,
            "codec": self.codec.model_dump(),
        }
        write_store(path, header, self.method.state, overwrite)

    @classmethod
    def load(cls, path: Path, device: str = "auto", progress: bool = False) -> Self:
        header, state = read_store(path)
        codec = _codec_class(header["codec"]["kind"]).model_validate(header["codec"])
        method = _method(
            header["method"], codec, header["settings"], Run(header["seed"], device, header["effort"], progress)
        )
        method.state = state
        return cls(header["method"], codec, method)


def fit_codec(
    data: Data, exclude: Sequence[Hashable] = (), tiling: Tiling = Method.tiling
) -> "FrameCodec | ImageCodec | TileCodec":
    if getattr(data, "ndim", None) == 2:
        return _codec_class("table").fit(data, exclude)
    if exclude:
        raise InputError("only a table has columns to exclude")
    return _codec_class("tiles").fit(data, tiling.side) if tiling.needed(data) else _codec_class("images").fit(data)


def refusal(name: str, layout: Layout, drawing: bool = False) -> str | None:
    reason = methods.find(name).for_layout(layout).refusal(layout, drawing)
    return reason and f"{name} {reason}"


def suitable(names: Sequence[str], data: Data) -> list[str]:
    """Those of the methods that take these data."""
    codec = cache(lambda tiling: fit_codec(data, tiling=tiling))
    return [name for name in names if not refusal(name, codec(methods.find(name).tiling).layout)]


def require_draws(name: str, layout: Layout | None = None) -> None:
    if layout and (reason := refusal(name, layout, drawing=True)):
        raise InputError(reason)
    if not methods.find(name).can_draw:
        able = ", ".join(other for other in methods.names() if methods.find(other).can_draw)
        raise InputError(f"{name} gives one fill and cannot draw several; these can: {able}")


def require_saving(name: str) -> None:
    if not methods.find(name).can_save:
        raise InputError(f"{name} cannot be saved as plain arrays; every other method can")


def _codec_class(kind: str) -> Any:
    if kind == "table":
        from gapless.codecs.table.frames import FrameCodec  # pandas, which images do without

        return FrameCodec
    from gapless.codecs.images.stack import ImageCodec
    from gapless.codecs.images.tiles import TileCodec

    return {"images": ImageCodec, "tiles": TileCodec}[kind]


def _method(name: str, codec: Any, settings: Mapping[str, Any] | None, run: Run) -> Method[Any]:
    layout = codec.layout
    if reason := refusal(name, layout):
        raise InputError(reason)
    kind = methods.find(name).for_layout(layout)
    return kind(layout, kind.schema.check(settings, name), run)
