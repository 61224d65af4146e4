"""How results show in a notebook."""

from collections.abc import Iterable
from html import escape

import pandas as pd

MOST_ROWS = 60


def as_html(title: str, table: pd.DataFrame, notes: Iterable[str] = ()) -> str:
    """All text is escaped, and the class keeps a notebook from reading a label's dollar signs as maths."""
    with pd.option_context("display.max_colwidth", None):
        body = table.to_html(float_format=_number, na_rep="", border=0, max_rows=MOST_ROWS)
    below = "".join(f"<p>{escape(note)}</p>" for note in notes if note)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p>{body}{below}</div>'


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e12 else f"{value:.3g}"
