"""What `gapless fill` needs from each kind of input."""

import itertools
from dataclasses import replace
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
    """One chunk's point fill, or its draws. The job shows the progress, and the method does not."""
    model.method.run = replace(model.method.run, progress=False)
    return (
        list(itertools.islice(model.draws(data, str(chunk) if chunk else ""), draws)) if draws else [model.fill(data)]
    )
