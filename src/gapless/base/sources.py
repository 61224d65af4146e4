"""Where a data set is, and how to read and split it: an entry of params.yaml, or a command's options."""

from pathlib import Path

from pydantic import Field, PositiveInt

from gapless.base.reading import Reading
from gapless.base.settings import Settings

MOST_MISSING = 0.95


class Images(Settings):
    path: Path
    limit: int | None = Field(None, ge=12)  # images in all
    size: int | None = Field(None, ge=16, le=128)  # a folder's images are cropped and scaled to this square


class Table(Reading):
    path: Path
    target: str | None = None
    exclude: list[str] = []
    limit: int | None = Field(None, ge=12)  # rows


class Splits(Settings):
    folds: int = Field(5, ge=2)
    enough_rows: PositiveInt = 1_500
