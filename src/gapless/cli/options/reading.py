"""The options that settle how a table file is read."""

from dataclasses import dataclass
from typing import Literal

from gapless.cli.options import option, repeated


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """Reading a table."""

    na: list[str] = repeated("TEXT", "this text marks a gap")
    keep: list[str] = repeated("TEXT", "this text, such as NA, is a label and no gap")
    text: list[str] = repeated("COLUMN", "it holds labels, though they look like numbers")
    decimal: str | None = option(choices=[".", ","], metavar="MARK", help="the decimal mark, where it is ambiguous")
    dates: Literal["dmy", "mdy"] | None = option(choices=["dmy", "mdy"], help="day or month first, where ambiguous")
    encoding: str = option(default="utf-8", help="default: utf-8")
