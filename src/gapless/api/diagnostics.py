"""`diagnose`: what to look at before trusting a table's draws."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gapless.base.dropout import Dropout
from gapless.base.errors import InputError
from gapless.engine import Data
from gapless.engine.model import Shift
from gapless.engine.trust.diagnostics import Checks, check_draws
from gapless.io.output import new_file
from gapless.report.draws_page import render_draws
from gapless.report.notebook import as_html

if TYPE_CHECKING:
    from gapless.api.imputer import Imputer


@dataclass(frozen=True)
class Diagnostics(Checks):
    """The result of `diagnose`. In a notebook it shows as a table.

    Attributes
    ----------
    methods : str
        A paragraph for a paper, on this run's models and convergence.
    warning : str
        Names the columns in which the chains disagree. It is empty if they agree.
    traces : DataFrame
        The mean and standard deviation of each column's drawn values, standardised, by chain and iteration.
    extrapolated : DataFrame
        Each gap whose row is unlike all rows that have a value. Its draws rest on the model alone.
    """

    def summary(self) -> pd.DataFrame:
        """For each column with gaps: R-hat, observed against drawn values, the share of draws outside the observed
        range, the share of gaps that are extrapolated, and the model in words."""
        return self.table

    def _repr_html_(self) -> str:
        return as_html("Checks on the draws", self.table, [self.warning, self.methods])

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the page of `gapless fill --draws --report`."""
        with new_file(Path(path), overwrite) as temporary:
            temporary.write_text(render_draws("the table", self), "utf-8")


def diagnose(
    imputer: "Imputer", X: Data, n: int = 5, *, shift: Shift | None = None, dropout: Dropout | None = None
) -> Diagnostics:
    """Check a table's draws: whether the chains agree, and how drawn values differ from observed ones.

    Parameters
    ----------
    imputer : Imputer
        A fitted imputer.
    X : table
        The table with its gaps.
    n : int, default 5
        How many of the imputer's first draws are checked.
    shift, dropout : optional
        The same as were given to `Imputer.sample`.

    Returns
    -------
    Diagnostics
        The checks, and a paragraph for a paper.

    Examples
    --------
    >>> import pandas as pd, gapless
    >>> X = pd.read_csv("data/sample/pima.csv")
    >>> imputer = gapless.Imputer()
    >>> copies = imputer.fit_sample(X, 5)
    >>> int(gapless.diagnose(imputer, X).summary().gaps["insulin"])
    374
    """
    check_is_fitted(imputer)
    if not isinstance(n, int) or n < 1:
        raise InputError(f"n is {n!r}; allowed: a whole number from 1")
    if not (model := imputer._assuming(dropout)):
        raise InputError("diagnostics are for a table's draws, and these data are images")
    data = imputer._rows(X)
    draws = imputer._drawn[imputer._request(data, shift, dropout)]
    return Diagnostics(**vars(check_draws(model, data, n, shift, draws)))
