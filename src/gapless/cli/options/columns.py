"""The options that say what a table's columns are."""

from dataclasses import dataclass

from gapless.cli.options import repeated


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """A table's columns."""

    exclude: list[str] = repeated("COLUMN", "pass it through, and use it as no input")
