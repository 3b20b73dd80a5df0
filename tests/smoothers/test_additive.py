import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gapsmooth as gs
from gapsmooth.models import basis, matrix
from gapsmooth.models.piecewise import PiecewiseMatrix
from tests.smoothers.contract import QUERIES, WEIGHT, SmootherContract, X, Y


class TestContract(SmootherContract):
    def make(self):
        return gs.Additive()


def pairs_of(fit):
    return {label for label in fit.edf_.index if isinstance(label, tuple)}


def test_held_out_weights_equal_refitting_without_the_row():
    fit = gs.Additive(interactions=[("smooth", "group")]).fit(X, Y, WEIGHT)
    held_out = fit.held_out_weights() @ Y
    for row in (0, X.smooth.argmax(), X.gappy.isna().argmax()):
        others = np.arange(len(Y)) != row
        refit = gs.Additive(
            basis=fit.basis_, smoothing=fit.smoothing_ * WEIGHT.mean() / WEIGHT[others].mean()
        )
        refit.fit(X[others], Y[others], WEIGHT[others])
        assert refit.predict(X.iloc[[row]])[0] == pytest.approx(held_out[row], abs=1e-8)


def test_a_row_that_is_fitted_exactly_is_held_out_soundly():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(80), "group": ["lone"] + ["a", "b"] * 39 + ["a"]})
    y = 2 * frame.x.to_numpy() + 100 * (frame.group == "lone").to_numpy()
    W = gs.Additive().fit(frame, y).held_out_weights()
    assert (W @ y)[0] == pytest.approx(2 * frame.x[0], abs=0.01)
    assert_allclose(W.toarray().sum(axis=1), 1, atol=1e-6)
    assert_array_equal(np.flatnonzero(~W.supported), [0])


def test_a_basis_is_matched_to_rows_that_lack_one_of_its_levels():
    shared = gs.Additive().fit(X, Y).basis_
    rows = (X.group != "a").to_numpy()
    effects = gs.Additive(basis=shared).fit(X[rows], Y[rows]).effects(X[rows]).group
    means = effects.groupby(X.group[rows]).mean()
    assert means["b"] - means["c"] == pytest.approx(1, abs=0.3)


def test_effects_are_centred_and_sum_to_the_prediction():
    weight = WEIGHT * (WEIGHT > 1)
    fit = gs.Additive(interactions=[("group", "smooth")]).fit(X, Y, weight)
    effects = fit.effects(QUERIES)
    assert_allclose(effects.sum(axis=1) + np.average(Y, weights=weight), fit.predict(QUERIES), atol=1e-9)
    assert_allclose(weight @ fit.effects(X), 0, atol=1e-8)
    for component in ("gappy", ("smooth", "group")):
        assert_allclose(fit.effect_weights(QUERIES, component) @ Y, effects[component], atol=1e-8)


def test_bias_covariance_is_the_bayesian_less_the_frequentist():
    fit = gs.Additive().fit(X, Y, WEIGHT)
    rows = fit.basis_.rows(fit.features_.values[:9])
    frequentist = fit.weights(X[:9]).covariance(fit.fit_.scale / fit.sample_weight_)
    bayesian = (
        fit.fit_.scale * rows @ np.linalg.solve(fit.fit_.equations.gram + np.diag(fit.fit_.precision), rows.T)
    )
    assert_allclose(fit.bias_covariance(X[:9]), bayesian - frequentist, atol=1e-10)


def test_pairs_are_found_where_they_exist_and_seldom_elsewhere():
    rng = np.random.default_rng(1)
    false_pairs = 0
    for _ in range(10):
        frame = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde"))
        frame["g"] = rng.choice(list("xyz"), 400)
        y = frame.a * (frame.g == "x") + np.cos(2 * frame.b) * frame.c + rng.normal(0, 0.5, 400)
        found = pairs_of(gs.Additive().fit(frame, y))
        assert found >= {("a", "g"), ("b", "c")}
        false_pairs += len(found) - 2
    assert false_pairs <= 6


def test_idle_terms_shrink_away_with_more_coefficients_than_rows():
    rng = np.random.default_rng(2)
    x = rng.uniform(-2, 2, (650, 60))
    truth = 2 * np.sin(2 * x[:, 0]) + x[:, 1] ** 2 + x[:, 2]
    fit = gs.Additive().fit(x[:150], truth[:150] + rng.normal(0, 0.5, 150))
    assert fit.basis_.size > 150
    assert fit.edf_.iloc[3:].median() < 0.01
    assert np.mean((fit.predict(x[150:]) - truth[150:]) ** 2) < 0.03 * truth.var()


@pytest.mark.parametrize("shape", [np.sqrt, lambda x: np.log(x + 0.01), lambda x: x])
def test_a_skewed_column_with_zeros_needs_no_preparation(shape):
    rng = np.random.default_rng(3)
    x = rng.lognormal(0, 2, 1000) * (rng.random(1000) > 0.3)
    fit = gs.Additive().fit(x[:500, None], shape(x[:500]) + rng.normal(0, 0.3, 500))
    assert np.mean(np.abs(fit.predict(x[500:, None]) - shape(x[500:]))) < 0.1


def test_raw_pigments_predict_log_chlorophyll(data_folder):
    frame = pd.read_csv(data_folder / "nomad_hplc.csv").query("chl_a > 0")
    pigments, y = frame[["fuco", "hex_fuco", "perid", "zea", "chl_b"]], np.log(frame.chl_a)
    errors = [
        np.mean((model.fit(pigments[::2], y[::2]).predict(pigments[1::2]) - y[1::2]) ** 2)
        for model in (gs.Additive(), gs.Linear())
    ]
    assert errors[0] < 0.4 * errors[1]


def test_many_levels_are_shrunk_towards_their_mean():
    rng = np.random.default_rng(4)
    effects, codes = rng.normal(size=400), rng.integers(0, 400, 1000)
    frame, y = pd.DataFrame({"area": pd.Categorical(codes)}), effects[codes] + rng.normal(size=1000)
    shrunk, plain = (
        np.mean((m.fit(frame, y).predict(frame) - effects[codes]) ** 2) for m in (gs.Additive(), gs.Linear())
    )
    assert shrunk < 0.8 * plain


def test_blocks_and_threads_change_nothing(monkeypatch):
    whole = gs.Additive().fit(X, Y, WEIGHT)
    monkeypatch.setattr(matrix, "KEPT_CELLS", 0)
    monkeypatch.setattr(matrix, "BLOCK_ROWS", 7)
    one, two = (gs.Additive(n_jobs=n_jobs).fit(X, Y, WEIGHT) for n_jobs in (1, 2))
    assert_array_equal(one.predict(QUERIES), two.predict(QUERIES))
    assert_allclose(one.held_out_weights().toarray(), whole.held_out_weights().toarray(), atol=1e-7)


@pytest.mark.parametrize("family", [None, "poisson"])
def test_the_sums_of_a_long_table_are_those_of_its_dense_rows(monkeypatch, family):
    model = gs.Additive(interactions=[("smooth", "group")], family=family)
    dense = clone(model).fit(X, np.exp(Y), WEIGHT)
    monkeypatch.setattr(basis, "PIECEWISE_ROWS", 0)
    pieces = model.fit(X, np.exp(Y), WEIGHT)
    queries = QUERIES.assign(smooth=2 * QUERIES.smooth)
    assert isinstance(pieces.basis_.matrix(pieces.features_.values), PiecewiseMatrix)
    predicted, weights = pieces.predict(queries), pieces.weights(queries).toarray()
    monkeypatch.undo()
    assert_allclose(predicted, dense.predict(queries), rtol=1e-6)
    assert_allclose(weights, dense.weights(queries).toarray(), atol=1e-6)


def test_a_forced_pair_leaves_the_search_on_and_a_triple_is_found():
    x = np.random.default_rng(5).normal(size=(1000, 6))
    y = x[:, 0] * x[:, 1] + x[:, 1] * x[:, 2] * (1 + x[:, 0]) + x[:, 5]
    assert pairs_of(gs.Additive(interactions=[(3, 4)]).fit(x[:, :5], y)) >= {(3, 4), (0, 1), (0, 1, 2)}
    assert gs.Additive(interactions=[(3, 4)], search=False).fit(x[:, :5], y).interactions_ == [(3, 4)]


@pytest.mark.parametrize("n_rows", [2, 3, 10])
def test_constant_data_give_the_mean(n_rows):
    x = np.random.default_rng(6).random((n_rows, 3))
    assert_allclose(gs.Additive().fit(x, np.full(n_rows, 0.1)).predict(x + 1), 0.1)
    fit = gs.Additive().fit(np.ones((n_rows, 2)), x[:, 0])
    assert_allclose(fit.held_out_weights().toarray(), (1 - np.eye(n_rows)) / (n_rows - 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interactions": [("smooth", "smooth")]}, "triples of different columns"),
        ({"interactions": "some"}, "'auto', 'all'"),
        ({"smoothing": "gcv"}, "smoothing must be"),
        ({"smoothing": -1.0}, "smoothing must be"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(gs.DataError, match=message):
        gs.Additive(**options).fit(X, Y)


class TestContractWhenReweighted(SmootherContract):
    def make(self):
        return gs.Additive(reweight=True)


def test_reweighting_helps_with_proportional_noise_and_leaves_even_noise_alone():
    rng = np.random.default_rng(7)
    errors = np.zeros(2)
    for _ in range(8):
        x = rng.normal(size=(800, 4))
        truth = np.exp(0.7 * x[:, 0] + 0.5 * x[:, 1])
        y = (truth * rng.gamma(2, 0.5, 800))[:400]
        fits = [gs.Additive(reweight=reweight).fit(x[:400], y) for reweight in (False, True)]
        errors += [np.mean(np.abs(fit.predict(x[400:]) - truth[400:])) for fit in fits]
    assert errors[1] < 0.9 * errors[0]
    assert_allclose(fits[1].weights(x) @ y, fits[1].predict(x), atol=1e-8)
    assert_array_equal(*(gs.Additive(reweight=reweight).fit(X, Y).predict(X) for reweight in (False, True)))


def test_a_design_effect_undoes_the_copying_of_rows():
    shared = gs.Additive(interactions=False).fit(X, Y).basis_
    once = gs.Additive(basis=shared).fit(X, Y)
    thrice = gs.Additive(basis=shared, design_effect=3).fit(pd.concat([X] * 3), np.tile(Y, 3))
    assert_allclose(thrice.predict(X), once.predict(X), atol=0.02)
    with pytest.raises(gs.DataError, match="design_effect"):
        gs.Additive(design_effect=0).fit(X, Y)
