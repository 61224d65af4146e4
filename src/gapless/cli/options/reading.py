"""The options that settle how a table file is read."""

from dataclasses import dataclass
from typing import Literal

from gapless.cli.options import option, repeated


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """Reading a table."""

    na: list[str] = repeated("TEXT", "this text or number marks a gap; COLUMN=TEXT for one column")
    keep: list[str] = repeated("TEXT", "this is no gap: a label, a real number, or a mark to leave as typed")
    text: list[str] = repeated("COLUMN", "it holds labels, though they look like numbers")
    decimal: str | None = option(choices=[".", ","], metavar="MARK", help="the decimal mark, where it is ambiguous")
    dates: Literal["dmy", "mdy"] | None = option(choices=["dmy", "mdy"], help="day or month first, where ambiguous")
    encoding: str | None = option(help="default: utf-8")
    sheet: str | None = option(metavar="NAME", help="the workbook's sheet that holds the table")
