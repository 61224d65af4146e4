"""Tables with more columns than rows: their low rank, a detection limit, and draws."""

import numpy as np
import pytest

from gapless import Imputer, InputError


def proteome(columns, limit, seed=0):
    """Four factors, and noise of 0.5. With a limit, the lower a value is, the likelier it is missing."""
    rng = np.random.default_rng(seed)
    common = rng.normal(20, 1.5, columns) + 0.4 * rng.normal(size=(80, 4)) @ rng.normal(size=(4, columns))
    truth = common + 0.5 * rng.normal(size=common.shape)
    chances = 1 / (1 + np.exp(truth - 18.5)) if limit else 0.2
    return truth, np.where(rng.random(truth.shape) < chances, np.nan, truth)


def errors(truth, holed, **options):
    return (Imputer(fill="all", **options).fit_transform(holed) - truth)[np.isnan(holed)]


def test_fills_come_close_to_the_noise_and_are_not_lowered_without_a_limit():
    found = errors(*proteome(300, limit=False))
    assert found.std() < 1.1 * 0.5 and abs(found.mean()) < 0.025


def test_a_detection_limit_lowers_the_fills_by_most_of_their_bias():
    truth, holed = proteome(300, limit=True)
    assert abs(errors(truth, holed).mean()) < 0.5 * errors(truth, holed, settings={"without": ["detection"]}).mean()


def test_draws_go_past_a_thousand_columns_and_have_the_spread_of_their_errors():
    truth, holed = proteome(1_100, limit=False)
    draws = np.array([each[np.isnan(holed)] for each in Imputer().fit_sample(holed, 5)])
    spread = np.sqrt(draws.var(0, ddof=1).mean() * (1 + 1 / len(draws)))
    assert (draws.mean(0) - truth[np.isnan(holed)]).std() == pytest.approx(spread, rel=0.1)
    with pytest.raises(InputError, match="1,000 columns at most"):
        Imputer(iterations=3).fit_sample(holed, 2)
