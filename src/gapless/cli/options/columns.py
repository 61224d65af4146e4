"""The options that say what a table's columns are."""

from dataclasses import dataclass
from typing import Any

from gapless.cli.options import repeated


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """A table's columns."""

    exclude: list[str] = repeated("COLUMN", "pass it through, and use it as no input")
    only: list[str] = repeated("COLUMN", "fill it; the columns not named keep their gaps, and stay inputs")
    column: list[str] = repeated(
        "NAME.KEY=VALUE",
        "declare a column's role (number, date, label, ordered, key, text), order, low, high, the marks to leave, "
        "or the rows where it applies: zip.role=label, age.low=0, stage.order=I,II,III, pay.leave=-1, "
        "births.where=sex=F",
    )

    def declared(self) -> dict[str, Any]:
        """Those that were given, under their names in params.yaml."""
        from gapless.base.declared import parse_columns

        entries = {"exclude": self.exclude, "only": self.only, "columns": parse_columns(self.column)}
        return {name: value for name, value in entries.items() if value}
