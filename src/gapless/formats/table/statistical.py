"""Stata, SPSS and SAS files. Labelled codes are read as their labels, and declared missing codes as gaps."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat

from gapless.base.errors import InputError
from gapless.formats.table import packages, table
from gapless.formats.table.arrays import TEXT, floats, hide, nulls, whole_array
from gapless.formats.table.kinds import StoredTable
from gapless.formats.table.notations.base import Marks, as_text
from gapless.formats.table.packages import CLOCKS, LARGEST_LONG, Clock
from gapless.formats.table.part import Fills
from gapless.formats.table.sampling import Cells
from gapless.formats.table.suffixes import FORMATS, table_format, table_suffix
from gapless.formats.table.table import Request

NewValues = dict[int, tuple[np.ndarray, np.ndarray]]  # by column: positions in the file, and what to store there
_TYPES = {"int8": pa.int32(), "int16": pa.int32(), "int32": pa.int32(), "float": pa.float32(), "string": TEXT}


class PackageFile(StoredTable):
    options = ("encoding",)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.package = table_format(self.path)
        self.data, self.about = self._load()
        self.names = self.about.column_names
        self.descriptions = {name: label for name, label in self.about.column_names_to_labels.items() if label}
        self.codes = {name: _distinct(labels) for name, labels in self.about.variable_value_labels.items()}
        self.columns = [self._column(place, name) for place, name in enumerate(self.names)]

    def _load(self) -> tuple[pd.DataFrame, Any]:
        suffix = table_suffix(self.path)
        readers = {".dta": pyreadstat.read_dta, ".sas7bdat": pyreadstat.read_sas7bdat, ".xpt": pyreadstat.read_xport}
        options: dict[str, Any] = {"encoding": self.reading.encoding, "disable_datetime_conversion": True}
        options |= {} if suffix == ".xpt" else {"user_missing": True}
        read: Any = readers.get(suffix, pyreadstat.read_sav)
        try:  # as a frame, pyreadstat 1.3 gives 0 for a gap among whole numbers that comes after an .a
            columns, about = read(self.path, output_format="dict", **options)
        except (pyreadstat.PyreadstatError, pyreadstat.ReadstatError, UnicodeError) as error:
            hint = "; name its encoding (--encoding)" * bool(re.search("encod|codec|convert", str(error)))
            raise InputError(f"{self.path} is not a readable {suffix} file: {error}{hint}") from error
        return pd.DataFrame({name: pd.Series(columns.pop(name)) for name in about.column_names}), about

    def _column(self, place: int, name: str) -> pa.Array:
        stored, kind = self.data[name], _TYPES.get(self.about.readstat_variable_types[name], pa.float64())
        values = stored.mask(stored == "") if kind == TEXT else pd.to_numeric(stored, errors="coerce")
        declared = self._declared(name, values) | (values.isna() & stored.notna() & (kind != TEXT)).to_numpy()
        self._keep(place, stored[declared], kind != TEXT)
        values = hide(whole_array(values).cast(kind), declared)
        if clock := self._clock(name):
            return (
                clock.times(values)
                if np.nan_to_num(np.abs(floats(values)) * clock.unit).max(initial=0) < 2**58
                else values
            )
        return self._labelled(name, values) if name in self.codes else values

    def _declared(self, name: str, values: pd.Series) -> np.ndarray:
        """SPSS declares ranges of ordinary values."""
        found = np.zeros(len(values), bool)
        for each in self.about.missing_ranges.get(name, ()):
            found |= values.between(each["lo"], each["hi"]).to_numpy()
        return found

    def _keep(self, place: int, missing: pd.Series, numeric: bool) -> None:
        """A missing code that is named, by itself or by its label, stays if `keep` names it."""
        marks, labels = self.marks(self.names[place]), self.codes.get(self.names[place], {})
        kept = {}
        for code in missing.unique().tolist():
            text = f"{code:.15g}" if not isinstance(code, str) else "." * numeric + code
            if marks.kept & {text, labels.get(code)}:
                kept[code] = labels.get(code, text)
            self._note_matches(self.names[place], pa.array([text, labels.get(code, text)], TEXT))
        if kept:
            texts = missing.map(kept).dropna()
            self.locked[place] = texts.set_axis(texts.index + 1)
            self.notes.append(f"Column {self.names[place]!r}: {len(texts):,} missing codes stay as they are.")

    def _note_matches(self, name: str, texts: pa.Array) -> None:
        entries = {entry: Marks(frozenset([entry.removeprefix(f"{name}=")])) for entry in self.reading.na}
        self.matched |= {entry for entry, marks in entries.items() if marks.declared(texts).any()}

    def _clock(self, name: str) -> Clock | None:
        shown = self.about.original_variable_types.get(name) or ""
        clocks = CLOCKS[self.package] if self.about.readstat_variable_types[name] != "string" else []
        return next((each for each in clocks if re.fullmatch(each.formats, shown)), None)

    def _labelled(self, name: str, values: pa.Array) -> pa.Array:
        """Labels in the order of their codes, unless some values have none, as on a scale with named ends."""
        marks, texts = self.marks(name), as_text(values)
        if marks.gaps:
            self._note_matches(name, texts)
            values = hide(values, marks.declared(texts))
        codes = pd.Series(sorted(code for code in self.codes[name] if isinstance(code, str) == (values.type == TEXT)))
        codes = codes[~self._declared(name, codes)] if len(codes) else codes
        places = pd.Index(codes).get_indexer(values.to_pandas())
        if not len(codes) or (places[~nulls(values)] < 0).any():
            return values
        return pa.DictionaryArray.from_arrays(
            pa.array(places, pa.int32(), mask=places < 0),
            pa.array([self.codes[name][code] for code in codes], pa.string()),
            ordered=self.about.variable_measure.get(name) == "ordinal",
        )

    def _chunks(self) -> Iterator[slice]:
        size = max(100, table.CHUNK_CELLS // len(self.names))
        return (slice(first, first + size) for first in range(0, len(self.data), size))

    def cells(self, chunk: slice) -> Cells:
        return Cells([column[chunk] for column in self.columns], np.arange(*chunk.indices(len(self.data))) + 1)

    def _writes(self, suffix: str) -> bool:
        same = FORMATS.get(suffix) == self.package
        lost = {"multiple response sets": self.about.mr_sets, "notes": self.package == "stata" and self.about.notes}
        self.notes += [
            f"The copy does not hold the {what} of {self.path}." for what, there in lost.items() if same and there
        ]
        return same

    def beside_table(self) -> list[str]:
        return [
            "display formats",
            *["declared missing codes"] * bool(self.about.missing_ranges or self.about.missing_user_values),
        ]

    def own_piece(self, cells: Cells, fills: Fills) -> NewValues:
        return {place: (cells.rows[where] - 1, self._stored(place, new)) for place, (where, new) in fills.items()}

    def _stored(self, place: int, new: pa.Array) -> np.ndarray:
        name, kind = self.names[place], self.columns[place].type
        if pa.types.is_dictionary(kind):
            codes = {label: code for code, label in self.codes[name].items()}
            if unknown := set(new.to_pylist()) - set(codes):
                raise InputError(f"column {name!r} of {self.path} has no code for the fill {min(unknown)!r}; label one")
            return np.array([codes[label] for label in new.to_pylist()], object)
        clock = self._clock(name) if pa.types.is_temporal(kind) else None
        return clock.counts(new) if clock else new.to_numpy(zero_copy_only=False)

    @contextmanager
    def _own_writer(self, path: Path) -> Iterator[Callable[[NewValues], Any]]:
        pieces: list[NewValues] = []
        yield pieces.append
        data = {name: self._completed(place, pieces) for place, name in enumerate(self.names)}
        about, shown = self.about, self.about.original_variable_types
        kept = {
            "file_label": about.file_label or "",
            "column_labels": self.descriptions,
            "variable_value_labels": about.variable_value_labels,
            "variable_format": {name: each for name, each in shown.items() if each and self._fits(data[name], each)},
        }
        if self.package == "stata":
            kept["missing_user_values"] = {name: self._letters(name) for name in self.names if self._letters(name)}
        else:
            kept |= {"note": about.notes, "variable_measure": about.variable_measure}
            kept |= {"missing_ranges": _ranges(about), "variable_display_width": about.variable_display_width}
        packages.save(pd.DataFrame(data), path, table_suffix(Path(self.output)), **kept)

    def _completed(self, place: int, pieces: list[NewValues]) -> Any:
        values = self.data.iloc[:, place].to_numpy(object, copy=True, na_value=np.nan)
        for where, new in (piece[place] for piece in pieces if place in piece):
            values[where] = new.tolist()
        kind = _TYPES.get(self.about.readstat_variable_types[self.names[place]])
        if kind == TEXT:
            texts = pd.Series(values, dtype=object).fillna("")
            if width := re.fullmatch(r"A(\d+)", self.about.original_variable_types[self.names[place]] or ""):
                texts[0] += " " * (int(width[1]) - len(texts[0].encode()))  # SPSS pads anyway; this keeps the width
            return texts
        numbers = pd.Series(pd.to_numeric(values, errors="coerce"), dtype=float)
        numbers = numbers.round().clip(upper=LARGEST_LONG).astype("Int32") if kind == pa.int32() else numbers
        letters = np.array([isinstance(each, str) for each in values] if self._letters(self.names[place]) else False)
        return numbers.astype(object).mask(letters, values) if letters.any() else numbers

    def _letters(self, name: str) -> list[str]:
        """Stata's missing values .a to .z that a variable holds or labels."""
        if self.package != "stata" or self.about.readstat_variable_types[name] == "string":
            return []
        labelled = [code for code in self.codes.get(name, ()) if isinstance(code, str)]
        return sorted({*self.about.missing_user_values.get(name, ()), *labelled})

    @staticmethod
    def _fits(values: pd.Series, shown: str) -> bool:
        """A saved imputer's label may be longer than an SPSS string was."""
        return not re.fullmatch(r"A\d+", shown) or int(shown[1:]) >= max(len(each.encode()) for each in values)


def _distinct(labels: dict[Any, str]) -> dict[Any, str]:
    """Codes that share a label, or have an empty one, are told apart."""
    counts = Counter(labels.values())
    return {
        code: label if label and counts[label] == 1 else f"{label} ({code})".strip() for code, label in labels.items()
    }


def _ranges(about: Any) -> dict[str, list[Any]]:
    return {
        name: [each["lo"] if each["lo"] == each["hi"] else each for each in ranges]
        for name, ranges in about.missing_ranges.items()
    }
