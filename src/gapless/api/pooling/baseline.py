"""The table of baseline characteristics, a paper's Table 1, averaged over imputed data sets."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype, is_string_dtype

from gapless.api.pooling.balance import Samples, compare_levels, compare_means, compare_ranks, standardised_difference
from gapless.api.pooling.fits import frame_of
from gapless.base.errors import InputError

OVERALL = "overall"
Names = Sequence[Hashable] | str


def baseline_table(
    copies: Iterable[Any],
    by: Hashable | None = None,
    columns: Names | None = None,
    *,
    observed: Any = None,
    median: Names = (),
    categorical: Names = (),
    p_values: bool = False,
    digits: int | None = None,
) -> pd.DataFrame:
    """Describe the imputed data sets as a paper's first table does: mean (SD) for numbers, and n (%) for levels.

    Parameters
    ----------
    copies : list of tables
        The imputed data sets.
    by : column, optional
        The groups to describe beside the whole, and to compare by standardised differences. It may have been imputed.
    columns : list, optional
        By default all the others, except dates and text that differs in every row.
    observed : table, optional
        The table before imputation, with the same rows in the same order. It adds the share of each column that was
        imputed.
    median : list, optional
        The numbers to give as median [Q1, Q3].
    categorical : list, optional
        Numbers that are codes of levels. Text, categoricals and numbers with two values need no naming.
    p_values : bool, default False
        Add pooled tests of the groups: analysis of variance by D1 for means, and by D2 the Kruskal-Wallis test for
        medians and Pearson's χ² for levels.
    digits : int, optional
        The decimals of the numbers' summaries. By default one, or more to show two digits of the column's SD.

    Returns
    -------
    DataFrame
        The summaries as text, and imputed, smd and p_value as numbers.

    Examples
    --------
    >>> import pandas as pd, gapless
    >>> X = pd.read_csv("data/sample/pima.csv")
    >>> copies = gapless.Imputer().fit_sample(X, 5)
    >>> gapless.baseline_table(copies, by="diabetes", columns=["age", "insulin"]).columns.tolist()
    ['overall', 'neg', 'pos', 'smd']
    """
    if not isinstance(copies, Iterable) or hasattr(copies, "columns"):
        raise InputError("baseline_table needs a list of imputed data sets, as `imputer.sample` gives")
    frames = [frame_of(copy, "each imputed data set") for copy in copies]
    if len(frames) < 2 or len({len(frame) for frame in frames}) > 1 or not len(frames[0]):
        raise InputError("baseline_table needs two imputed data sets or more, with the same rows")
    if p_values and by is None:
        raise InputError("p-values compare groups; name their column as by")
    if digits is not None and not (isinstance(digits, int) and digits >= 0):
        raise InputError(f"digits is {digits!r}; allowed: a whole number of 0 or more")
    medians, categories = _listed(median), _listed(categorical)
    names = _listed(columns) if columns is not None else _described(frames[0], by)
    if stray := [name for name in (*medians, *categories) if name not in names]:
        raise InputError(f"median or categorical names {stray[0]!r}, which is not among the table's columns {names}")
    if observed is not None and len(observed := frame_of(observed, "observed")) != len(frames[0]):
        raise InputError(
            f"observed has {len(observed)} rows and the imputed data sets {len(frames[0])}; they must match"
        )

    everyone = np.ones((len(frames), len(frames[0])), bool)
    codes, labels = _coded(_stacked(frames, by), len(frames)) if by is not None else (everyone, [])
    if taken := {OVERALL, "imputed", "smd", "p_value"} & set(labels):
        raise InputError(f"a group of {by!r} is called {taken.pop()!r}, as a column of the table is; rename it")
    groups = {OVERALL: everyone} | {label: codes == code for code, label in enumerate(labels)}
    lines: dict[tuple[Any, str], dict[Any, Any]] = {
        ("n", ""): {label: f"{members.sum(1).mean():.0f}" for label, members in groups.items()}
    }
    if observed is not None and by is not None:
        lines["n", ""]["imputed"] = _imputed_share(_stacked(frames, by), _stacked([observed], by))
    for name in names:
        column = _stacked(frames, name)
        if name in medians or (_is_number(column) and column.nunique() > 2 and name not in categories):
            rows, samples = _numbers(column, groups, name in medians, digits)
            compare = compare_ranks if name in medians else compare_means
        else:
            (rows, samples), compare = _levels(column, groups), compare_levels
        first = next(iter(rows.values()))
        if observed is not None:
            first["imputed"] = _imputed_share(column, _stacked([observed], name))
        compared = [each for label, each in samples.items() if label != OVERALL and all(map(len, each))]
        if len(compared) > 1:
            first["smd"] = standardised_difference(compared)
            first["p_value"] = compare(compared) if p_values else np.nan
        lines |= {(name, level): row for level, row in rows.items()}
    shown = {"imputed": observed is not None, "smd": by is not None, "p_value": p_values}
    index = pd.MultiIndex.from_tuples(lines, names=["variable", "level"])
    return pd.DataFrame(list(lines.values()), index, [*groups, *filter(shown.get, shown)])


def _listed(names: Names) -> list[Hashable]:
    return [names] if isinstance(names, str) else list(names)


def _described(frame: pd.DataFrame, by: Hashable) -> list[Hashable]:
    """All columns but the groups, dates, and text that differs in every row, as identifiers do."""
    return [
        name
        for name, column in frame.items()
        if name != by and column.dtype.kind not in "Mm" and not (is_string_dtype(column.dtype) and column.is_unique)
    ]


def _stacked(frames: list[pd.DataFrame], name: Any) -> pd.Series:
    """One column of all the data sets, end to end."""
    for frame in frames:
        if list(frame.columns).count(name) != 1:
            raise InputError(f"every table needs one column {name!r}; one has {', '.join(map(repr, frame.columns))}")
    return pd.concat([frame[name] for frame in frames], ignore_index=True)


def _is_number(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def _coded(column: pd.Series, copies: int) -> tuple[np.ndarray, list[str]]:
    """Codes shaped (copies, rows), with -1 for a blank, and the levels that occur, in a categorical's own order."""
    if column.dtype.kind in "Mm":
        raise InputError(f"column {column.name!r} holds dates or durations; turn it into a number, such as days")
    levels = column.astype("category").cat.remove_unused_categories().cat
    labels = [str(level).removesuffix(".0" if isinstance(level, float) else "") for level in levels.categories]
    return levels.codes.to_numpy().reshape(copies, -1), labels


def _samples(values: np.ndarray, present: np.ndarray, groups: dict[str, np.ndarray]) -> dict[str, Samples]:
    return {
        label: [copy[kept] for copy, kept in zip(values, members & present, strict=True)]
        for label, members in groups.items()
    }


def _numbers(
    column: pd.Series, groups: dict[str, np.ndarray], as_median: bool, digits: int | None
) -> tuple[dict[str, dict[Any, Any]], dict[str, Samples]]:
    if not _is_number(column):
        raise InputError(f"column {column.name!r} does not hold numbers, so it has no median")
    if np.isinf(values := column.to_numpy(float, na_value=np.nan).reshape(groups[OVERALL].shape)).any():
        raise InputError(f"column {column.name!r} holds an infinite value; correct it, or leave the column out")
    samples = _samples(values, ~np.isnan(values), groups)
    if digits is None:  # one decimal, or more to show two digits of the standard deviation
        digits = max(1, 1 - math.floor(math.log10(column.std()))) if column.nunique() > 1 else 1

    def summary(copies: Samples) -> str:
        if not (copies := [copy for copy in copies if len(copy)]):
            return ""
        if as_median:
            middle, low, high = np.mean([np.quantile(copy, [0.5, 0.25, 0.75]) for copy in copies], 0)
            return f"{middle:z.{digits}f} [{low:z.{digits}f}, {high:z.{digits}f}]"
        mean = f"{np.mean([copy.mean() for copy in copies]):z.{digits}f}"
        variances = [copy.var(ddof=1) for copy in copies if len(copy) > 1]
        return f"{mean} ({np.sqrt(np.mean(variances)):.{digits}f})" if variances else mean

    line = {label: summary(copies) for label, copies in samples.items()}
    return {"median [Q1, Q3]" if as_median else "mean (SD)": line}, samples


def _levels(column: pd.Series, groups: dict[str, np.ndarray]) -> tuple[dict[str, dict[Any, Any]], dict[str, Samples]]:
    codes, levels = _coded(column, len(groups[OVERALL]))
    samples = _samples(codes, codes >= 0, groups)

    def summary(copies: Samples, code: int) -> str:
        shares = [np.mean(copy == code) for copy in copies if len(copy)]
        return f"{np.mean([np.sum(copy == code) for copy in copies]):.0f} ({np.mean(shares):.1%})" if shares else ""

    rows = {
        level: {label: summary(copies, code) for label, copies in samples.items()} for code, level in enumerate(levels)
    }
    return rows or {"": dict.fromkeys(groups, "")}, samples


def _imputed_share(column: pd.Series, observed: pd.Series) -> float:
    """Of all rows, those whose value is not the observed one. That covers gaps that were codes, such as -999."""
    before = pd.concat([observed] * (len(column) // len(observed)), ignore_index=True)
    if _is_number(column):
        now, then = (pd.to_numeric(each, errors="coerce").to_numpy(float, na_value=np.nan) for each in (column, before))
        same = np.isclose(now, then, rtol=1e-12, atol=0)  # a trip through a text file can change the last digit
    else:
        same = column.astype(object).fillna(np.nan).eq(before.astype(object).fillna(np.nan)).to_numpy()
    return float(np.mean(column.notna().to_numpy() & ~same))
