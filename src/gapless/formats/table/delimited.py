"""CSV and TSV files, kept as text so that a filled copy differs from its source in the gaps alone."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapless.base.errors import InputError

DELIMITERS = ",;\t|"
HEAD_RECORDS = 200  # looked at to find the delimiter and the header
LONGEST_RECORD = 2**24  # characters
TEXT = pa.large_string()


@dataclass(frozen=True)
class Block:
    """Consecutive records. Those that are rows of the table are cut into fields, quotes and all."""

    records: pa.Array  # without their line ends
    ends: pa.Array
    is_row: np.ndarray
    fields: list[pa.Array]
    lines: np.ndarray  # where each row starts in the file


@dataclass(frozen=True)
class Dialect:
    path: Path
    encoding: str
    delimiter: str
    head: list[str]  # the title, if any, and the header, as typed
    names: list[str]

    @classmethod
    def of(cls, path: Path, encoding: str) -> Self:
        try:
            codecs.lookup(encoding)
        except LookupError as error:
            raise InputError(str(error)) from error
        lines = list(itertools.islice(_lines(path, encoding), 5 * HEAD_RECORDS))
        if any("\0" in line for line in lines):
            raise InputError(f"{path} is not {encoding} text; save it as UTF-8 CSV, or name its encoding (--encoding)")
        if not any(line.strip() for line in lines):
            raise InputError(f"{path} is empty")
        preferred = "\t" if path.suffix.lower() == ".tsv" else ","
        fits = {mark: _find_header(lines, mark) for mark in DELIMITERS}
        delimiter = max(fits, key=lambda mark: (fits[mark][0], mark == preferred))
        _, end, names = fits[delimiter]
        if _all_numbers(names) and names != [str(place) for place in range(len(names))] and not _are_years(names):
            raise InputError(f"{path}: line {end} holds numbers where the column names should be; add a header row")
        return cls(path, encoding, delimiter, lines[:end], names)

    def texts(self, size: int) -> Iterator[tuple[int, list[str]]]:
        """The records under the header, about `size` characters at a time, with the first one's line number."""
        lines = itertools.islice(_lines(self.path, self.encoding), len(self.head), None)
        number = len(self.head) + 1
        closed = re.compile(rf"(?:{_field(self.delimiter)}(?:{re.escape(self.delimiter)}|\r?\n?\Z))*+")
        while first := list(itertools.islice(lines, 100)):
            batch = first + list(itertools.islice(lines, size * len(first) // sum(map(len, first))))
            records: list[str] = []
            rest, count = iter(batch), len(batch)
            for record in rest:
                while '"' in record and not closed.fullmatch(record):  # a quoted field runs on
                    more = next(rest, None)
                    if more is None:
                        more, count = next(lines, None), count + 1
                    if more is None or len(record) > LONGEST_RECORD or record.count("\n") > 1_000:
                        raise InputError(
                            f"{self.path}: a quote opens near line {number + len(records)} and is never closed"
                        )
                    record += more
                records.append(record)
            yield number, records
            number += count

    def split(self, number: int, texts: list[str]) -> Block:
        whole = pa.array(texts, TEXT)
        records = pc.utf8_rtrim(whole, "\r\n")
        ends = pc.utf8_slice_codeunits(whole, -2)
        ends = pc.replace_substring_regex(ends, r"[^\r\n]", "")
        breaks = pc.count_substring(records, "\n").to_numpy()
        lines = number + np.arange(len(texts)) + breaks.cumsum() - breaks
        blank = pc.utf8_length(pc.utf8_trim(records, f' \t\x1a"{self.delimiter}')).to_numpy() == 0
        is_row = ~blank if len(self.names) > 1 else np.ones(len(texts), bool)
        rows = records.filter(is_row)
        if pc.any(pc.match_substring(rows, '"')).as_py():
            pattern = re.compile(rf"{re.escape(self.delimiter)}({_field(self.delimiter)})")
            lists = pa.array([pattern.findall(f"{self.delimiter}{row}") for row in rows.to_pylist()], pa.list_(TEXT))
        else:
            lists = pc.split_pattern(rows, self.delimiter)
        widths = pc.list_value_length(lists).to_numpy()
        if (wrong := widths != len(self.names)).any():
            raise InputError(
                f"{self.path}: line {lines[is_row][wrong][0]} has {widths[wrong][0]} fields, and the header has "
                f"{len(self.names)}; remove notes under the table, and quote cells that hold {self.delimiter!r}"
            )
        flat, starts = lists.flatten(), len(self.names) * np.arange(len(rows))
        return Block(
            records, ends, is_row, [flat.take(starts + place) for place in range(len(self.names))], lines[is_row]
        )

    def cells(self, block: Block) -> pd.DataFrame:
        """The rows' text without its quoting, indexed by line number."""
        columns = {}
        for place, field in enumerate(block.fields):
            if pc.any(pc.match_substring(field, '"')).as_py():
                inner = pc.replace_substring(pc.replace_substring_regex(field, r'(?s)^ *"(.*)" *$', r"\1"), '""', '"')
                field = pc.if_else(pc.match_substring_regex(field, '^ *"'), inner, field)
            columns[place] = pd.array(field, dtype="str")
        return pd.DataFrame(columns, block.lines).set_axis(self.names, axis=1)

    def join(self, block: Block, fills: dict[int, tuple[np.ndarray, pd.Series]]) -> str:
        """The block's text, with each column's (gaps, new cells) put in."""
        fields = list(block.fields)
        for place, (gaps, cells) in fills.items():
            always = pc.all(pc.starts_with(fields[place].filter(~gaps), '"')).as_py()
            quote = cells.str.contains(f'["\r\n{self.delimiter}]') | bool(always)
            cells = cells.mask(quote, '"' + cells.str.replace('"', '""') + '"') if quote.any() else cells
            fields[place] = pc.replace_with_mask(
                fields[place], gaps, pa.concat_arrays(pa.chunked_array(cells, TEXT).chunks)
            )
        rows = pc.binary_join_element_wise(*fields, pa.scalar(self.delimiter, TEXT))
        records = pc.replace_with_mask(block.records, block.is_row, rows)
        return "".join(pc.binary_join_element_wise(records, block.ends, pa.scalar("", TEXT)).to_pylist())


def _field(delimiter: str) -> str:
    """A quoted field, or a bare one, in which a quote is just a character."""
    rest = f"[^{re.escape(delimiter)}\\r\\n]*+"
    return rf'(?: *"(?:[^"]++|"")*+"{rest}|(?! *"){rest})'


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield from file
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text; save it as UTF-8, or name its encoding (--encoding cp1252, say)"
        ) from error


def _find_header(lines: list[str], delimiter: str) -> tuple[tuple[float, ...], int, list[str]]:
    """How well the delimiter fits, how many lines the title and header take, and the column names."""
    reader = csv.reader(
        io.StringIO("".join(lines).lstrip("\ufeff"), newline=""), delimiter=delimiter, skipinitialspace=True
    )
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    records = [(reader.line_num, [cell.strip() for cell in row]) for row in itertools.islice(reader, HEAD_RECORDS)]
    records = [(end, row) for end, row in records if any(row)] or [(1, [""])]
    width, agreeing = max(
        Counter(len(row) for _, row in records).items(), key=lambda pair: (pair[0] > 1, pair[1], pair[0])
    )
    full = [(end, row) for end, row in records if len(row) == width or sum(map(bool, row)) > max(2, width / 2)]
    # A spreadsheet pads a title to the table's width; a header names most of the columns in use.
    used = sum(any(cells) for cells in itertools.zip_longest(*(row for _, row in full)))
    end, names = next(
        ((end, row) for end, row in full if sum(map(bool, row)) > used / 2 or (used == 2 and not row[0])), full[0]
    )
    share = agreeing / len(records)
    return (
        (
            width > 1 and share > 0.3,
            not _all_numbers(names),
            sum(row_end >= end for row_end, _ in records) == agreeing,
            round(share, 1),
            width,
        ),
        end,
        names,
    )


def _all_numbers(names: list[str]) -> bool:
    return any(names) and all(re.fullmatch(r"[-+]?[\d.,]*", name) for name in names)


def _are_years(names: list[str]) -> bool:
    return all(re.fullmatch(r"(19|20)\d\d|", name) for name in names)
