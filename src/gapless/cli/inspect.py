"""`gapless inspect`: read and profile a table as `fill` would, and show what was found."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from gapless.base.declared import Declared, parse_censored
from gapless.base.errors import InputError
from gapless.base.reading import Reading
from gapless.cli.options import given
from gapless.cli.options.draws import ModelOptions
from gapless.cli.options.inspect import InspectOptions
from gapless.cli.options.reading import ReadingOptions
from gapless.engine.tables.censoring import with_regressions
from gapless.engine.tables.chosen_models import chosen_models
from gapless.engine.tables.files import FileRows, sample_of
from gapless.engine.tables.model import TableModel
from gapless.engine.tables.support import with_support
from gapless.io.output import new_files, require_free, require_stored
from gapless.io.tables.files import TableFile, open_table
from gapless.report.absence import explain_gaps, staying_blanks
from gapless.report.gaps import patterns
from gapless.report.inspection import Inspection, inspect_columns
from gapless.schema.tables import candidates
from gapless.schema.tables.context import Context
from gapless.schema.tables.decisions import as_yaml, decisions
from gapless.schema.tables.findings import doubts, named_columns, never_together, rules_found
from gapless.schema.tables.frames import Encoded, FrameCodec


def main(options: InspectOptions) -> None:
    require_stored(options.input)
    paths = [path for path in (options.report, options.schema) if path]
    for path in paths:
        require_free(path, options.overwrite, [options.input] if path.exists() else [])
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"two options would both write {paths[0].name}")
    reading = Reading.check(given(options, ReadingOptions))
    entries = {"keep": reading.keep, "fill": options.fill or "supported", "censored": parse_censored(options.censored)}
    declared = Declared.check(options.declared() | options.context() | given(options, ModelOptions) | entries)
    file = open_table(options.input, reading, declared=declared)
    inspection = inspect(options.input.name, file, declared)
    texts = {options.report: inspection.page()} if options.report else {}
    texts |= {options.schema: _schema(file, declared, options.schema, inspection.doubts)} if options.schema else {}
    if texts:
        with new_files(list(texts), options.overwrite) as temporaries:
            for temporary, text in zip(temporaries, texts.values(), strict=True):
                temporary.write_text(text, "utf-8")
    if options.json:
        print(json.dumps(asdict(inspection), indent=2))
    else:
        print(*inspection.lines(), *[""] * bool(paths), *(f"Wrote {path}." for path in paths), sep="\n")


def _schema(file: TableFile, declared: Declared, path: Path, open_doubts: list[str]) -> str:
    """Whether `fill` would use a time or groups is known only once it has tried them, so this may train."""
    if open_doubts:
        raise InputError(f"settle this before writing a schema: {open_doubts[0]}")
    model = TableModel.decided(FileRows(file, 0, path), declared)
    return as_yaml(decisions(model.codec, model.context, file.settled, chosen_models(model)))


def inspect(name: str, file: TableFile, declared: Declared) -> Inspection:
    sample, rows = sample_of(file, seed=0)
    codec = FrameCodec.fit(sample, declared, preprocess=True)
    numbers = codec.without_bounds(sample)
    gaps = numbers.isna().to_numpy() & ~file.kept
    codec = with_support(with_regressions(codec, sample, gaps, preprocess=True), sample, gaps)
    encoded = codec.read(sample, gaps=gaps)
    counts, notes = _gap_counts(file, sample, gaps)
    predictors = explain_gaps(codec, numbers, gaps)
    return Inspection(
        file=name,
        rows=rows,
        complete_share=1 - gaps.any(1).mean(),
        doubts=[" ".join(str(doubt).splitlines()) for doubt in (*file.doubts, *doubts(codec))],
        columns=inspect_columns(codec, sample, counts, rows, file.descriptions, predictors),
        patterns=patterns(gaps, codec.names),
        never_observed=staying_blanks(codec, encoded, rows),
        rules=rules_found(codec),
        context=_contexts(sample, declared),
        notes=[*file.notes, *notes, *_censoring(codec, encoded, rows), *_extrapolation(codec), *never_together(codec)],
    )


def _censoring(codec: FrameCodec, encoded: Encoded, rows: int) -> list[str]:
    return [
        f"In column {codec.names[codec.used[j]]!r}, {encoded.censored[:, j].mean() * rows:,.0f} of the gaps are "
        "censored, and would be filled within their bounds."
        for j in codec.censored
    ]


def _extrapolation(codec: FrameCodec) -> list[str]:
    names = [codec.names[codec.used[j]] for j in codec.extrapolated]
    return [
        f"The gaps of {named_columns(names)} lie in rows unlike any that have a value, so fills would extrapolate."
    ] * bool(names)


def _contexts(sample: pd.DataFrame, declared: Declared) -> list[str]:
    """What was named, and what `fill` would try. It keeps a candidate only if held-out cells gain from it."""
    named = Context.declared(sample, declared).describe()
    found = candidates.find(sample, declared) if declared.find_context else []
    return [
        *filter(None, [named]),
        *(f"perhaps {context.describe() or 'the order of the rows'}" for context in found[:2]),
    ]


def _gap_counts(file: TableFile, sample: pd.DataFrame, gaps: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each column's gaps in the whole file, and a note on what the sample stands for."""
    if len(sample) == file.rows:
        return gaps.sum(0), []
    sampled = f"comes from {len(sample):,} random rows."
    if file.doubts:  # the other rows may not be readable until these are settled
        return (gaps.mean(0) * file.rows).round().astype(int), [f"All of this, the counts of gaps too, {sampled}"]
    counts = np.sum([file.open(chunk).gaps.sum(0) for chunk in file.chunks()], 0)
    return counts, [f"All but the counts of gaps {sampled}"]
