import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gapsmooth as gs
from tests.smoothers.contract import WEIGHT, SmootherContract, X, Y


class TestContract(SmootherContract):
    def make(self):
        return gs.Linear()


COMPLETE = X.assign(gappy=X.gappy.fillna(0))


def test_agrees_with_statsmodels():
    formula = "y ~ smooth + gappy + group + grade"
    theirs = smf.wls(formula, COMPLETE.assign(y=Y), weights=WEIGHT).fit()
    ours = gs.Linear().fit(COMPLETE, Y, WEIGHT)
    assert_allclose(ours.predict(COMPLETE), theirs.fittedvalues, atol=1e-10)
    assert_allclose(ours.coef_[["smooth", "gappy"]], theirs.params[["smooth", "gappy"]], atol=1e-10)
    assert ours.coef_["group[b]"] - ours.coef_["group[a]"] == pytest.approx(theirs.params["group[T.b]"])
    variances = ours.weights(COMPLETE).squared(theirs.scale / WEIGHT)
    assert_allclose(variances, theirs.get_prediction().var_pred_mean, rtol=1e-9)


def test_coefficients_rebuild_the_prediction():
    fit = gs.Linear().fit(COMPLETE, Y, WEIGHT)
    row = COMPLETE.iloc[0]
    slopes = fit.coef_["smooth"] * row.smooth + fit.coef_["gappy"] * row.gappy
    levels = fit.coef_[f"group[{row.group}]"] + fit.coef_[f"grade[{row.grade}]"]
    assert fit.intercept_ + slopes + levels == pytest.approx(fit.predict(COMPLETE[:1])[0])


def test_nearly_collinear_columns_keep_their_digits():
    powers = np.vander(np.linspace(1, 2, 60), 6)[:, :-1]
    y = powers @ np.arange(5.0)
    assert_allclose(gs.Linear().fit(powers, y).coef_, np.arange(5.0), atol=1e-8)


def test_held_out_weights_equal_refitting_even_at_leverage_one():
    frame = COMPLETE.assign(spike=np.arange(len(Y)) == 3)
    W = gs.Linear().fit(frame, Y, WEIGHT).held_out_weights()
    dense = W.toarray()
    for row in (0, 3):
        refit = gs.Linear().fit(frame, Y, WEIGHT * (np.arange(len(Y)) != row))
        assert_allclose(dense[row], refit.weights(frame.iloc[[row]]).toarray()[0], atol=1e-9)
    assert np.flatnonzero(~W.supported).tolist() == [3]
    assert_allclose(W @ Y, dense @ Y, atol=1e-9)
    assert_allclose(W.T @ Y, dense.T @ Y, atol=1e-9)
    assert_allclose(W.squared(WEIGHT), dense**2 @ WEIGHT, atol=1e-9)


def test_more_columns_than_rows_still_hold_each_row_out():
    x = np.random.default_rng(0).normal(size=(10, 30))
    W = gs.Linear().fit(x, x[:, 0]).held_out_weights()
    assert_allclose(np.diag(W @ np.eye(10)), 0, atol=1e-10)
    assert_allclose(W @ np.ones(10), 1)


def test_a_new_level_gets_the_average_effect():
    fit = gs.Linear().fit(X[["group"]], Y)
    assert fit.predict(X[["group"]][:1].assign(group="new"))[0] == pytest.approx(Y.mean())


def test_a_held_out_group_is_predicted_by_the_fit_without_it():
    rng = np.random.default_rng(0)
    group, weight = np.arange(90) % 9, rng.uniform(1, 3, 90)
    X = np.column_stack([rng.normal(size=(90, 2)), group == 0])
    y = X @ [1, 2, 3] + rng.normal(size=90)
    held_out = gs.Linear().fit(X, y, weight, group).held_out_predictions()
    for own in (group == 0, group == 4):
        design = np.column_stack([np.ones(90), X[:, : 2 + X[~own, 2].any()]])
        slopes = np.linalg.lstsq(design[~own] * weight[~own, None] ** 0.5, (y * weight**0.5)[~own])[0]
        assert_allclose(held_out[own], design[own] @ slopes)
