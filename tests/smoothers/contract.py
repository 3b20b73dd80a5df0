"""What every smoother promises. A test class inherits `SmootherContract` and defines `make`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import gapsmooth as gs


def mixed_table(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "smooth": rng.uniform(-2, 2, n),
            "gappy": rng.normal(size=n),
            "group": rng.choice(["a", "b", "c"], n),
            "grade": pd.Categorical.from_codes(rng.integers(0, 3, n), ["low", "mid", "high"], ordered=True),
        }
    )
    y = np.sin(X.smooth) + X.gappy / 2 + (X.group == "b") + X.grade.cat.codes / 3 + rng.normal(0, 0.3, n)
    X.loc[rng.random(n) < 0.1, "gappy"] = np.nan
    return X, y.to_numpy(), rng.uniform(0.5, 3, n)


X, Y, WEIGHT = mixed_table(120, 0)
QUERIES, QUERY_Y, _ = mixed_table(40, 1)


class SmootherContract:
    # Tuning by an optimiser repeats only to the optimiser's precision.
    refit_tolerance = 1e-6

    def make(self):
        raise NotImplementedError

    def predicted(self, X=X, y=Y, weight=WEIGHT, queries=QUERIES):
        return self.make().fit(X, y, sample_weight=weight).predict(queries)

    @pytest.fixture(params=["unweighted", "weighted", "some zero weights"])
    def fitted(self, request):
        weight = {"unweighted": None, "weighted": WEIGHT, "some zero weights": WEIGHT * (WEIGHT > 1)}
        return self.make().fit(X, Y, sample_weight=weight[request.param])

    def test_weights_times_y_is_the_prediction(self, fitted):
        assert_allclose(fitted.weights(QUERIES) @ Y, fitted.predict(QUERIES), atol=1e-8)

    def test_operator_agrees_with_its_dense_form(self, fitted):
        rng = np.random.default_rng(2)
        for W in (fitted.weights(QUERIES), fitted.held_out_weights()):
            dense = W.toarray()
            v, a, s = rng.normal(size=(len(Y), 2)), rng.normal(size=len(dense)), rng.random(len(Y))
            assert_allclose(dense.sum(axis=1), 1, atol=1e-8)
            assert_allclose(W @ v, dense @ v, atol=1e-8)
            assert_allclose(W.T @ a, dense.T @ a, atol=1e-8)
            assert_allclose(a @ (W @ v[:, 0]), (W.T @ a) @ v[:, 0], atol=1e-8)
            assert_allclose(W.squared(s), dense**2 @ s, atol=1e-8)
            assert_allclose(W.covariance(s), (dense * s) @ dense.T, atol=1e-8)
            assert_allclose(W.rows(np.array([7, 2])), dense[[7, 2]], atol=1e-10)

    def test_held_out_diagonal_is_zero(self, fitted):
        assert_allclose(np.diag(fitted.held_out_weights().toarray()), 0, atol=1e-10)

    @pytest.mark.parametrize("n_groups", [3, 40])
    def test_whole_groups_are_held_out(self, n_groups):
        groups, asked = np.arange(len(Y)) * n_groups // len(Y) + 100, np.arange(len(QUERIES)) + 90
        fitted = self.make().fit(X, Y, WEIGHT * (WEIGHT > 0.7), groups)
        for W, own, predicted in [
            (fitted.held_out_weights(), groups, fitted.held_out_predictions()),
            (fitted.weights(QUERIES, asked), asked, fitted.predict(QUERIES, asked)),
        ]:
            dense, a = W.toarray(), np.cos(np.arange(W.shape[0]))
            assert_allclose(dense[own[:, None] == groups], 0, atol=1e-10)
            assert_allclose(dense.sum(axis=1), 1, atol=1e-8)
            assert_allclose(dense @ Y, predicted, atol=1e-8)
            assert_allclose(W.T @ a, dense.T @ a, atol=1e-8)
        assert_allclose(predicted[:10], fitted.predict(QUERIES)[:10], atol=1e-8)

    def test_donors_follow_the_weights_or_are_refused(self, fitted):
        W = fitted.weights(QUERIES.iloc[[0] * 3000])
        if not W.nonnegative:
            with pytest.raises(gs.DataError, match="negative"):
                W.draw()
            return
        expected = W.rows(np.array([0]))[0]
        share = np.bincount(W.draw(), minlength=len(Y)) / 3000
        assert expected.min() >= 0
        assert share[expected == 0].sum() == 0
        assert_allclose(share, expected, atol=0.035)

    def test_learns_the_signal(self):
        assert np.mean((self.predicted() - QUERY_Y) ** 2) < 0.6 * QUERY_Y.var()

    def test_rescaled_sample_weights_change_nothing(self):
        assert_allclose(self.predicted(weight=1000 * WEIGHT), self.predicted(), atol=self.refit_tolerance)

    def test_zero_weight_equals_a_dropped_row(self):
        kept = WEIGHT > 1
        dropped = self.predicted(X[kept], Y[kept], WEIGHT[kept])
        assert_allclose(self.predicted(weight=WEIGHT * kept), dropped, atol=1e-10)

    def test_units_and_origin_do_not_matter(self):
        def rescaled(frame):
            return frame.assign(smooth=frame.smooth * 1e6 + 5e6)

        moved = self.predicted(rescaled(X), Y * 1000 + 1e9, queries=rescaled(QUERIES))
        assert_allclose((moved - 1e9) / 1000, self.predicted(), atol=100 * self.refit_tolerance)

    def test_constant_and_duplicated_columns_are_harmless(self):
        def padded(frame):
            return frame.assign(one=1.0, twin=frame.smooth, empty=np.nan)

        predicted = self.predicted(padded(X), queries=padded(QUERIES))
        assert np.mean((predicted - QUERY_Y) ** 2) < 0.7 * QUERY_Y.var()

    def test_unfamiliar_queries_get_a_value_and_a_flag(self, fitted):
        queries = pd.DataFrame(
            {"smooth": [0, 50, 0, np.nan], "gappy": 0.0, "group": ["a", "a", "new", "a"], "grade": "mid"}
        )
        assert np.isfinite(fitted.predict(queries)).all()
        assert_array_equal(fitted.weights(queries).supported, [True, False, False, False])

    def test_survives_pickling(self, fitted):
        assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(QUERIES), fitted.predict(QUERIES))

    def test_is_a_scikit_learn_estimator(self):
        relative = "sample weights are relative, so a weight of 2 is not a repeated row"
        check_estimator(
            self.make(),
            expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": relative},
            on_skip=None,
        )
