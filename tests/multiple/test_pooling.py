import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import gapsmooth as gs
from gapsmooth.multiple.rubin import Combined

R = json.loads((Path(__file__).parents[2] / "r_compat/recorded/pooling.json").read_text())


@pytest.fixture(scope="module")
def imputations():
    data = pd.DataFrame(R["data"])
    completed = [data.copy() for _ in range(6)]
    for label, draws in R["imputed"].items():
        for frame, values in zip(completed, draws, strict=True):
            frame.loc[data[label].isna(), label] = values
    design = gs.Design(data, weights="w", strata="stratum", clusters="psu")
    return gs.Imputations.from_completed(design, completed)


@pytest.fixture(scope="module")
def fits(imputations):
    return [smf.ols("y ~ x1 + x2 + x3", frame).fit() for frame in imputations]


def test_regressions_pool_as_in_mice(fits):
    pooled = gs.pool(fits)
    ours = pooled.to_frame()[["estimate", "se", "df", "fmi", "lower", "upper", "p_value"]]
    assert_allclose(ours, pd.DataFrame(R["pool"]), rtol=1e-8)
    assert list(ours.index) == ["Intercept", "x1", "x2", "x3"]


def test_covariance_and_large_sample_df_match_mitools(fits):
    pooled = gs.pool(fits, df=np.inf)
    assert_allclose(pooled.cov, R["mitools"]["covariance"], rtol=1e-9)
    assert_allclose(pooled.df, R["mitools"]["df"], rtol=1e-9)


@pytest.mark.parametrize(("df", "recorded"), [(None, "D1"), (np.inf, "D1_large_sample")])
def test_joint_test_matches_d1(fits, df, recorded):
    pooled = gs.pool(fits, df=df)
    for terms in (["x2", "x3"], [[0, 0, 1, 0], [0, 0, 1, 1]], [[0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 2, 2]]):
        assert_allclose(pooled.wald_test(terms), list(R[recorded].values())[:4], rtol=1e-8)


def test_scalars_pool_as_in_mice(imputations):
    pooled = gs.pool(gs.Estimate(d.x1.mean(), d.x1.var() / len(d), len(d) - 1) for d in imputations)
    ours = [pooled.estimate, pooled.se**2, pooled.df, pooled.fmi]
    assert_allclose(np.ravel(ours), list(R["scalar"].values()), rtol=1e-9)


def test_design_estimates_pool_as_in_mitools_within_the_designs_df(imputations):
    pooled = gs.pool([design.mean("x1") for design in imputations.designs()])
    assert_allclose([float(pooled), pooled.se[0] ** 2], list(R["survey_mean"].values()), rtol=1e-9)
    assert 0 < pooled.df[0] < 9


def test_identical_results_pool_to_themselves():
    pooled = gs.pool([gs.Estimate(0.1, 0.04, 14)] * 20)
    assert (pooled.estimate[0], pooled.df[0], pooled.fmi[0]) == (0.1, 14, 0)
    assert pooled.se[0] == pytest.approx(0.2)


def test_rows_are_matched_by_label(imputations, fits):
    reordered = smf.ols("y ~ x3 + x2 + x1", imputations[5]).fit()
    assert_allclose(gs.pool([*fits[:5], reordered]).to_frame(), gs.pool(fits).to_frame())


def test_a_categorical_terms_name_stands_for_its_levels(imputations):
    pooled = gs.pool([smf.ols("y ~ C(stratum) * x1", frame).fit() for frame in imputations])
    assert_allclose(pooled.wald_test("C(stratum)"), pooled.wald_test(["C(stratum)[T.2]", "C(stratum)[T.3]"]))


def test_a_row_without_variance_spoils_no_other():
    parts = [gs.Estimate([1.0 + t, 2.0], [[1, 0], [0, np.nan]]) for t in range(3)]
    pooled = gs.pool(parts)
    assert pooled.se[0] == pytest.approx(np.sqrt(1 + 4 / 3))
    assert list(pooled.notes.index) == [1]


@pytest.mark.parametrize("complete_df", [1, 3, 6, 50])
@pytest.mark.parametrize("m", [2, 3, 20])
def test_joint_df_stay_positive_and_within_those_of_complete_data(complete_df, m):
    estimates = np.random.default_rng(m).normal(size=(m, 2))
    assert 0 < Combined.of(estimates, np.eye(2), complete_df).wald(np.eye(2))[2] <= complete_df


def test_bad_input_is_named(imputations, fits):
    smaller = smf.ols("y ~ x1 + x2", imputations[0]).fit()
    for results, message in [(fits[:1], "at least 2"), ([1.0, 2.0], "float"), ([*fits, smaller], "'x3'")]:
        with pytest.raises(gs.DataError, match=message):
            gs.pool(results)
    with pytest.raises(gs.DataError, match="no row 'x9'"):
        gs.pool(fits).wald_test("x9")


def test_with_no_variance_within_the_interval_is_students_on_the_imputations():
    values = [1.0, 2.0, 4.0, 5.0]
    pooled = gs.pool([gs.Estimate(value, 0.0, 59) for value in values])
    half = 3.182446 * np.sqrt(1.25 * np.var(values, ddof=1))
    assert_allclose([pooled.df[0], pooled.lower[0], pooled.upper[0]], [3, 3 - half, 3 + half], rtol=1e-6)


@pytest.mark.parametrize("family", [sm.families.Binomial(), sm.families.Poisson()])
def test_a_glm_of_known_scale_has_no_residual_degrees_of_freedom(family):
    counts = np.array([[300, 700], [335, 665], [360, 640]])
    outcome = counts if isinstance(family, sm.families.Binomial) else counts[:, 0]
    fit = sm.GLM(outcome, sm.add_constant([0.0, 1, 2]), family).fit()
    pooled = gs.pool([fit] * 5)
    assert_allclose(np.column_stack([pooled.lower, pooled.upper]), fit.conf_int())


def test_clustered_fits_count_their_clusters():
    rng = np.random.default_rng(0)
    x, time, groups = rng.normal(size=(120, 1)), rng.exponential(size=120), np.arange(120) % 8
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    for fit in (
        sm.PHReg(time, x).fit(groups=groups),
        sm.GLM(time > 1, x, sm.families.Binomial()).fit(**clustered),
        sm.GEE(time, x, groups).fit(),
    ):
        assert gs.pool([fit] * 2).df == 7
    assert gs.pool([sm.GLM(time, x).fit()] * 2).df == 119


def test_a_mixed_model_keeps_the_variance_components_of_the_analysis_of_variance():
    rng, count, size = np.random.default_rng(0), 30, 6
    y = 3 * (rng.normal(size=(count, 1)) + rng.normal(size=(count, size)))
    frame = pd.DataFrame({"y": y.ravel(), "g": np.repeat(np.arange(count), size)})
    pooled = gs.pool([smf.mixedlm("y ~ 1", frame, groups=frame.g).fit()] * 2)
    between, within = size * y.mean(axis=1).var(ddof=1), y.var(axis=1, ddof=1).mean()
    variances = 2 * between**2 / (count - 1), 2 * within**2 / (count * (size - 1))
    assert list(pooled.index) == ["Intercept", "Group Var", "Residual Var"]
    assert_allclose(pooled.estimate[1:], [(between - within) / size, within], rtol=1e-3)
    assert_allclose(pooled.se[1:] ** 2, [sum(variances) / size**2, variances[1]], rtol=1e-2)
    assert list(pooled.df) == [count - 1, count - 1, count * (size - 1)]
    assert (pooled.lower[1:] > 0).all() and np.isnan(pooled.p_value[1:]).all()


def test_a_rare_proportion_keeps_an_interval_like_those_of_its_imputations():
    weights = np.where(np.arange(120) == 0, 0.05, 1)
    frames = [pd.DataFrame({"y": np.arange(120) < count, "w": weights}) for count in (1, 0, 1, 2, 0)]
    for level in (True, False):
        parts = [gs.Design(frame, "w").proportion("y", level) for frame in frames]
        pooled, widths = gs.pool(parts), [part.upper - part.lower for part in parts]
        assert pooled.lower[0] > 0 and pooled.upper[0] < 1
        assert min(widths) < pooled.upper - pooled.lower < max(widths)
    no_case = gs.pool([gs.Design(frames[1], "w").proportion("y", True)] * 3)
    assert (no_case.lower[0], no_case.upper[0]) == (0, pytest.approx(stats.beta.ppf(0.975, 1, 120), rel=0.05))


def test_quantiles_pool_and_keep_their_shape(imputations):
    parts = [design.quantile("x1", [0.3, 0.5]) for design in imputations.designs()]
    same, pooled = gs.pool([parts[0]] * 3), gs.pool(parts)
    assert_allclose([same.lower, same.upper], [parts[0].lower, parts[0].upper])
    assert (pooled.upper - pooled.lower > np.mean([part.upper - part.lower for part in parts], axis=0)).all()


def test_ratios_are_pooled_as_logarithms(imputations):
    parts = [design.mean("x1") for design in imputations.designs()]
    assert_allclose(gs.pool([part.exp() for part in parts]).upper, np.exp(gs.pool(parts).upper))
