"""How to read a table file: the one form for the command, params.yaml and saved imputers."""

from typing import Literal, Self

from pydantic import ConfigDict, field_validator, model_validator

from gapless.base.settings import Settings


class Reading(Settings):
    """An entry of `na` or `keep` is a cell's text, or `COLUMN=TEXT` for one column. Numbers match by value."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    #: Marks for gaps.
    na: list[str] = []
    #: Marks that are no gaps: a label, a real number, or text among numbers that stays as typed.
    keep: list[str] = []
    #: Columns that hold labels, whatever they look like.
    text: list[str] = []
    #: The decimal mark, where the file does not show it.
    decimal: Literal[".", ","] | None = None
    #: Whether the day or the month comes first, where the dates do not show it.
    dates: Literal["dmy", "mdy"] | None = None
    #: The text's encoding. By default UTF-8, or what the file itself declares.
    encoding: str | None = None
    #: The sheet of a workbook that holds the table.
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding: {name}") from None
        return name

    @model_validator(mode="after")
    def _one_meaning_each(self) -> Self:
        if both := set(self.na) & set(self.keep):
            raise ValueError(f"{min(both)!r} is given as a gap (--na) and as no gap (--keep)")
        return self

    def gaps_in(self, column: str) -> set[str]:
        return (set(self.na) - _scoped(self.keep, column)) | _scoped(self.na, column)

    def kept_in(self, column: str) -> set[str]:
        return (set(self.keep) - _scoped(self.na, column)) | _scoped(self.keep, column)


def _scoped(entries: list[str], column: str) -> set[str]:
    return {entry[len(column) + 1 :] for entry in entries if entry.startswith(f"{column}=")}
