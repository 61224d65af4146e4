"""`gapless compare`: rank the methods on the user's data, in the terminal and as a page."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from gapless import methods
from gapless.base.errors import InputError
from gapless.base.sources import MOST_MISSING, Images, Splits, Table
from gapless.cli.cluster import mapper
from gapless.cli.entrants import parse_entrant
from gapless.cli.options import given
from gapless.cli.options.columns import ColumnOptions
from gapless.cli.options.compare import CompareOptions
from gapless.cli.options.reading import ReadingOptions
from gapless.experiments.datasets import Extent, dataset_name
from gapless.experiments.image_sets import load_folder
from gapless.experiments.incomplete.comparison import Comparison, Entrant, Result, compare
from gapless.experiments.table_sets import load_table
from gapless.formats.output import new_file, require_free
from gapless.model import suitable
from gapless.predictors.network import PredictorSettings
from gapless.report import verdicts
from gapless.report.columns import column_views
from gapless.report.page import Figure, Section, render
from gapless.scores.boards import MEASURES, Board


def main(options: CompareOptions) -> None:
    source: Path = options.input
    name, page = source.resolve().stem, options.output or _new_page(source)
    require_free(page, options.overwrite)
    if page.resolve() == source.resolve() or page.is_dir():
        raise InputError(f"{page} is the input or a folder; choose another name for the report")
    if options.rate > MOST_MISSING:
        raise InputError(f"--rate is {options.rate:g}; allowed: up to {MOST_MISSING}, such as 0.35 for 35%")
    entry, extent = {"path": source, **given(options, ColumnOptions, ReadingOptions)}, Extent(options.run.seed)
    entry |= {"target": options.target} if options.target else {}
    key = dataset_name(source)  # as in a project from `gapless init`, so that both draw the same splits and gaps
    mechanism = options.mechanism or ("localized" if source.is_dir() else "mcar")
    imputers = {text: parse_entrant(text) for text in options.methods or ()}
    with mapper(options.scheduler) as spread:
        if source.is_dir():
            dataset = load_folder(key, Images.check(entry), extent)
        else:
            dataset = load_table(key, Table.check(entry), Splits(), extent)
        everything = [name for name in methods.names() if not (name == "auto" and source.is_dir())]  # there it is unet
        imputers = imputers or {method: Entrant(method) for method in suitable(everything, dataset.data)}
        result = compare(
            key,
            dataset,
            mechanism,
            options.rate,
            Comparison(imputers, [PredictorSettings()], options.run),
            spread,
        )
    if not result.boards:
        raise InputError("nothing could be scored: no value that varies was hidden; raise --rate")
    section = _section(name, result)
    achieved = sum(_gaps(holed) - _gaps(truth) for truth, holed in zip(result.truths, result.holed, strict=True))
    achieved /= sum(truth.size - _gaps(truth) for truth in result.truths)
    tested = sum(map(len, result.truths))
    setting = (
        f"Hid {achieved:.1%} of the observed values ({mechanism}), and scored {tested:,} of "
        f"{len(dataset.labels):,} rows, each by methods that had not learnt from it."
    )
    with new_file(page, options.overwrite) as temporary:
        temporary.write_text(render("page.html", [section], setting), "utf-8")
    print(verdicts.overall(section.boards), setting, *map(_text, section.boards), f"Wrote {page}.", sep="\n\n")


def _new_page(source: Path) -> Path:
    names = (Path(f"{source.resolve().stem}-report{f'-{number}' * (number > 1)}.html") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def _gaps(data: pd.DataFrame | np.ndarray) -> float:
    return float(np.asarray(pd.isna(data)).sum())


def _section(name: str, result: Result) -> Section:
    boards = [board.model_copy(update={"dataset": name}) for board in (*result.boards, *result.accuracy.values())]
    section = Section(name, boards, filled_by=result.boards[0].rivals[0].method)
    if result.truths[0].ndim == 2:
        section.columns = column_views(pd.concat(result.holed), pd.concat(result.fills[section.filled_by]))
    else:
        from gapless.report.figures import image_grid

        shown = {"original": result.truths, "gaps": result.holed} | {
            entry.method: result.fills[entry.method] for entry in result.boards[0].entries
        }
        section.figures = [
            Figure(
                "fills",
                "Each method's fill; gaps are blue.",
                image_grid({title: each[0][:6] for title, each in shown.items()}),
            )
        ]
    return section


def _text(board: Board) -> str:
    measure, ties = MEASURES[board.measure], sum(entry.tied for entry in board.entries)
    width = max(16, *(len(entry.method) + 1 for entry in board.entries))
    lines = [
        f"{measure.title}. {measure.meaning}",
        f"  {'method':<{width}}{'score':>8}  {'95% interval':<20}{'seconds' if board.entries[0].seconds else ''}",
    ]
    for entry in board.entries:
        seconds = "" if entry.seconds is None else f"{entry.seconds:7.2f}"
        mark = ("tied" if ties > 1 else "best") if entry.tied else ""
        interval = f"{entry.low:.4f} to {entry.high:.4f}"
        lines.append(f"  {entry.method:<{width}}{entry.value:8.4f}  {interval:<20}{seconds}  {mark}")
    return "\n".join(line.rstrip() for line in [*lines, *board.notes])
