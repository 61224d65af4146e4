"""The usual tools for tables, each set up as it does best."""

import os
import warnings

import numpy as np
import pandas as pd
from miceforest import ImputationKernel
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor


def _categorical(holed: pd.DataFrame) -> pd.DataFrame:
    return holed.astype(dict.fromkeys(holed.select_dtypes(exclude="number"), "category"))


def missforest(holed: pd.DataFrame, rounds: int = 5, trees: int = 100) -> pd.DataFrame:
    """Chained extra trees with the stopping rule of Stekhoven and Bühlmann (2012), on every core."""
    table, missing = _categorical(holed), holed.isna().to_numpy()
    labels = (table.dtypes == "category").to_numpy()
    table = table.fillna({name: c.mode()[0] if c.dtype == "category" else c.mean() for name, c in table.items()})
    x = np.column_stack([c.cat.codes if c.dtype == "category" else c for _, c in table.items()]).astype(float)
    last_change = np.full(2, np.inf)
    for _ in range(rounds):
        before = x.copy()
        for column in np.argsort(missing.sum(0), kind="stable"):
            if (gaps := missing[:, column]).any():
                forest = (
                    ExtraTreesClassifier()
                    if labels[column]
                    else ExtraTreesRegressor(max_features=1 / 3, min_samples_split=5)
                ).set_params(n_estimators=trees, n_jobs=os.cpu_count(), random_state=0)
                others = np.delete(x, column, 1)
                x[gaps, column] = forest.fit(others[~gaps], x[~gaps, column]).predict(others[gaps])
        change = np.array([np.square(x - before)[:, ~labels].sum(), (x != before)[:, labels].sum()])
        if (change >= last_change).all():
            x = before
            break
        last_change = change
    return pd.DataFrame(
        {
            name: column.cat.categories[x[:, place].astype(int)] if labels[place] else x[:, place]
            for place, (name, column) in enumerate(table.items())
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
