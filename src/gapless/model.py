"""A codec and a method, fitted together: what `Imputer`, the command and the stages all run."""

import itertools
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gapless import methods
from gapless.base.declared import Declared
from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.base.threads import slices
from gapless.base.tiling import Tiling
from gapless.codecs.layout import Layout
from gapless.formats.saved.store import Stored, damaged, private_file, read_store, write_store
from gapless.methods.base import Assessed, Method

if TYPE_CHECKING:
    from gapless.codecs.images.photos import PhotoCodec
    from gapless.codecs.images.stack import ImageCodec
    from gapless.codecs.images.tiles import TileCodec
    from gapless.codecs.places import Places
    from gapless.codecs.table.context import Context
    from gapless.codecs.table.frames import FrameCodec
    from gapless.methods.tables.series.choice import Gather

Data = Any  # a DataFrame, a 2-D array, a stack of images, or a list of images of different sizes
Completion = Callable[[np.ndarray], np.ndarray]  # from a matrix with gaps to one without; it may work in place
Shift = Mapping[Any, float]  # by column: what is added to its draws
FILL_CELLS = 2**23  # one-hot cells given to a method at a time
LOOKUPS = "lookups."  # begins the names of a table codec's arrays, among the method's


@dataclass(frozen=True)
class Model:
    name: str
    codec: "FrameCodec | ImageCodec | PhotoCodec | TileCodec"
    method: Method[Any]
    options: dict[str, Any] = field(default_factory=dict)  # the caller's own, such as how to read a file; saved too
    absent: Path | None = None  # the private file, if it was loaded without
    context: "Context | None" = None  # the time and groups that the method reads

    @classmethod
    def fit(
        cls,
        name: Any,
        data: Data,
        run: Run,
        settings: Mapping[str, Any] | None = None,
        declared: Declared | None = None,
        drawing: bool = False,
        gather: "Gather | None" = None,
    ) -> Self:
        """With `drawing`, data that the method cannot draw for are refused before any training.
        `gather` gives all rows of a table of which `data` is a sample, should it have a time or groups."""
        name, settings = methods.resolve(name, settings)
        if not len(data):
            raise InputError("there are no rows to learn from")
        kind = methods.find(name)
        codec = fit_codec(data, declared, kind.tiling, kind.taming)
        if drawing:
            require_draws(name, codec.layout)
        model = cls(name, codec, _method(name, codec, settings, run))
        if codec.kind == "table" and (codec.declared.has_context or model.method.sequential):
            from gapless.methods.tables.series.choice import fit_in_context

            if fitted := fit_in_context(name, model.method, codec, data, drawing, gather):
                return replace(model, context=fitted[0], method=fitted[1])
        if codec.kind == "table" and len(data) > (most := model.method.most_rows or len(data)):
            data = data.take(np.sort(run.rng("rows").permutation(len(data))[:most]), axis=0)
        if codec.layout.levels:
            model.method.fit(codec.encode(data))
        return model

    def prepared(self, drawing: bool = False) -> Self:
        """Trained in full, and silent: ready to be sent elsewhere and applied chunk by chunk."""
        if drawing:
            self._require_draws()
        if self.method.layout.levels:
            self.method.prepare(drawing)
        return self.with_run(progress=False)

    def with_run(self, **changes: Any) -> Self:
        return replace(self, method=self.method.with_run(replace(self.method.run, **changes)))

    def fill(self, data: Data) -> Data:
        return self._apply(data, self.filler(data))

    def filler(self, data: Data) -> Completion:
        if method := self._in_context:
            return lambda x: method.fill_at(x, self._places(data))
        return lambda x: self.complete(x, self.method.fill)

    @property
    def _in_context(self) -> Any:
        return self.method if self.context else None

    def _places(self, data: Data) -> "Places":
        assert self.context and self.codec.kind == "table"
        return self.context.places(self.codec.named(data))

    def assess(self, data: Data, x: np.ndarray) -> Assessed:
        """x is the matrix of the data."""
        if method := self._in_context:
            return method.assess_at(x, self._places(data))
        whole = Assessed(x.copy(), np.zeros(x.shape, np.float32))
        for batch in self._batches(x):
            part = self.method.assess(x[batch])
            whole.filled[batch], whole.doubt[batch] = part.filled, part.doubt
        return whole

    @property
    def holds_out(self) -> bool:
        """Whether the method has measured its own errors. An imputer saved in format 1 has not."""
        return not self.absent and self.method.has_held_out()

    @property
    def can_draw(self) -> bool:
        return self.method.can_draw and not refusal(self.name, self.method.layout, drawing=True)

    def draws(self, data: Data, stream: str = "", shift: Shift | None = None) -> Iterator[Data]:
        """Endless completed copies. Chunks of one data set pass different `stream` names."""
        self._require_draws()
        return (self._apply(data, self.drawer(data, number, stream, shift)) for number in itertools.count())

    def _require_draws(self) -> None:
        require_draws(self.name, self.method.layout)
        self.require_whole("to draw")

    def drawer(self, data: Data, number: int, stream: str = "", shift: Shift | None = None) -> Completion:
        """The noise follows from the rows and their index, so that calls on other rows do not share it."""
        if shift and self.codec.kind != "table":
            raise InputError("only a table has columns to shift")
        first = repr(data.index[:1].tolist()) if hasattr(data, "columns") else ""

        def draw(x: np.ndarray) -> np.ndarray:
            rng = self.method.run.rng("draw", str(number), stream, first, str(zlib.crc32(x.tobytes())))
            drawn, x = np.isnan(x), self.drawn(data, x, number, rng)
            if shift and self.codec.kind == "table":
                from gapless.codecs.table.shifting import shifted

                return shifted(self.codec, x, drawn, shift, rng)
            return x

        return draw

    def drawn(self, data: Data, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        if method := self._in_context:
            return method.draw_at(x, self._places(data), number, rng)
        return self.complete(x, lambda holed: self.method.draw(holed, number, rng))

    def _batches(self, x: np.ndarray) -> list[np.ndarray]:
        """The numbers of the rows that have gaps, as many at a time as a method is given."""
        holed = np.flatnonzero(np.isnan(x).any(tuple(range(1, x.ndim))))  # a photo is one row
        return [holed[part] for part in slices(len(holed), FILL_CELLS // max(1, len(self.method.layout.owner)))]

    def complete(self, x: np.ndarray, fill: Completion) -> np.ndarray:
        """x itself, with its gaps filled."""
        for batch in self._batches(x):
            rows = x[batch]
            x[batch] = np.where(np.isnan(rows), fill(rows), rows)
        return x

    def _apply(self, data: Data, complete: Completion) -> Data:
        if not len(data):
            return data.copy()
        if (getattr(data, "ndim", 3) == 2) != (self.codec.kind == "table"):
            raise InputError(f"this imputer was fitted on {self.method.layout.kind}, and these data are not")
        return self.codec.apply(data, complete)

    def require_whole(self, purpose: str) -> None:
        if self.absent:
            raise InputError(
                f"{self.name} needs {self.absent} {purpose}: that file holds what it keeps of the rows "
                "that it was fitted on, and is missing or unreadable"
            )

    @property
    def shortfall(self) -> str:
        """What the missing private file costs, if anything."""
        cost = self.absent and self.method.state and self.method.shortfall()
        return f"{self.absent} is missing or unreadable, so {self.name} {cost}" if cost else ""

    def save(self, path: Path, overwrite: bool = False, in_one: bool = False) -> Path | None:
        """Gives the private file, if one was written. `in_one` writes a single file that holds all."""
        require_saving(self.name)
        self.require_whole("to be saved again")
        learnt = bool(self.method.layout.levels)
        codec, private = self.codec, np.empty(0, bool)
        if codec.kind == "table":
            from gapless.codecs.table.sharing import shared_codec

            codec, private = shared_codec(codec)
        whole = self._stored(self.codec, self.method.whole_state() if learnt else {})
        shared = whole if in_one else self._stored(codec, self.method.shared_state(private) if learnt else {})
        return write_store(path, whole, shared, overwrite)

    def _stored(self, codec: Any, state: Mapping[str, np.ndarray]) -> Stored:
        header = {
            "method": self.name,
            "settings": self.method.settings.model_dump(),
            "seed": self.method.run.seed,
            "effort": self.method.run.effort,
            "codec": codec.model_dump(mode="json", fallback=lambda v: v.item() if hasattr(v, "item") else str(v)),
            "options": self.options,
            "context": self.context and self.context.model_dump(mode="json"),
        }
        return Stored(
            header, {**state, **{LOOKUPS + name: each for name, each in getattr(codec, "lookups", {}).items()}}
        )

    @classmethod
    def load(cls, path: Path, device: str = "auto", progress: bool = False) -> Self:
        try:
            stored, whole = read_store(path)
            header, arrays = stored.header, stored.arrays
            lookups = {
                name.removeprefix(LOOKUPS): arrays.pop(name) for name in list(arrays) if name.startswith(LOOKUPS)
            }
            codec = _codec_class(header["codec"]["kind"]).model_validate(header["codec"] | {"lookups": lookups})
            run = Run(int(header["seed"]), device, float(header["effort"]), progress)
            method = _method(header["method"], codec, header["settings"], run)
            if context := header.get("context"):
                from gapless.methods.tables.series.choice import restored

                context, method = restored(method, codec, context)
            method.state, absent = arrays, None if whole else private_file(path)
            model = cls(header["method"], codec, method, header.get("options", {}), absent, context)
            if codec.layout.levels and not arrays:
                model.require_whole("to fill")
            if "options" not in header:  # format 1 has no digest, so a trial shows whether its arrays fit together
                model.complete(np.full((1, len(codec.layout.levels)), np.nan, np.float32), method.fill)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
            raise damaged(path) from error
        return model


def fit_codec(
    data: Data, declared: Declared | None = None, tiling: Tiling = Method.tiling, taming: bool = False
) -> "FrameCodec | ImageCodec | PhotoCodec | TileCodec":
    if getattr(data, "ndim", None) == 2:
        return _codec_class("table").fit(data, declared, taming)
    if declared and (given := declared.model_dump(exclude_defaults=True)):
        raise InputError(f"{min(given)} is for a table's columns, and these data are images")
    if not tiling.needed(data):
        return _codec_class("images").fit(data)
    return _codec_class("tiles").fit(data, tiling.side) if tiling.side else _codec_class("photos").fit(data)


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
        raise InputError(f"{name} cannot be saved as plain arrays, and a saved imputer runs no code; use pickle for it")


def _codec_class(kind: str) -> Any:
    if kind == "table":
        from gapless.codecs.table.frames import FrameCodec  # pandas, which images do without

        return FrameCodec
    from gapless.codecs.images.photos import PhotoCodec
    from gapless.codecs.images.stack import ImageCodec
    from gapless.codecs.images.tiles import TileCodec

    return {"images": ImageCodec, "photos": PhotoCodec, "tiles": TileCodec}[kind]


def _method(name: str, codec: Any, settings: Mapping[str, Any] | None, run: Run) -> Method[Any]:
    layout = codec.layout
    if reason := refusal(name, layout):
        raise InputError(reason)
    kind = methods.find(name).for_layout(layout)
    return kind(layout, kind.schema.check(settings, name), run)
