"""A look at a table's gaps, and at what an imputer made of its columns."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from gapless.api.inputs import checked_input
from gapless.base.errors import InputError
from gapless.base.reading import Reading
from gapless.engine.tables.model import TableModel
from gapless.report.notebook import as_html
from gapless.schema.tables import findings
from gapless.schema.tables.decisions import decisions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_KEYS = ["role", "low", "high", "step", "scale", "reason"]
MOST_RULES = 20
TALLEST = 12  # inches


def plot_gaps(X: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw where a table's gaps lie: a line for each column, with its number of gaps beside its name.

    Parameters
    ----------
    X : table
        A pandas, Polars or Arrow frame, or a 2-D array. Sort it first to see whether the gaps follow a column.
    ax : matplotlib Axes, optional
        Where to draw. By default in a new figure, which a notebook shows.

    Returns
    -------
    Axes
        ``ax.figure.savefig("gaps.png")`` writes the picture.

    Examples
    --------
    >>> import pandas as pd, gapless
    >>> ax = gapless.plot_gaps(pd.read_csv("data/sample/pima.csv"))
    >>> ax.get_yticklabels()[4].get_text()
    'insulin (374)'
    """
    from matplotlib import pyplot
    from sklearn.base import BaseEstimator

    from gapless.report.figures import draw_gaps

    data = checked_input(BaseEstimator(), X, fitting=True)
    if getattr(data, "ndim", None) != 2 or not data.size:
        raise InputError("plot_gaps takes a table with at least one row and one column")
    frame = pd.DataFrame(data)
    ax = ax or pyplot.subplots(figsize=(7, min(TALLEST, 1.2 + 0.22 * frame.shape[1])), layout="constrained")[1]
    draw_gaps(ax, frame.isna().to_numpy(), [str(name) for name in frame.columns])
    ax.set_title("Gaps, in blue", loc="left")
    return ax


def described(model: TableModel) -> str:
    """As HTML: each column's role and valid values, the time and groups, and the rules."""
    columns = decisions(model.codec, model.context, Reading(), {})["columns"]
    table = pd.DataFrame(list(columns.values()), list(columns), dtype=object).reindex(columns=SHOWN_KEYS)
    context = model.context.by_kind() if model.context else {}
    rules = findings.rules_found(model.codec)
    notes = [f"{kind.capitalize()}: {', '.join(names)}" for kind, names in context.items() if names]
    notes += [f"Rule: {rule}" for rule in rules[:MOST_RULES]]
    notes += [f"rules_ lists {len(rules) - MOST_RULES:,} more."] * (len(rules) > MOST_RULES)
    return as_html(f"Imputer, fitted with {model.name}", table.dropna(axis=1, how="all").fillna(""), notes)
