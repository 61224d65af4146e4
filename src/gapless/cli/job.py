"""What `gapless fill` needs from each kind of input."""

import itertools
from pathlib import Path
from typing import Protocol

from gapless.base.run import Run
from gapless.cli.cluster import Mapper
from gapless.model import Data, Model


class Job(Protocol):
    def fit(self, method: str, run: Run) -> Model: ...

    def write(self, model: Model, paths: list[Path], spread: Mapper) -> list[str]:
        """Write a completed copy to each path, and return the summary's lines."""


def completions(model: Model, data: Data, draws: int | None, chunk: int) -> list[Data]:
    """One chunk's point fill, or its draws."""
    return (
        list(itertools.islice(model.draws(data, str(chunk) if chunk else ""), draws)) if draws else [model.fill(data)]
    )


def saved_note(path: Path, private: Path | None) -> str:
    if private is None:
        return f"Saved {path}."
    return f"Saved {path}, which can be shared, and {private}, which holds what is about single rows or people."
