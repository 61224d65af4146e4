"""Which formulas depend on which cells. The stored result of one that reads a gap is no observed value."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils.cell import get_column_letter, range_boundaries

from gapless.formats.table.excel.package import Element, Package, cells, rows

LAST_ROW, LAST_COLUMN = 2**20, 2**14
_ROAMING = ("INDIRECT(", "OFFSET(")  # what they read is known only when they run


class Area(NamedTuple):
    sheet: str  # in lower case
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, sheet: str, text: str) -> "Area":
        left, top, right, bottom = range_boundaries(text)
        if top is None and ":" not in text:
            raise ValueError(f"{text} is a name")
        return cls(sheet.lower(), left or 1, top or 1, right or LAST_COLUMN, bottom or LAST_ROW)


@dataclass(frozen=True)
class Formula:
    place: Area  # one cell, or all those of an array formula
    reads: list[Area] | None  # None where that cannot be told
    sums_up: bool  # a stretch of its own column above it


def read_formulas(package: Package) -> list[Formula]:
    """A picture inside a cell counts as one too, since it must not be overwritten."""
    found: list[Formula] = []
    for sheet, part in package.sheets.items():
        if re.search(rb'[<:]f[ >/]| vm="', package.data(part)):
            found += _of_sheet(sheet, package.tree(part), package.defined)
    return found


def _of_sheet(sheet: str, tree: Element, defined: Mapping[str, str]) -> Iterator[Formula]:
    shared: dict[str, tuple[str, str]] = {}
    for number, row in rows(tree):
        for column, cell in cells(row):
            formula, here = next(cell.iterchildren("{*}f"), None), Area(sheet.lower(), column, number, column, number)
            if formula is None:
                yield from [Formula(here, [], False)] * bool(cell.get("vm"))
                continue
            text, address = f"={formula.text or ''}", f"{get_column_letter(column)}{number}"
            try:
                if formula.get("t") == "shared":
                    text = Translator(*shared.setdefault(formula.get("si"), (text, address))).translate_formula(address)
                reads = list(_references(text, here, defined))
            except (ValueError, IndexError, TokenizerError, TranslatorError):
                reads = None
            above = (area for area in reads or () if area.sheet == here.sheet and area.top < area.bottom < number)
            sums_up = any(area.left == column == area.right for area in above) or text.startswith("=SUBTOTAL(")
            if formula.get("t") in ("array", "dataTable"):
                here = Area.of(sheet, formula.get("ref", address))
            yield Formula(here, None if formula.get("t") == "dataTable" else reads, sums_up)


def _references(text: str, here: Area, defined: Mapping[str, str]) -> Iterator[Area]:
    """Raises ValueError at a reference that names no plain area."""
    for token in Tokenizer(text).items:
        if token.type == Token.FUNC and token.value.upper().endswith(_ROAMING):
            raise ValueError(token.value)
        if token.subtype != Token.RANGE:
            continue
        sheet, _, area = token.value.rpartition("!")
        if "[#This Row]" in area:
            yield here._replace(left=1, right=LAST_COLUMN)
        elif area.lower() in defined:
            yield from _references(f"={defined[area.lower()]}", here, {})
        elif ":" in sheet:
            raise ValueError(sheet)
        else:
            yield Area.of(sheet.strip("'").replace("''", "'") or here.sheet, area)


def dependents(formulas: list[Formula], sheet: str, changed: Mapping[int, Iterable[int]]) -> list[Formula]:
    """The formulas that read these cells, directly or through others. `changed` gives rows by column."""
    dirty: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    dirty[sheet.lower()].update({column: found for column, each in changed.items() if (found := sorted(each))})
    found_so_far: list[Formula] = []
    waiting, before = formulas if dirty[sheet.lower()] else [], -1
    while before < len(found_so_far):
        before, clean = len(found_so_far), []
        for formula in waiting:
            if formula.reads is not None and not any(_touches(area, dirty[area.sheet]) for area in formula.reads):
                clean.append(formula)
                continue
            found_so_far.append(formula)
            for column, row in places(formula.place):
                insort(dirty[formula.place.sheet][column], row)
        waiting = clean[::-1]  # so that a chain which runs upwards is also followed in one pass
    return found_so_far


def places(area: Area) -> Iterator[tuple[int, int]]:
    return ((column, row) for column in range(area.left, area.right + 1) for row in range(area.top, area.bottom + 1))


def _touches(area: Area, dirty: Mapping[int, list[int]]) -> bool:
    columns = [area.left] if area.left == area.right else [each for each in dirty if area.left <= each <= area.right]
    found = (dirty[column] for column in columns if column in dirty)
    return any(bisect_left(each, area.top) < bisect_left(each, area.bottom + 1) for each in found)
