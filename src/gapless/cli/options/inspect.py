"""The options of `gapless inspect`."""

from dataclasses import dataclass
from pathlib import Path

from gapless.cli.options import flag, option, positional
from gapless.cli.options.columns import ColumnOptions
from gapless.cli.options.context import ContextOptions
from gapless.cli.options.reading import ReadingOptions


@dataclass(frozen=True, kw_only=True)
class InspectOptions(ColumnOptions, ContextOptions, ReadingOptions):
    """Show a table's columns, gaps, rules and doubts, before filling it."""

    input: Path = positional(type=Path, help="a table")
    json: bool = flag("print JSON")
    report: Path | None = option("-o", type=Path, metavar="PAGE", help="also write a self-contained HTML page")
    overwrite: bool = flag("replace a page that exists", "--force")
