"""What a notebook shows."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import gapless

LABEL = "<b>$x$ & y</b>"


def table():
    rng = np.random.default_rng(0)
    parts = pd.DataFrame({"net": rng.integers(10, 99, 80), LABEL: rng.integers(1, 9, 80)}, dtype=float)
    whole = parts.assign(gross=parts.sum(axis=1), age=rng.normal(40, 9, 80).round(1))
    return whole.mask(rng.random(whole.shape) < 0.1)


def shown(result):
    html = result._repr_html_()
    assert LABEL not in html
    return html, pd.read_html(io.StringIO(html), index_col=0)[0]


def test_a_fitted_imputer_shows_its_columns_and_rules():
    imputer = gapless.Imputer(effort=0.05)
    assert "sk-estimator" in imputer._repr_mimebundle_()["text/html"]
    html, columns = shown(imputer.fit(table()))
    assert columns.index.tolist() == list(table()) and set(columns.role) == {"number"}
    assert "Rule: gross = net + " in html and imputer._repr_mimebundle_()["text/html"] == html


def test_the_diagnostics_and_a_pooled_result_show_their_summaries():
    imputer = gapless.Imputer()
    copies = imputer.fit_sample(table(), 5)
    html, checks = shown(gapless.diagnose(imputer, table()))
    assert checks.loc["age"].iloc[0] == table().age.isna().sum() and "missing at random" in html
    pooled = gapless.pool([copy.mean() for copy in copies], [copy.sem() ** 2 for copy in copies])
    html, terms = shown(pooled)
    assert "5 imputed data sets, with 95% intervals" in html
    np.testing.assert_allclose(terms.iloc[:, 0], pooled.estimate, rtol=0.01)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, np.asarray])
def test_the_plot_colours_exactly_the_gaps(convert):
    ax = gapless.plot_gaps(convert(table()), Figure().subplots())
    np.testing.assert_array_equal(ax.images[0].get_array()[:, :, 0] < 0.5, table().isna().T)
    assert ax.get_yticklabels()[3].get_text().endswith(f"({table().age.isna().sum()})")
    ax.figure.savefig(io.BytesIO())


def test_a_long_wide_table_gives_a_bounded_plot_and_an_empty_one_an_error():
    gaps = np.where(np.arange(20_000)[:, None] < 5_000, np.nan, np.ones(200))
    ax = gapless.plot_gaps(gaps, Figure().subplots())
    assert (ax.images[0].get_array()[:, :, 0] < 0.5).mean() == 0.25 and len(ax.get_yticks()) <= 60
    with pytest.raises(gapless.InputError, match="at least one row"):
        gapless.plot_gaps(table()[:0])
