"""The options that say what a table's columns are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gapless.cli.options import option, repeated


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """A table's columns."""

    exclude: list[str] = repeated("COLUMN", "pass it through, and use it as no input")
    only: list[str] = repeated("COLUMN", "fill it; the columns not named keep their gaps, and stay inputs")
    column: list[str] = repeated(
        "NAME.KEY=VALUE",
        "declare a column's role (number, date, label, ordered, key, personal, text), order, low, high, "
        "the marks to leave, "
        "the rows where it applies, or any other key of a schema: zip.role=label, age.low=0, stage.order=I,II,III, "
        "pay.leave=-1, births.where=sex=F, died.fill=all",
    )

    def declared(self) -> dict[str, Any]:
        """Those that were given, under their names in params.yaml."""
        from gapless.base.declared import parse_columns

        entries = {"exclude": self.exclude, "only": self.only, "columns": parse_columns(self.column)}
        return {name: value for name, value in entries.items() if value}


@dataclass(frozen=True, kw_only=True)
class BlankOptions:
    """Which cells are gaps."""

    fill: str | None = option(
        choices=["supported", "all"], help="the blanks that the data show to be gaps (default), or every blank"
    )
    censored: list[str] = repeated(
        "COLUMN",
        "read its cells such as <0.25, >90 and 10-20 as bounds, and fill within them; COLUMN=LOW,HIGH takes the "
        "bounds of its blanks from two other columns, of which one may be left out",
    )


@dataclass(frozen=True, kw_only=True)
class SchemaOptions:
    """A table's schema."""

    schema: Path | None = option(
        type=Path, metavar="FILE", help="follow this file of `inspect --schema`, and guess nothing anew"
    )
