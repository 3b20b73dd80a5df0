import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import truncnorm

import gapsmooth as gs
from gapsmooth.multiple.diagnostics import split_r_hat
from gapsmooth.multiple.sampler.scales import truncated_normal
from tests.benchmarks import imputation_problems as problems


def shifts(problem, rows, seed=0):
    """Of the mean over imputations from the full-data estimates, in their standard errors."""
    full, gappy = problem.draw(np.random.default_rng(seed), rows)
    imputations = gs.multiple_impute(gappy, 4, 3, n_jobs=1, **problem.options)
    ideal, variances = problem.analyse(full)
    estimates = np.mean([problem.analyse(frame)[0] for frame in imputations], axis=0)
    return imputations, (estimates - ideal) / np.sqrt(variances)


@pytest.mark.parametrize("name", ["linear, square", "linear, product", "logistic, square"])
def test_the_outcome_is_found_and_its_curvature_kept(name):
    imputations, errors = shifts(problems.PROBLEMS[name], 3000)
    assert "Taken as outcomes: 'y'" in repr(imputations)
    assert errors.abs().max() < 3


def test_a_gaussian_table_needs_no_outcome():
    rng = np.random.default_rng(0)
    data = problems.normal(rng, 1000, 4, 0.5).mask(rng.random((1000, 4)) < 0.2)
    assert "Taken as outcomes" not in repr(gs.multiple_impute(data, 2, 1))


def test_imputations_agree_with_a_time_to_an_event():
    assert shifts(problems.PROBLEMS["survival, named"], 1000)[1].abs().max() < 2.5


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie"])
def test_imputations_agree_with_a_family_and_its_exposure(family):
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=2000), rng.uniform(0.2, 5, 2000)
    counts = rng.poisson(years * np.exp(0.8 * x))
    y = {
        "poisson": counts,
        "gamma": years * np.exp(0.8 * x) * rng.gamma(3, 1 / 3, 2000),
        "tweedie": rng.gamma(3 * counts),
    }[family]
    gaps = rng.random(2000) < np.where(y > np.median(y), 0.6, 0.2)
    data = pd.DataFrame({"x": np.where(gaps, np.nan, x), "years": years, "y": y})
    drawn = gs.multiple_impute(data, 2, 3, "y", family=family, exposure="years").imputed("x")[0]
    rate = np.log1p(y / years)[gaps]
    assert drawn.mean() == pytest.approx(x[gaps].mean(), abs=0.08)
    assert np.corrcoef(drawn, rate)[0, 1] == pytest.approx(np.corrcoef(x[gaps], rate)[0, 1], abs=0.05)


def test_a_mean_survives_a_trend_that_cannot_fit():
    """The bump lies along the sum of eight columns, which no curve, pair or shallow tree follows."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(4000, 8)))
    index = x.sum(axis=1) / np.sqrt(8)
    y = np.cos(2 * index) + 0.3 * rng.normal(size=4000)
    data = x.assign(y=y.mask(rng.random(4000) < expit(1.2 * index)))
    assert np.mean([frame.y.mean() for frame in gs.multiple_impute(data, 4, 1)]) == pytest.approx(
        y.mean(), abs=0.025
    )


def test_r_hat_follows_its_formula_and_sees_a_common_drift():
    chains = np.array([[1.0, 3, 2, 6], [0, 4, 5, 9]])[:, :, None]
    # The halves have means 2, 4, 2, 7 and variances 2, 8, 8, 8.
    assert split_r_hat(chains) == pytest.approx(np.sqrt((0.5 * 6.5 + 67 / 12) / 6.5))
    noise = np.random.default_rng(0).normal(size=(2, 200, 1))
    assert split_r_hat(noise) < 1.02 and split_r_hat(noise + np.linspace(0, 3, 200)[:, None]) > 1.2


def test_chains_run_on_until_they_have_mixed():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    data = pd.DataFrame({"x": x, "y": x + rng.normal(size=300)})
    lengths = []
    for share in (0.05, 0.8):
        imputations = gs.multiple_impute(data.assign(x=data.x.mask(rng.random(300) < share)), 4, outcome="y")
        assert imputations.summary().r_hat["x"] <= 1.2
        lengths.append(len(imputations.traces))
    assert lengths[1] > lengths[0]


def test_truncated_draws_are_exact_far_out_in_a_tail():
    low, high = np.array([-np.inf, 30.0, -1.0]), np.array([-30.0, np.inf, 2.0])
    drawn = truncated_normal(np.zeros(3), 1.0, low, high, np.full(3, 0.5))
    assert drawn == pytest.approx(truncnorm.median(low, high))
