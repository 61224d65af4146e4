"""Where a data set is, and how to read and split it: an entry of params.yaml, or a command's options."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator

from gapless.base.declared import Declared
from gapless.base.reading import Reading
from gapless.base.schema_file import Schema
from gapless.base.settings import Settings

MOST_MISSING = 0.95


class Images(Settings):
    #: A folder of images, whose sub-folders are the classes, or `data/sample` for a set of torchvision's.
    path: Path
    #: The most images to use.
    limit: int | None = Field(None, ge=12)
    #: A folder's images are cropped and scaled to a square of this side.
    size: int | None = Field(None, ge=16, le=128)


class Table(Reading, Declared):
    """With the options of `gapless fill` that say how to read the file, and what its columns are."""

    #: The table's file.
    path: Path
    #: A column to predict after the fill. It is never an imputer's input.
    target: str | None = None
    #: The most rows to use.
    limit: int | None = Field(None, ge=12)
    #: How this table's cells are hidden, in place of the mechanism for all tables.
    mechanism: str | None = None
    #: A schema file. Its keys hold, except for those that the entry gives itself.
    schema_file: Path | None = Field(None, alias="schema")

    @model_validator(mode="before")
    @classmethod
    def _with_schema(cls, entry: Any) -> Any:
        if not isinstance(entry, Mapping) or not isinstance(path := entry.get("schema"), str | Path):
            return entry
        merged = Schema.load(path).under(entry)
        return merged | {"time": []} if merged.get("time") == ["index"] else merged  # a split needs a column

    @model_validator(mode="after")
    def _no_more_than_named(self) -> Self:
        if self.add_rows or self.find_context:
            raise ValueError("add_rows and find_context are for filling; here, name the time and the groups")
        if self.censored:
            raise ValueError("censored is for filling; a bound has no true value against which to score a method")
        if self.share:
            raise ValueError("share is for a saved imputer, and none is saved here")
        return self

    @property
    def reading(self) -> Reading:
        return Reading.check(self.model_dump(include=set(Reading.model_fields)))

    @property
    def declared(self) -> Declared:
        return Declared.check(self.model_dump(include=set(Declared.model_fields)))


class Splits(Settings):
    #: A table is dealt into this many parts, which are tested one by one.
    folds: int = Field(5, ge=2)
    #: No further part is tested once this many rows have been.
    enough_rows: PositiveInt = 1500
