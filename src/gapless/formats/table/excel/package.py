"""The XML parts inside an .xlsx file."""

import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lxml import etree
from openpyxl.utils.cell import column_index_from_string

from gapless.base.errors import InputError

MOST_BYTES = 2**29  # unpacked; a sheet's XML takes about ten times its size in memory
MOST_CELLS = 30_000_000  # between a sheet's first and last value, blank or not
Element = Any


class Package:
    def __init__(self, path: Path) -> None:
        self.path = path
        with zipfile.ZipFile(path) as archive:
            self.members = archive.infolist()
        if sum(member.file_size for member in self.members) > MOST_BYTES:
            raise InputError(f"{path} unpacks to more than {MOST_BYTES >> 20} MB, which is the limit; save it as CSV")
        self.book = self._related("")["officeDocument"]
        book, related = self.tree(self.book), self._related(self.book)
        self.sheets = {
            sheet.get("name"): related[next(value for key, value in sheet.items() if key.endswith("}id"))]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
        }
        self.styles = related.get("styles")
        self.defined = {each.get("name").lower(): each.text or "" for each in book.iter("{*}definedName")}
        self.from_1904 = any(each.get("date1904") in ("1", "true") for each in book.iter("{*}workbookPr"))

    def _related(self, part: str) -> dict[str, str]:
        """The parts that this one points to, by ID and by kind."""
        folder, name = posixpath.split(part)
        return {
            key: posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
            for link in self.tree(posixpath.join(folder, "_rels", f"{name}.rels")).iter("{*}Relationship")
            for key in (link.get("Id"), link.get("Type").rpartition("/")[2])
        }

    def data(self, part: str) -> bytes:
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(part)

    def tree(self, part: str) -> Element:
        return etree.fromstring(self.data(part), etree.XMLParser(resolve_entities=False))

    def require_compact(self, sheet: str) -> None:
        """A sheet is read as one rectangle, so a lone value in a far corner would fill the memory."""
        found = re.findall(rb'c r="([A-Z]+)(\d+)"[^>]*[^/]>', self.data(self.sheets[sheet]))
        width = max((column_index_from_string(each.decode()) for each in {each for each, _ in found}), default=0)
        if found and width * int(found[-1][1]) > MOST_CELLS:
            raise InputError(
                f"sheet {sheet!r} of {self.path} spans {int(found[-1][1]):,} rows and {width:,} columns; "
                f"the limit is {MOST_CELLS:,} cells"
            )

    def save(self, path: Path, changed: Mapping[str, Element]) -> None:
        with zipfile.ZipFile(self.path) as source, zipfile.ZipFile(path, "w") as copy:
            for member in source.infolist():
                if (tree := changed.get(member.filename)) is None:
                    data = source.read(member)
                else:
                    data = etree.tostring(tree, xml_declaration=True, encoding="UTF-8", standalone=True)
                copy.writestr(zipfile.ZipInfo(member.filename, member.date_time), data, zipfile.ZIP_DEFLATED, 3)


def rows(sheet: Element) -> Iterator[tuple[int, Element]]:
    """Numbered from 1. A row or cell that states no place follows the one before."""
    number = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        number = int(row.get("r", number + 1))
        yield number, row


def cells(row: Element) -> Iterator[tuple[int, Element]]:
    number = 0
    for cell in row.iterchildren("{*}c"):
        place = cell.get("r")
        number = column_index_from_string(place.rstrip("0123456789")) if place else number + 1
        yield number, cell


def child(parent: Element, name: str, **attributes: str) -> Element:
    """A new last child, in its parent's namespace."""
    return etree.SubElement(parent, parent.tag[: parent.tag.find("}") + 1] + name, attributes)
