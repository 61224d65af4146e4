"""What `gapless inspect` tells of a table: one description, shown as text, JSON or a page."""

import shlex
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from gapless.codecs.table.columns import Number, text_of
from gapless.codecs.table.frames import Encoded, FrameCodec
from gapless.report.gaps import Feature, NeverObserved, Pattern, Predictor, never_observed, predictors
from gapless.report.templating import render_template
from gapless.report.words import cell_text, counted, listed, percent
from gapless.trust.summary import WIDEST_NAME

NAMED_SLIPS = 5
# These bound the search for what predicts gaps.
MOST_ROWS, MOST_FEATURES, MOST_HOLED = 20_000, 200, 200
ROW = "the row number"


@dataclass(frozen=True)
class Slip:
    row: int
    value: str


@dataclass(frozen=True)
class InspectedColumn:
    name: str
    description: str  # its variable label, if the file has one
    role: str
    gaps: int
    share: float
    slips: int = 0
    first_slips: list[Slip] = field(default_factory=list)
    gap_codes: list[str] = field(default_factory=list)
    predictors: list[Predictor] = field(default_factory=list)


@dataclass(frozen=True)
class Inapplicable:
    column: str
    condition: str
    rows: int
    option: str | None  # that leaves those gaps, quoted for a shell


@dataclass(frozen=True)
class Inspection:
    file: str
    rows: int
    complete_share: float
    doubts: list[str]
    columns: list[InspectedColumn]
    patterns: list[Pattern]
    never_observed: list[Inapplicable]
    rules: list[str]
    context: list[str]  # time and groups
    notes: list[str]

    @property
    def headline(self) -> str:
        gaps, holed = sum(column.gaps for column in self.columns), sum(column.gaps > 0 for column in self.columns)
        size = f"{self.file} has {counted(self.rows, 'row')} and {counted(len(self.columns), 'column')}"
        if not gaps:
            return f"{size}, and no gaps."
        complete = f"{percent(self.complete_share)} of the rows are complete"
        return f"{size}, with {counted(gaps, 'gap')} in {counted(holed, 'column')}; {complete}."

    @property
    def findings(self) -> dict[str, list[str]]:
        """Sentences under their headings, for the text and the page."""
        sections = {
            "Never observed, so it may not apply there": list(map(_inapplicable, self.never_observed)),
            "What predicts the gaps": [_predicted(column) for column in self.columns if column.predictors],
            "Slips, which stay as typed and are not learnt from": [_slips(each) for each in self.columns if each.slips],
            "Rules": self.rules,
            "Time and groups": self.context,
            "Notes": self.notes,
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    def lines(self) -> list[str]:
        """For a terminal, where the doubts come last, so that they stay in sight."""
        names = [_printable(column.name) for column in self.columns]
        name_width, role_width = min(WIDEST_NAME, max(map(len, names))), max(len(each.role) for each in self.columns)
        columns = [
            f"{name:<{name_width}}  {column.role:<{role_width}}  "
            + (f"{counted(column.gaps, 'gap')} ({percent(column.share)})" if column.gaps else "no gaps")
            for name, column in zip(names, self.columns, strict=True)
        ]
        common = [f"{percent(each.share):>4} of rows lack only {listed(each.columns)}" for each in self.patterns]
        sections = {"Columns": columns, "Commonest patterns of gaps": common, **self.findings}
        lines = [_printable(self.headline)]
        for heading, own in (sections | {"To settle before filling": self.doubts}).items():
            lines += ["", heading, *(f"  {_printable(line)}" for line in own)] if own else []
        return lines

    def page(self) -> str:
        return render_template("inspect.html", inspection=self, listed=listed, percent=percent)


def inspect_columns(
    codec: FrameCodec, sample: pd.DataFrame, gaps: np.ndarray, counts: np.ndarray, rows: int, labels: dict[str, str]
) -> tuple[list[InspectedColumn], list[Inapplicable]]:
    """`gaps` marks the sample's, `counts` are each column's in the whole file, and `labels` its variable labels."""
    encoded = codec.read(sample, settle=False)
    thinned = slice(None, None, -(-len(sample) // MOST_ROWS))
    holed = [place for place in np.argsort(-counts, kind="stable")[:MOST_HOLED].tolist() if counts[place]]
    found = dict(zip(holed, predictors(gaps[thinned, holed], _features(codec, encoded, thinned)), strict=True))
    slips = {place: np.flatnonzero(cells) for place, cells in zip(codec.used, encoded.slips.T, strict=True)}
    columns, inapplicable = [], []
    for place, (name, column, cells) in enumerate(zip(codec.names, codec.columns, encoded.columns, strict=True)):
        slipped, predicted = slips.get(place, np.empty(0, int)), found.get(place, [])
        columns.append(
            InspectedColumn(
                name,
                labels.get(name, ""),
                column.role,
                int(counts[place]),
                counts[place] / rows,
                len(slipped),
                [Slip(int(cells.index[row]), _shown(cells, row)) for row in slipped[:NAMED_SLIPS]],
                list(map(text_of, codec.gap_codes.get(place, []))),
                [predictor for _, predictor in predicted],
            )
        )
        features = [feature for feature, _ in predicted if feature.name != ROW]
        if features and column.fill and not getattr(column, "where", None):
            absent = never_observed(name, cells.notna().to_numpy()[thinned], features, len(holed) * len(codec.names))
            inapplicable += [_with_option(absent, rows / len(cells[thinned]))] if absent else []
    return columns, inapplicable


def _features(codec: FrameCodec, encoded: Encoded, rows: slice) -> list[Feature]:
    """The modelled columns with the fewest gaps, and the place in the file."""
    holes = np.isnan(encoded.x).sum(0)
    features = []
    for j in sorted(np.argsort(holes, kind="stable")[:MOST_FEATURES].tolist()):
        place, column = codec.modelled[j]
        shown = partial(_shown, encoded.columns[place].iloc[rows])
        features.append(Feature(codec.names[place], encoded.values[rows, j], not isinstance(column, Number), shown))
    numbers = encoded.columns[0].index.to_series().iloc[rows]
    return [*features, Feature(ROW, numbers.to_numpy(float), False, partial(_shown, numbers))]


def _shown(cells: pd.Series, row: int) -> str:
    return cell_text(cells.iloc[row])


def _with_option(absent: NeverObserved, rows_per_sampled: float) -> Inapplicable:
    values = ",".join(value.replace(",", r"\,") for value in absent.observed_for)
    option = f"--column={shlex.quote(f'{absent.column}.where={absent.by}={values}')}" if values else None
    return Inapplicable(absent.column, absent.condition, round(absent.rows * rows_per_sampled), option)


def _printable(text: str) -> str:
    """With line breaks and a terminal's control codes spelt out."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _inapplicable(each: Inapplicable) -> str:
    remedy = f"; to leave those gaps, give {each.option}" if each.option else ""
    return f"{each.column}, where {each.condition} ({counted(each.rows, 'row')}){remedy}"


def _predicted(column: InspectedColumn) -> str:
    first, *others = column.predictors
    also = f" (also {', '.join(other.column for other in others)})" if others else ""
    return f"{column.name}: {percent(first.rate)} gaps where {first.condition}, else {percent(first.otherwise)}{also}"


def _slips(column: InspectedColumn) -> str:
    more = f" and {column.slips - NAMED_SLIPS:,} more" if column.slips > NAMED_SLIPS else ""
    return f"{column.name}: {', '.join(f'{slip.value} in row {slip.row}' for slip in column.first_slips)}{more}"
