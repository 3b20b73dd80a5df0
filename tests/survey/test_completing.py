import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gapsmooth as gs
from tests.survey.samples import quick, survey

FRAME = survey(1500)
GAP = FRAME.y.isna()


def with_item(values):
    return FRAME.assign(full=values, y=pd.Series(values).mask(GAP))


def test_index_order_and_observed_cells_are_kept():
    frame = FRAME.set_axis(np.arange(1500)[::-1] // 2)
    completed = quick(frame).completed()
    assert list(completed.columns) == [*frame.columns, "y_imputed"]
    pd.testing.assert_frame_equal(
        completed.assign(y=completed.y.mask(completed.y_imputed))[frame.columns], frame
    )


@pytest.mark.parametrize("method", ["targeted", "plugin"])
def test_a_positive_item_stays_positive_and_keeps_its_total(method):
    frame = with_item(np.exp(FRAME.full / 2))
    fit = quick(frame, learner=gs.Linear(), method=method, domains=["region"])
    filled = fit.completed().y
    assert filled.min() > 0
    assert filled @ frame.w == pytest.approx(float(fit.total()))
    assert fit.respondent_weights @ frame.y.dropna() == pytest.approx(float(fit.total()))


def test_given_bounds_are_respected_and_checked():
    frame = with_item(FRAME.full.clip(-20, 30))
    low = frame.y.min()
    assert quick(frame, learner=gs.Linear(), bounds=(low, None)).completed().y.min() >= low
    with pytest.raises(gs.DataError, match="outside the bounds"):
        quick(frame, bounds=(0, 1))


def test_draws_keep_zeros_spread_and_the_total():
    frame = with_item(np.maximum(FRAME.full - 3, 0))
    fit = quick(frame)
    drawn = fit.completed(draws=True).y
    assert drawn.isin(frame.y.dropna()).all()
    assert (drawn[GAP] == 0).mean() == pytest.approx((frame.full[GAP] == 0).mean(), abs=0.06)
    assert drawn[GAP].std() == pytest.approx(frame.full[GAP].std(), rel=0.12)
    assert abs(drawn @ frame.w - float(fit.total())) < 0.05 * fit.total().se[0]


def test_the_drawn_file_reproduces_shares_and_quartiles_in_planned_domains():
    frame = with_item(np.exp(FRAME.full / 4)).assign(tall=FRAME.b > 2)
    fit = quick(frame, domains=["region", "tall"])
    drawn = gs.Design(fit.completed(draws=True), "w").variable("y")
    for by in (None, "region", "tall"):
        for name, arguments in (("total", ()), ("cdf", ([1.5, 3, 5],)), ("quantile", ([0.25, 0.5, 0.75],))):
            ours, theirs = (getattr(source, name)(*arguments, by=by) for source in (fit, drawn))
            assert (np.abs(ours.estimate - theirs.estimate) < 0.25 * ours.se).all()


def test_imputed_means_keep_an_items_zeros_and_its_totals():
    frame = with_item(np.maximum(FRAME.full - 4, 0))
    fit = quick(frame, domains="region")
    completed = fit.completed()
    assert (completed.y[GAP] == 0).mean() == pytest.approx((frame.full[GAP] == 0).mean(), abs=0.06)
    assert completed.y.min() == 0
    assert_allclose(
        gs.Design(completed, "w").total("y", by="region").estimate, fit.total(by="region").estimate
    )


@pytest.mark.parametrize("dtype", ["boolean", "Int64", "float64", "object"])
def test_a_rare_flag_keeps_its_share_and_type(dtype):
    frame = with_item(pd.array(FRAME.full < 0.5, dtype="boolean"))
    frame["y"] = frame.y.astype(dtype)
    fit = quick(frame)
    share, filled = fit.proportion(1), fit.completed().y
    assert 0 < share.lower[0] < np.average(frame.full.astype(float), weights=frame.w) < share.upper[0]
    assert float(share) == pytest.approx(float(fit.mean()))
    assert filled.dtype == frame.y.dtype
    assert abs(filled.astype(float) @ frame.w - float(fit.total())) < frame.w.max()


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_are_filled_with_levels_in_their_estimated_shares(ordered):
    frame = with_item(pd.cut(FRAME.full, [-99, 1, 4, 7, 99], labels=list("dcba"), ordered=ordered))
    fit = quick(frame)
    shares, completed = fit.proportion(), fit.completed()
    truth = gs.Design(frame, weights="w").proportion("full").estimate
    assert completed.y.dtype == frame.y.dtype
    assert shares.estimate.sum() == pytest.approx(1)
    assert (np.abs(shares.estimate - truth) < 2 * shares.se).all()
    assert_allclose(gs.Design(completed, weights="w").proportion("y").estimate, shares.estimate, atol=0.002)
    if ordered:
        assert float(fit.cdf("c")) == pytest.approx(shares.estimate[:2].sum())


def test_tails_are_estimated_not_flattened():
    fit, truth = quick(FRAME), gs.Design(FRAME, weights="w")
    ours = fit.quantile([0.1, 0.5, 0.9], by="region")
    assert (
        np.abs(ours.estimate - truth.quantile("full", [0.1, 0.5, 0.9], by="region").estimate) < 2.5 * ours.se
    ).all()
    assert float(fit.cdf(float(fit.quantile(0.1)))) == pytest.approx(0.1, abs=0.01)
    assert (np.diff(fit.cdf(np.linspace(-5, 12, 30)).estimate) >= 0).all()


def test_the_ineligible_are_neither_donors_nor_imputed():
    frame = FRAME.assign(smoker=FRAME.b > 2)
    frame.loc[~frame.smoker, "y"] = np.where(GAP[~frame.smoker], np.nan, 0)
    fit = quick(frame, eligible="smoker")
    assert float(fit.total()) == pytest.approx(float(quick(frame[frame.smoker]).total()))
    pd.testing.assert_series_equal(fit.completed().y[~frame.smoker], frame.y[~frame.smoker])


def test_other_dtypes_give_the_same_estimate():
    frame = survey().round(2)
    expected = quick(frame).mean().to_frame()
    as_dates = frame.assign(b=pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * frame.b).round(), unit="D"))
    forms = [frame.convert_dtypes(), frame.convert_dtypes(dtype_backend="pyarrow"), pl.from_pandas(frame)]
    for form in (*forms, frame.astype({"region": "category", "y": object})):
        fit = quick(form)
        assert_allclose(fit.mean().to_frame(), expected)
        assert fit.completed().y.notna().all()
    assert_allclose(quick(as_dates).mean().to_frame(), expected, rtol=2e-3)


def test_an_existing_flag_column_is_not_overwritten():
    with pytest.raises(gs.DataError, match="y_imputed"):
        quick(FRAME.assign(y_imputed=1)).completed()


@pytest.mark.parametrize("together", [True, False])
def test_draws_add_no_association_between_items_that_go_missing_together(together):
    coins = np.random.default_rng(5).integers(2, size=(2, len(FRAME)))
    frame = FRAME.assign(y=np.where(GAP, np.nan, coins[0]), z=np.where(GAP, np.nan, coins[1]))
    if together:
        completed = quick(frame, ["y", "z"], learner=gs.Linear()).completed()
    else:
        completed = quick(quick(frame, learner=gs.Linear()).completed(), "z", learner=gs.Linear()).completed()
    assert abs(completed.y[GAP].corr(completed.z[GAP])) < 3 / np.sqrt(GAP.sum())
