"""The usual tools for tables, each set up as it does best."""

import os
import warnings

import numpy as np
import pandas as pd
from miceforest import ImputationKernel

from gapless.base.run import Run
from gapless.codecs.layout import Layout
from gapless.methods.rivals.missforest import MissForest, MissForestSettings


def _categorical(holed: pd.DataFrame) -> pd.DataFrame:
    return holed.astype(dict.fromkeys(holed.select_dtypes(exclude="number"), "category"))


def missforest(holed: pd.DataFrame) -> pd.DataFrame:
    """On every core, and on plain codes, so that our reading of the columns costs it no time."""
    table = _categorical(holed)
    levels = tuple(len(c.cat.categories) if c.dtype == "category" else 0 for _, c in table.items())
    columns = [c.cat.codes.where(c.notna()) if c.dtype == "category" else c for _, c in table.items()]
    method = MissForest(Layout(levels), MissForestSettings(jobs=os.cpu_count() or 1), Run())
    method.fit(np.column_stack(columns).astype(float))
    return pd.DataFrame(
        {
            name: column.cat.categories[values.astype(int)] if column.dtype == "category" else values
            for (name, column), values in zip(table.items(), method.rows.T, strict=True)
        }
    )


def miceforest(holed: pd.DataFrame, copies: int = 1, candidates: int = 0, seed: int = 0) -> list[pd.DataFrame]:
    """Five iterations. Without mean matching (no candidates) it fills best; its draws use the default of 5."""
    constant = holed.columns[holed.nunique() < 2]
    table = _categorical(holed.drop(columns=constant))
    with warnings.catch_warnings(action="ignore"):
        kernel = ImputationKernel(
            table.set_axis([f"c{place}" for place in range(table.shape[1])], axis=1),
            num_datasets=copies,
            mean_match_candidates=candidates,
            save_all_iterations_data=False,
            random_state=seed,
        )
        kernel.mice(5)
    filled = (kernel.complete_data(copy).set_axis(table.columns, axis=1) for copy in range(copies))
    return [
        pd.concat([each, holed[constant].ffill().bfill()], axis=1)[holed.columns].astype(holed.dtypes)
        for each in filled
    ]
