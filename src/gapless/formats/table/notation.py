"""How a text column spells its values: read them as numbers, dates or labels, and write fills alike."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapless.base.errors import InputError

# Among numbers or dates these can only be gaps. Among labels they may be labels, such as Namibia's NA.
MARKERS = {"?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "none", "nil", "missing", "\\n"}
MARKERS |= {"-", "--", "\u2013", "\u2014", ".", "#div/0!", "#value!", "#ref!", "#num!", "#null!"}
DOUBTFUL_LABELS = {"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"]
_DAYS += ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"]
_DAYS += [day.replace("/", mark) for mark in "/-" for day in ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y")]
_CLOCKS = [
    "",
    " %H:%M:%S",
    " %H:%M",
    "T%H:%M:%S",
    "T%H:%M",
    "T%H:%M:%SZ",
    " %H:%M:%S.%f",
    "T%H:%M:%S.%f",
    "T%H:%M:%S.%fZ",
]
_CLOCKS += [" %I:%M %p", " %I:%M:%S %p", "T%H:%M:%S%z", " %H:%M:%S%z"]
_LOOKS_DATED = r"(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})([ T].*)?"
_TOTAL = r"(?i)((grand |sub)?totals?|sum|summe|gesamt|totale|totaal):?"
_UNIT = r"[$€£¥%]"
_SPACES = " \u00a0\u202f"


@dataclass(frozen=True)
class Hints:
    """What the user declared, where a file is ambiguous."""

    gaps: Collection[str] = ()
    values: Collection[str] = ()  # look like gaps, and are labels
    decimal: str | None = None
    dates: Literal["dmy", "mdy"] | None = None
    text: Collection[str] = ()  # columns that are labels, whatever they look like
    passed: Collection[str] = ()  # columns whose text need not be understood


@dataclass(frozen=True)
class Notation:
    kind: Literal["label", "number", "date"]
    hints: Hints
    decimal: str = "."
    digits: int = 0  # after the decimal mark
    affixes: tuple[str, str] = ("", "")  # such as a currency
    pattern: str = ""  # of dates

    def is_gap(self, cells: pd.Series) -> np.ndarray:
        """For stripped cells."""
        text = pa.array(cells, pa.large_string())
        gaps = pc.is_in(text, pa.array(["", *self.hints.gaps]))
        if self.kind != "label":
            gaps = pc.or_(gaps, pc.is_in(pc.utf8_lower(text), pa.array(MARKERS)))
        return gaps.to_numpy(zero_copy_only=False)

    def read(self, cells: pd.Series) -> pd.Series:
        """Typed values, with NaN for gaps. Raises on the first cell that this notation cannot read."""
        cells = cells.str.strip()
        cells = cells.mask(self.is_gap(cells))
        if self.kind == "label":
            return cells
        values = _dates(cells, self.pattern) if self.kind == "date" else _numbers(cells, self.decimal)
        if (unread := values.isna() & cells.notna()).any():
            raise InputError(
                f"column {cells.name!r} holds {self.kind}s, but row {unread.idxmax()} has {cells[unread].iloc[0]!r}; "
                "correct it, declare it a gap (--na), or read the column as labels (--text)"
            )
        return values

    def write(self, values: pd.Series) -> pd.Series:
        if self.kind == "label":
            return values.astype(str)
        if self.kind == "date":
            return pd.to_datetime(values).dt.strftime(self.pattern.replace("%z", "+00:00"))
        codes, distinct = pd.factorize(values.astype(float))
        spelt = [
            np.format_float_positional(value, self.digits, trim="-").replace(".", self.decimal) for value in distinct
        ]
        before, after = self.affixes
        return before + pd.Series(spelt, dtype=str).take(codes).set_axis(values.index) + after


def infer(cells: pd.Series, hints: Hints, decimal: str | None) -> Notation:
    """The notation of a column of text; `decimal` is the file's mark, if known."""
    label = Notation("label", hints)
    cells = cells.str.strip()
    values = cells[~replace(label, kind="number").is_gap(cells)]
    distinct = values.drop_duplicates()
    if cells.name in hints.text or cells.name in hints.passed:
        return label
    if distinct.empty:
        return replace(label, kind="number", digits=6) if cells.isin(DOUBTFUL_LABELS).any() else label
    plain = _plain_numbers(distinct) is not None
    if not plain:
        dated = distinct.str.fullmatch(_LOOKS_DATED)
        if _mostly(dated) and (pattern := _date_pattern(distinct, distinct[dated].head(1), hints)):
            return replace(label, kind="date", pattern=pattern)
        if not _mostly(distinct.str.fullmatch(r"[^A-Za-z]*([eE][^A-Za-z]*|(?i:inf|infinity))?")):
            return label
    doubtful = decimal == "," or (not plain and distinct.str.contains(r",|\..*\.").any())
    marks = hints.decimal or (".," if doubtful else ".")
    readable = {mark: _numbers(distinct, mark).notna() for mark in marks}
    mark = max(readable, key=lambda mark: (readable[mark].sum(), mark == (decimal or ".")))
    is_code = distinct.str.fullmatch(r"0\d+|\d{16,}|\+\d{7,}").any()  # 007, long IDs and phone numbers
    if is_code or not _mostly(readable[mark]):
        return label
    if decimal is None and all(ok.all() for ok in readable.values()) and (commas := distinct.str.contains(",")).any():
        raise InputError(
            f"column {cells.name!r}, row {commas.idxmax()}: the comma in {distinct[commas].iloc[0]!r} "
            "may mark decimals or thousands; name the decimal mark (--decimal)"
        )
    before, after = re.fullmatch(rf"[-+]?((?:{_UNIT}\s?)?).*?((?:\s?{_UNIT})?)", distinct.iloc[0], re.S).groups()  # type: ignore[union-attr]
    return replace(label, kind="number", decimal=mark, digits=_digits(distinct, mark), affixes=(before, after))


def decimal_mark(cells: pd.DataFrame, delimiter: str) -> str | None:
    """The mark that the file's unambiguous numbers use, or else that its delimiter implies."""
    counts = pd.Series(cells.head(2_000).to_numpy().ravel(), dtype=str).value_counts()
    point, comma = (_numbers(counts.index.to_series().str.strip(), mark).notna().to_numpy() for mark in ".,")
    points, commas = counts[point & ~comma].sum(), counts[comma & ~point].sum()
    if points != commas:
        return "." if points > commas else ","
    return "." if delimiter == "," else None


def require_clear_labels(cells: pd.Series, hints: Hints) -> None:
    """Stop at a label that may be a gap. NA among other two-letter codes is a code."""
    labels = cells.str.strip().drop_duplicates()
    labels = labels[~labels.isin(["", *hints.gaps])]
    doubtful = labels[labels.isin(DOUBTFUL_LABELS - set(hints.values))]
    if len(doubtful) and len(labels) > 2 and labels.str.fullmatch("[A-Z]{2}").mean() > 0.6:
        doubtful = doubtful[doubtful != "NA"]
    if len(doubtful):
        marker = doubtful.iloc[0]
        raise InputError(
            f"column {cells.name!r}, row {doubtful.index[0]}: {marker!r} may be a gap or a label; "
            f"declare it a gap (--na '{marker}') or a label (--keep '{marker}')"
        )


def require_no_total(cells: pd.DataFrame, hints: Hints) -> None:
    """Stop at a spreadsheet's row of sums under the data, which would be learnt from as one huge record."""
    row = [cell.strip() for cell in cells.iloc[-1]] if len(cells) > 1 else []
    place, word = next(((place, cell) for place, cell in enumerate(row) if cell), (0, ""))
    named = re.fullmatch(_TOTAL, word) and word not in hints.values and any(map(str.isdigit, "".join(row)))
    if named and (cells.iloc[:, place].str.strip() == word).sum() == 1:
        raise InputError(
            f"row {cells.index[-1]} begins with {word!r}, so it may sum up the others; "
            f"remove it, or declare that a label (--keep '{word}')"
        )


def _mostly(matches: pd.Series) -> bool:
    """True for a column with a stray cell too, which then gets a message and is not misread as labels."""
    return bool(matches.all() or (matches.mean() >= 0.8 and matches.sum() >= 8))


def _plain_numbers(cells: pd.Series) -> pa.Array | None:
    """The values, if all are written as a program would: the usual case, and much the fastest."""
    with suppress(pa.ArrowInvalid):
        return pc.cast(pa.array(cells, pa.large_string()), pa.float64())
    return None


def _numbers(cells: pd.Series, decimal: str) -> pd.Series:
    values = _plain_numbers(cells) if decimal == "." else None
    if values is None:
        groups, mark = f"[{',' if decimal == '.' else '.'}'\u2019{_SPACES}]", re.escape(decimal)
        cells = cells.str.replace("\u2212", "-").str.replace(
            rf"^([-+]?){_UNIT}[{_SPACES}]?|[{_SPACES}]?{_UNIT}$", r"\1", regex=True
        )
        cells = cells.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace(r"^(.+)-$", r"-\1", regex=True)
        whole = rf"[1-9]\d{{0,2}}({groups}\d{{3}})+|\d+"
        valid = cells.str.fullmatch(rf"[-+]?((({whole})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?|(?i:inf|infinity))")
        plain = cells.where(valid).str.replace(groups, "", regex=True).str.replace(decimal, ".")
        values = pc.cast(pa.array(plain, pa.large_string()), pa.float64())
    return pd.Series(values.to_numpy(zero_copy_only=False), cells.index, name=cells.name)


def _digits(distinct: pd.Series, decimal: str) -> int:
    """Decimals for a fill: enough for any observed value, and for five figures of their spread."""
    values = _numbers(distinct, decimal).to_numpy()
    values = values[np.isfinite(values)]
    typed = distinct.str.replace(rf"^[^{decimal}]*[{decimal}]?(\d*).*$", r"\1", regex=True).str.len().max()
    spread = (np.ptp(values) or np.abs(values).max() or 1) if len(values) else np.inf
    return int(max(typed, 4 - np.floor(np.log10(spread)) if np.isfinite(spread) else 0))


def _dates(cells: pd.Series, pattern: str) -> pd.Series:
    times: Any = pd.to_datetime(cells, format=pattern, errors="coerce", utc=True)
    return times.dt.tz_localize(None)


def _date_pattern(distinct: pd.Series, first: pd.Series, hints: Hints) -> str | None:
    """Of the patterns that fit the first date, the one that reads most of the column."""
    clocks = _CLOCKS[1:] if ":" in first.iloc[0] else _CLOCKS[:1]
    skip = {"dmy": "%m", "mdy": "%d", None: "-"}[hints.dates]
    days = [day for day in _DAYS if not (day.startswith(skip) and "%m" in day and "." not in day)]
    fits = [day + clock for day in days for clock in clocks if _dates(first, day + clock).notna().all()]
    readings = {pattern: _dates(distinct, pattern) for pattern in fits}
    if not readings:
        return None
    best, *others = sorted(readings, key=lambda pattern: readings[pattern].isna().sum())
    for other in others:
        if readings[other].notna().all() and (differs := readings[other] != readings[best]).any():
            raise InputError(
                f"column {distinct.name!r}, row {differs.idxmax()}: {distinct[differs].iloc[0]!r} may give the day "
                "or the month first; say which (--dates dmy, or --dates mdy)"
            )
    return best
