"""The contract of a method: matrices with NaN for gaps in, matrices out."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from gapless.base.run import Run
from gapless.base.settings import Settings
from gapless.base.tiling import Tiling
from gapless.codecs.layout import Layout

S = TypeVar("S", bound=Settings)


class Method(ABC, Generic[S]):
    """All that `fit` learns goes into `state`, as plain arrays, which is what gets saved."""

    schema: type[S]
    takes: ClassVar[tuple[str, ...]] = ("tables", "images")
    can_draw: ClassVar[bool] = False
    can_save: ClassVar[bool] = True
    most_rows: ClassVar[int | None] = 100_000  # of a longer table, it learns from so many random ones
    tiling: ClassVar[Tiling] = Tiling()

    def __init__(self, layout: Layout, settings: S, run: Run) -> None:
        self.layout = layout
        self.settings = settings
        self.run = run
        self.state: dict[str, np.ndarray] = {}  # "donors" is for rows of the data, "curve" for (epoch, loss)

    @classmethod
    def for_layout(cls, layout: Layout) -> "type[Method[Any]]":
        """The class that does this method's work on such data."""
        return cls

    @classmethod
    def refusal(cls, layout: Layout, drawing: bool = False) -> str | None:
        """Why such data are beyond the method, if they are; it follows the method's name."""
        return None if layout.kind in cls.takes else f"works on {cls.takes[0]}, not on {layout.kind}"

    @abstractmethod
    def fit(self, x: np.ndarray) -> None:
        """Learn from x, which has at least one row and must not be changed."""

    @abstractmethod
    def fill(self, x: np.ndarray) -> np.ndarray:
        """A matrix shaped like x, of which only the cells at x's gaps are used."""

    def draw(self, x: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
        """Like `fill`, but random. Equal numbers share one draw of the model's parameters."""
        raise NotImplementedError
