"""What `gapless fill` needs from each kind of input."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from gapless.base.run import Run
from gapless.engine import Data, Model
from gapless.engine.cluster import Mapper
from gapless.methods import Choice


@dataclass(frozen=True)
class Destinations:
    """The temporary paths of a run's outputs, which appear together."""

    copies: list[Path]  # of the point fill, or of each draw
    others: dict[Path, Path]  # of `--cells` and `--report`, by the names that were given

    def write_images(self, name: Path | None, files: list[bytes]) -> None:
        """One file for each copy: under this name in the copy's folder, or else as the copy itself."""
        for copy, file in zip(self.copies, files, strict=True):
            path = copy / name if name else copy
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file)


class Job(Protocol):
    def fit(self, method: Choice, run: Run) -> Model[Any]: ...

    def write(self, model: Model[Any], to: Destinations, spread: Mapper) -> list[str]:
        """Write the outputs, and return the summary's lines."""


def completions(model: Model[Any], data: Data, draws: int | None, chunk: int) -> list[Data]:
    """One chunk's point fill, or its draws."""
    return model.draws(data, range(draws), str(chunk) if chunk else "") if draws else [model.fill(data)]
