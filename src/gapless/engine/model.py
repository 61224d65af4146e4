"""What a table's model and an image model have in common."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np

from gapless import methods
from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.base.threads import slices
from gapless.io.saved.store import Stored
from gapless.methods.base import Method, State
from gapless.schema.codecs import Data
from gapless.schema.layout import Layout

Shift = Mapping[Any, float]  # by column: what is added to its draws
Codec = TypeVar("Codec")
FILL_CELLS = 2**23  # one-hot cells given to a method at a time, which bounds its memory


@dataclass(frozen=True)
class Model(ABC, Generic[Codec]):
    """The codec turns the data into a matrix and back, and the method completes that matrix."""

    name: str
    codec: Codec
    method: Method[Any]
    options: dict[str, Any] = field(default_factory=dict)  # the caller's own, such as how to read a file; saved too
    absent: Path | None = None  # the private file, if it was loaded without

    @abstractmethod
    def fill(self, data: Data) -> Data:
        """A copy of the data with a point fill in each gap."""

    @abstractmethod
    def draws(self, data: Data, numbers: Sequence[int], stream: str = "", shift: Shift | None = None) -> list[Data]:
        """The imputed data sets with these numbers. Chunks of one data set pass different `stream` names."""

    @abstractmethod
    def fingerprint(self, data: Data) -> int:
        """A number that equal data share, however they lie in memory."""

    @abstractmethod
    def stored(self) -> Stored:
        """All of the model, as JSON and plain arrays."""

    @abstractmethod
    def stored_for_sharing(self) -> Stored:
        """The part of it that holds no rows and nothing about one person."""

    def prepared(self, drawing: bool = False) -> Self:
        """Trained for point fills or for draws, and silent: ready to be sent elsewhere and applied chunk by chunk."""
        if drawing:
            require_draws(self.name, self.method)
            self.require_whole("to draw")
        if self.method.layout.levels:
            self.method.prepare(drawing)
        return self.with_run(progress=False)

    def with_run(self, **changes: Any) -> Self:
        return replace(self, method=self.method.with_run(replace(self.method.run, **changes)))

    @property
    def can_draw(self) -> bool:
        return self.method.can_draw and not refusal(self.name, self.method.layout, drawing=True)

    @property
    def shortfall(self) -> str:
        """What the missing private file costs, if anything."""
        cost = self.absent and self.method.state and self.method.shortfall()
        return f"{self.absent} is missing or unreadable, so {self.name} {cost}" if cost else ""

    def require_whole(self, purpose: str) -> None:
        if self.absent:
            raise InputError(
                f"{self.name} needs {self.absent} {purpose}: that file holds what it keeps of the rows "
                "that it was fitted on, and is missing or unreadable"
            )

    def _other_kind(self) -> InputError:
        return InputError(f"this imputer was fitted on {self.method.layout.kind}, and these data are not")

    def _stored(self, codec: Any, state: State, options: Mapping[str, Any], **more: Any) -> Stored:
        header = {
            "method": self.name,
            "settings": self.method.settings.model_dump(),
            "seed": self.method.run.seed,
            "effort": self.method.run.effort,
            "loss": self.method.run.loss,
            "codec": as_json(codec),
            "options": options,
        }
        return Stored(header | more, state)


def require_rows(data: Data) -> None:
    if not len(data):
        raise InputError("there are no rows to learn from")


def as_json(codec: Any) -> dict[str, Any]:
    return codec.model_dump(mode="json", fallback=lambda value: value.item() if hasattr(value, "item") else str(value))


def checksum(arrays: Iterable[np.ndarray]) -> int:
    return zlib.crc32(b"".join(zlib.crc32(np.asarray(each, np.float32).tobytes()).to_bytes(4) for each in arrays))


def refusal(name: str, layout: Layout, drawing: bool = False) -> str | None:
    reason = methods.find(name).for_layout(layout).refusal(layout, drawing)
    return reason and f"{name} {reason}"


def require_draws(name: str, method: Method[Any] | None = None) -> None:
    if method and (reason := refusal(name, method.layout, drawing=True)):
        raise InputError(reason)
    if not (methods.find(name).can_draw and (not method or method.can_draw)):
        able = ", ".join(other for other in methods.names() if methods.find(other).can_draw)
        raise InputError(f"{name} gives one fill and cannot draw several; these can: {able}, or a class with `sample`")


def require_loss(method: Any, run: Run, table: bool) -> None:
    """One's own class is told the loss. Of our methods, only one has a choice."""
    if (
        run.loss != "squared"
        and isinstance(method, str)
        and method in methods.names()
        and (method != "auto" or not table)
    ):
        raise InputError(
            f"the {run.loss} loss is for auto on a table or a series; leave it out for {method if table else 'images'}"
        )


def require_saving(name: str) -> None:
    if not methods.find(name).can_save:
        raise InputError(f"{name} cannot be saved as plain arrays, and a saved imputer runs no code; use pickle for it")


def new_method(
    name: str, layout: Layout, settings: Mapping[str, Any] | None, run: Run, drawing: bool = False
) -> Method[Any]:
    """An untrained method. Data that it cannot take, or cannot draw for, are refused here, before any training."""
    if reason := refusal(name, layout, drawing) or refusal(name, layout):
        raise InputError(reason)
    kind = methods.find(name).for_layout(layout)
    method = kind(layout, kind.schema.check(settings, name), run)
    if drawing:
        require_draws(name, method)
    return method


def restored_method(header: Mapping[str, Any], layout: Layout, run: Run) -> Method[Any]:
    return new_method(header["method"], layout, header["settings"], run)


def incomplete_batches(x: np.ndarray, layout: Layout) -> list[np.ndarray]:
    """The numbers of the rows that have gaps, as many at a time as a method is given. A photo is one row."""
    incomplete = np.flatnonzero(np.isnan(x).any(tuple(range(1, x.ndim))))
    return [incomplete[part] for part in slices(len(incomplete), FILL_CELLS // max(1, len(layout.owner)))]


def fill_in_place(
    x: np.ndarray, method: Method[Any], fill: Callable[[np.ndarray], np.ndarray] | None = None
) -> np.ndarray:
    """x itself, with its gaps taken from the method's fill, or from `fill` in its place."""
    batches = incomplete_batches(x, method.layout)
    for batch in [np.arange(len(x))] if batches and method.takes_all_rows else batches:
        rows = x[batch]
        x[batch] = np.where(np.isnan(rows), (fill or method.fill)(rows), rows)
    return x


def draw_in_place(x: np.ndarray, method: Method[Any], number: int, stream: str, origin: str = "") -> np.ndarray:
    """x itself, with a draw in each gap. The noise follows from the rows, so calls on other rows do not share it."""
    rng = method.run.rng("draw", str(number), stream, origin, str(zlib.crc32(x.tobytes())))
    return fill_in_place(x, method, lambda rows: method.draw(rows, number, rng))
