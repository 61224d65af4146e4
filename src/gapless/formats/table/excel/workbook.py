"""A sheet's table, read as a text file's would be, and filled in place."""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import python_calamine as calamine
from lxml import etree

from gapless.base.errors import Doubt, InputError
from gapless.formats.table import margins, table
from gapless.formats.table.arrays import hide, nulls
from gapless.formats.table.excel import sheets
from gapless.formats.table.excel.formulas import Area, dependents, places, read_formulas
from gapless.formats.table.excel.package import Package
from gapless.formats.table.excel.patch import NewCells, write_filled
from gapless.formats.table.excel.sheets import Sheet
from gapless.formats.table.kinds import TextTable
from gapless.formats.table.notations.base import Labels, Status
from gapless.formats.table.part import Fills
from gapless.formats.table.sampling import Cells
from gapless.formats.table.suffixes import table_suffix
from gapless.formats.table.table import Request

DAMAGE = (calamine.CalamineError, zipfile.BadZipFile, etree.XMLSyntaxError, KeyError, StopIteration)


class Workbook(TextTable):
    options = ("decimal", "dates", "sheet")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        try:
            self.package = None if table_suffix(self.path) == ".xls" else Package(self.path)
            with calamine.CalamineWorkbook.from_path(self.path) as book:
                self.others, self.sheet = len(book.sheet_names) - 1, self._choose(book)
            self.formulas = read_formulas(self.package) if self.package else []
        except DAMAGE as error:
            raise InputError(f"{self.path} is not a readable workbook, or it has a password: {error}") from error
        self.names = self.sheet.names
        margins.require_names(self.names, f"{self.path}: row {self.sheet.top}")
        self.places = {column: place for place, column in enumerate(self.sheet.columns)}
        self.numbers = self.sheet.top + 1 + np.arange(len(self.sheet.values[0]))
        self._spread_merged()
        self.texts = [sheets.texts(values, self.reading.decimal or ".") for values in self.sheet.values]
        self._lock()

    def _choose(self, book: Any) -> Sheet:
        grids = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [each.name for each in grids if each.visible == calamine.SheetVisibleEnum.Visible]
        if (wanted := self.reading.sheet) and not (names := [each.name for each in grids if each.name == wanted]):
            raise InputError(f"{self.path} has no sheet {wanted!r}; its sheets are {_listed(book.sheet_names)}")
        for name in names if self.package else ():
            self.package.require_compact(name)  # type: ignore[union-attr]
        found = [sheet for name in names if (sheet := Sheet.of(book.get_sheet_by_name(name, load_merged_cells=True)))]
        if not found:
            raise InputError(f"{self.path} is empty" if not wanted else f"sheet {wanted!r} of {self.path} is empty")
        tables = sorted([each for each in found if each.is_table] or found, key=lambda each: -each.size)
        holed = [each for each in tables if each.has_gaps] if len(tables) > 1 else tables
        if [each.name for each in holed] != [tables[0].name]:
            listed = _listed([each.name for each in found if any(each is other for other in tables)])
            self.doubts.append(Doubt(f"{self.path} has tables on the sheets {listed}; name one (--sheet)"))
        elif len(found) > 1:
            self.notes.append(f"The table is on sheet {tables[0].name!r}; --sheet names another.")
        return (holed or tables)[0]

    def _inside(self, area: Area) -> Iterator[tuple[int, int]]:
        """The area's cells in the table, as a column's position and a row's number."""
        area = area._replace(
            top=max(area.top, self.sheet.top + 1), bottom=min(area.bottom, self.sheet.top + len(self.numbers))
        )
        return ((self.places[column], row) for column, row in places(area) if column in self.places)

    def _spread_merged(self) -> None:
        """A value that is merged down a column holds for each of those rows."""
        for left, top, _, bottom in self.sheet.merged:
            for place, row in self._inside(Area("", left, top, left, bottom)) if top > self.sheet.top else ():
                values = self.sheet.values[place]
                values[row - self.sheet.top - 1] = values[top - self.sheet.top - 1]

    def _lock(self) -> None:
        """Formulas and merged cells are never filled, and a formula that reads a gap has no value yet."""
        own = [each for each in self.formulas if each.place.sheet == self.sheet.name.lower()]
        merged = [Area("", *each) for each in self.sheet.merged]
        locked = self._by_column([*(each.place for each in own), *merged])
        self.locked = {place: pd.Series("", sorted(rows)) for place, rows in locked.items()}
        filled = self.numbers[~self._blank(self.cells(slice(None)))]
        totals = {each.place.top for each in own if each.sums_up} & set(filled.tolist())
        self.left |= dict.fromkeys(totals if 2 * len(totals) < len(filled) else (), "a row of totals")
        across = [each for each in merged if each.left <= min(self.places) < max(self.places) <= each.right]
        self.left |= {each.top: "a heading or a note" for each in across if each.top in filled}
        records = np.isin(self.numbers, filled) & ~np.isin(self.numbers, list(self.left))
        gaps = {column: self._gaps(place, records) for column, place in self.places.items() if own}
        unknown = [each.place for each in dependents(self.formulas, self.sheet.name, gaps)]
        if unknown:
            self.notes.append(
                f"Formulas that read gaps have no result until a spreadsheet opens them: {len(unknown):,}."
            )
        for place, rows in self._by_column([each for each in unknown if each.sheet == self.sheet.name.lower()]).items():
            self.texts[place] = hide(self.texts[place], np.isin(self.numbers, list(rows)) & records)

    def _by_column(self, areas: list[Area]) -> dict[int, set[int]]:
        found = defaultdict(set)
        for area in areas:
            for place, row in self._inside(area):
                found[place].add(row)
        return found

    def _gaps(self, place: int, records: np.ndarray) -> list[int]:
        texts = self.texts[place]
        gaps = nulls(texts) | np.isin(self.marks(self.names[place]).status(texts), (Status.MARKER, Status.DECLARED))
        locked = self.locked[place].index if place in self.locked else []
        return list(self.numbers[gaps & records & ~np.isin(self.numbers, locked)].tolist())

    def _chunks(self) -> Iterator[slice]:
        size = max(100, table.CHUNK_CELLS // len(self.names))
        return (slice(first, first + size) for first in range(0, len(self.numbers), size))

    def cells(self, chunk: slice) -> Cells:
        return Cells([texts[chunk] for texts in self.texts], self.numbers[chunk])

    def _decimal(self, place: int, found: str | None) -> str | None:
        return (self.reading.decimal or ".") if float in map(type, self.sheet.values[place]) else found

    def _writes(self, suffix: str) -> bool:
        if not self.package or suffix != table_suffix(self.path):
            if (table_suffix(self.path), suffix) == (".xlsm", ".xlsx"):
                raise InputError(f"an .xlsx file would lose the macros of {self.path}; end the output in .xlsm")
            return False
        if any(member.filename.startswith("_xmlsignatures/") for member in self.package.members):
            raise InputError(f"{self.path} has a digital signature, which a filled copy would lose; remove it first")
        return True

    def _grows(self) -> bool:
        raise InputError(f"rows cannot be added to {self.path} without moving its other cells; write another format")

    def beside_table(self) -> list[str]:
        found = {"the other sheets": self.others, "the title": self.sheet.titled, "formulas": self.formulas}
        return ["formatting", *(what for what, there in found.items() if there), *super().beside_table()]

    def own_piece(self, cells: Cells, fills: Fills) -> NewCells:
        return {
            self.sheet.columns[place]: dict(zip(cells.rows[where].tolist(), self._values(place, texts), strict=True))
            for place, (where, texts) in fills.items()
        }

    def _values(self, place: int, texts: Any) -> list[Any]:
        """Fills as the kind of cell that their column's values are: text, or numbers, times and truth values."""
        notation = self.notations[place]
        observed = dict(zip(self.texts[place].to_pylist(), self.sheet.values[place], strict=True))
        observed.pop(None, None)
        if isinstance(notation, Labels) and observed:
            return [observed.get(text, text) for text in texts.to_pylist()]
        typed = [value for text, value in observed.items() if any(map(str.isdigit, text))]
        if 2 * sum(isinstance(value, str) for value in typed) > len(typed):
            return list(texts.to_pylist())
        values = notation.read(texts)[0].to_pylist() if typed else list(map(_guess, texts.to_pylist()))
        return [text if value is None else value for value, text in zip(values, texts.to_pylist(), strict=True)]

    @contextmanager
    def _own_writer(self, path: Path) -> Iterator[Callable[[NewCells], Any]]:
        pieces: list[NewCells] = []
        yield pieces.append
        new: dict[int, dict[int, Any]] = defaultdict(dict)
        for piece in pieces:
            for column, values in piece.items():
                new[column].update(values)
        assert self.package
        write_filled(self.package, path, self.sheet.name, new, self.formulas, self.sheet.top)


def _guess(text: str) -> float | None:
    """For a column with no value to go by, which a saved imputer fills."""
    number = pd.to_numeric(text, errors="coerce")
    return float(number) if np.isfinite(number) and not text.startswith("00") else None


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
