"""The options of `gapless init`."""

from dataclasses import dataclass
from pathlib import Path

from gapless.cli.options import flag, option, positional
from gapless.cli.options.columns import ColumnOptions, SchemaOptions
from gapless.cli.options.context import ContextOptions
from gapless.cli.options.reading import ReadingOptions


@dataclass(frozen=True, kw_only=True)
class InitOptions(SchemaOptions, ColumnOptions, ContextOptions, ReadingOptions):
    """Write a DVC project: the papers' benchmark, or one on your data."""

    folder: Path = positional(type=Path, help="where to write the project")
    data: Path | None = option(type=Path, help="a table, or a folder of images")
    target: str | None = option(metavar="COLUMN", help="the table's column to predict")
    upgrade: bool = flag("give an existing project this release's dvc.yaml and stages; its params and data stay")
