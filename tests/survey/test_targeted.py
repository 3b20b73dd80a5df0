import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor

import gapsmooth as gs
from tests.survey.samples import quick, survey

FRAME = survey()
LEARNERS = [None, gs.Forest(30), gs.Additive(), gs.Linear(), gs.Kernel(), gs.Neighbors(), gs.KernelPLS()]


@pytest.mark.parametrize("learner", [*LEARNERS, HistGradientBoostingRegressor(max_iter=20)], ids=repr)
def test_any_learner_removes_the_bias_and_all_forms_of_the_total_agree(learner):
    fit = quick(FRAME, learner=learner)
    total, full = fit.total(), FRAME.w @ FRAME.full
    respondents_only = np.average(FRAME.y.dropna(), weights=FRAME.w[FRAME.y.notna()]) * FRAME.w.sum()
    assert abs(float(total) - full) < 0.25 * abs(respondents_only - full)
    assert fit.completed().y @ FRAME.w == pytest.approx(float(total))
    assert fit.respondent_weights @ FRAME.y.dropna() == pytest.approx(float(total))
    assert fit.respondent_weights.sum() == pytest.approx(FRAME.w.sum())


def test_the_completed_file_reproduces_planned_domains():
    frame = FRAME.assign(tall=FRAME.b > 2)
    fit = quick(frame, domains=["region", "tall"])
    completed = gs.Design(fit.completed(), weights="w")
    for by in ("region", "tall"):
        assert_allclose(completed.total("y", by=by).estimate, fit.total(by=by).estimate)


@pytest.mark.parametrize("method", ["targeted", "plugin"])
def test_with_nothing_missing_it_is_the_complete_data_estimator(method):
    design = gs.Design(gs.datasets.load("apiclus2"), clusters=["dnum", "snum"], fpc=["fpc1", "fpc2"])
    fit, complete = gs.impute(design, "api00", ["meals"], method=method), design.variable("api00")
    for call in (
        lambda v: v.total(by="stype"), lambda v: v.mean(), lambda v: v.ratio("api99"),
        lambda v: v.cdf([600, 700]), lambda v: v.quantile([0.25, 0.5]),
    ):  # fmt: skip
        expected = call(complete).to_frame()
        pd.testing.assert_frame_equal(call(fit).to_frame()[expected.columns], expected, rtol=1e-10)


def test_a_census_keeps_its_nonresponse_variance():
    total = quick(FRAME.assign(N=len(FRAME)), design={"fpc": "N"}).total()
    assert total.naive_se[0] == 0
    assert total.se[0] ** 2 == pytest.approx(total.nonresponse_variance[0])
    assert total.lower[0] < FRAME.full.sum() < total.upper[0]


def test_units_origin_and_the_scale_of_weights_change_nothing():
    before = quick(FRAME, learner=None).mean()
    moved = FRAME.assign(w=FRAME.w * 1000, a=FRAME.a * 1e4, y=FRAME.y + 1e9)
    after = quick(moved, learner=None, bounds=(None, None)).mean()
    assert_allclose([after.estimate - 1e9, after.se], [before.estimate, before.se], rtol=1e-4)


def test_threads_change_nothing_and_the_input_is_untouched():
    frame = survey(2000)
    one, two = (gs.impute(frame, "y", ["a", "b"], n_jobs=n_jobs).mean().to_frame() for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    pd.testing.assert_frame_equal(frame, survey(2000))


def test_a_zero_weight_row_is_filled_but_changes_no_estimate():
    extra = FRAME.head(30).assign(w=0.0, y=[1e6, np.nan] * 15, a=0.1)
    fit = quick(pd.concat([FRAME, extra], ignore_index=True))
    assert float(fit.mean()) == pytest.approx(float(quick(FRAME).mean()))
    # As in R survey, the rows still count in the variance's n / (n - 1).
    assert fit.mean().se == pytest.approx(quick(FRAME).mean().se * np.sqrt(430 / 429 * 399 / 400))
    assert fit.completed().y.notna().all()


@pytest.mark.parametrize("x", [[], ["region"]])
def test_uninformative_predictors_give_the_respondents_standard_error(x):
    """Held-out predictions that are nearly constant must not pass for a perfect fit."""
    rng = np.random.default_rng(0)
    frame = survey(2000).assign(y=np.where(rng.random(2000) < 0.5, rng.exponential(size=2000), np.nan))
    fit, y = quick(frame, x=x, design={}, learner=None), frame.y.dropna()
    assert float(fit.mean()) == pytest.approx(y.mean(), abs=0.3 * y.sem())
    assert fit.mean().se[0] == pytest.approx(y.sem(), rel=0.07)
    filled = fit.completed(draws=True)
    assert filled.y[filled.y_imputed].std() == pytest.approx(y.std(), rel=0.15)


def test_intervals_cover_where_naive_ones_do_not():
    covered = []
    for seed in range(80):
        rng = np.random.default_rng(seed)
        a = rng.normal(size=300)
        y = np.where(rng.random(300) < expit(0.8 * a), np.sin(a) + rng.normal(size=300), np.nan)
        fit = quick(pd.DataFrame({"a": a, "y": y}), x=["a"], design={})
        mean, median = fit.mean(), fit.quantile(0.5)
        naive = abs(mean.estimate[0]) < 1.96 * mean.naive_se[0]
        covered.append([mean.lower[0] <= 0 <= mean.upper[0], median.lower[0] <= 0 <= median.upper[0], naive])
    mean, median, naive = np.mean(covered, axis=0)
    assert min(mean, median) >= 0.9 > 0.85 > naive


def test_respondent_weights_stand_for_the_whole_sample_in_other_variables():
    weights, everyone = quick(FRAME).respondent_weights, np.average(FRAME.a, weights=FRAME.w)
    unadjusted = np.average(FRAME.a[weights.index], weights=FRAME.w[weights.index])
    assert (
        abs(np.average(FRAME.a[weights.index], weights=weights) - everyone) < abs(unadjusted - everyone) / 4
    )


def test_a_highest_answer_near_100_is_no_ceiling():
    rng = np.random.default_rng(3)
    x = rng.random(1000)
    y = 20 + 100 * x + rng.normal(0, 2, 1000)
    frame = pd.DataFrame({"x": x, "y": np.where((x < 0.76) & (rng.random(1000) > 0.2), y, np.nan)})
    assert 95 < frame.y.max() < 100
    for unit in (1, 0.01, 2):
        assert float(gs.impute(frame.assign(y=unit * frame.y), "y").mean()) / unit == pytest.approx(
            y.mean(), abs=0.5
        )


def test_a_ratio_of_two_imputed_items_counts_both():
    frame = FRAME.assign(N=500, y=FRAME.y + 20, twice=2 * (FRAME.y + 20))
    rng = np.random.default_rng(1)
    frame["apart"] = (2 * (FRAME.full + 20)).where(rng.random(400) < 0.6)
    fits = quick(frame, y=["y", "twice", "apart"], design={"fpc": "N"})
    together, apart = fits["y"].ratio("twice"), fits["y"].ratio("apart")
    relative_se = fits["y"].mean().se[0] / float(fits["y"].mean())
    assert float(together) == pytest.approx(0.5)
    assert together.se[0] / 0.5 < 0.35 * relative_se < apart.se[0] / 0.5
    assert apart.lower[0] < 0.5 < apart.upper[0]
    assert fits.completed()[["y", "twice", "apart"]].notna().all(axis=None)


def test_a_shift_moves_the_mean_by_the_imputed_share():
    fit = quick(FRAME)
    table = fit.sensitivity([-2, 0, 1])
    share = FRAME.w[FRAME.y.isna()].sum() / FRAME.w.sum()
    assert_allclose(table.estimate, float(fit.mean()) + share * np.array([-2, 0, 1]))
    assert fit.sensitivity(by="region", estimand="total").shape[0] == 21


def test_supplied_replicates_with_a_population_correction_keep_the_nonresponse_variance():
    design = gs.Design(FRAME.assign(N=440, w=1.1), weights="w", fpc="N")
    made = design.as_replicates().replicates
    supplied = gs.Design(
        design.frame,
        "w",
        replicate_weights=made.weights,
        replicate_type="other",
        scale=made.scale,
        rscales=made.rscales,
    )
    declared, implied = (gs.impute(d, "y", ["a"], learner=gs.Linear()).total().se for d in (design, supplied))
    assert_allclose(implied, declared)


def test_the_mean_of_a_rare_flag_has_an_interval_above_zero():
    fit = quick(FRAME.assign(y=(FRAME.index == FRAME.y.idxmax()) + 0 * FRAME.y))
    assert 0 < fit.mean().lower[0] == pytest.approx(fit.proportion(1).lower[0])


@pytest.mark.parametrize("method", ["jackknife", "bootstrap"])
def test_the_naive_error_of_a_ratio_of_imputed_items_is_the_completed_files(method):
    rng = np.random.default_rng(3)
    frame = FRAME.assign(z=rng.lognormal(FRAME.a), psu=np.arange(len(FRAME)) % 8)
    frame["z"] = frame.z.mask(rng.random(len(frame)) < 0.4)
    design = gs.Design(frame, "w", clusters="psu").as_replicates(method)
    fits = gs.impute(design, ["y", "z"], ["a", "b"], learner=gs.Linear(), bounds=(None, None), n_jobs=1)
    assert_allclose(
        fits["y"].ratio("z").naive_se, design.with_frame(fits.completed(False)).ratio("y", "z").se
    )
