import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor

import gapsmooth as gs
from tests.smoothers.contract import QUERIES, WEIGHT, SmootherContract, X, Y


class TestForest(SmootherContract):
    def make(self):
        return gs.Forest(n_estimators=40, min_samples_leaf=3)


def one_tree(X, y, weight=None, **options):
    forest = gs.Forest(n_estimators=1, max_features=1.0, **options).fit(X, y, weight)
    return forest, np.sort(forest.groves_[0].members)


@given(seed=st.integers(0, 10_000), leaf=st.integers(1, 8), weighted=st.booleans(), tied=st.booleans())
def test_a_tree_is_the_cart_tree_of_its_bag(seed, leaf, weighted, tied):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 6 if tied else 10**6, (150, 6)).astype(float)
    y = np.sin(X[:, 0]) + rng.normal(size=150)
    weight = rng.uniform(0.2, 5, 150) if weighted else np.ones(150)
    forest, bag = one_tree(X, y, weight, min_samples_leaf=leaf, random_state=seed)
    cart = DecisionTreeRegressor(min_samples_leaf=leaf).fit(
        X[bag], y[bag], (weight / forest.retention_)[bag] if weighted else None
    )
    assert_allclose(forest.predict(X[bag]), cart.predict(X[bag]), atol=1e-9)


@given(seed=st.integers(0, 10_000))
def test_missing_values_go_to_the_better_side(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 1000, (120, 3)).astype(float)
    y = X[:, 0] / 300 + rng.normal(size=120)
    X[rng.random(X.shape) < 0.25] = np.nan
    forest, bag = one_tree(X, y, random_state=seed)
    cart = DecisionTreeRegressor(min_samples_leaf=5).fit(X[bag], y[bag])
    assert_allclose(forest.predict(X[bag]), cart.predict(X[bag]), atol=1e-9)


def test_a_category_splits_into_its_best_two_groups():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 7, 700)
    y = np.array([3.0, 0, 2.5, 0.4, 0.2, 2.8, 1.2])[level] + rng.normal(size=700)
    X = pd.DataFrame({"level": pd.Categorical(level)})
    forest, bag = one_tree(X, y, min_samples_leaf=160)

    def error(group):
        inside = np.isin(level[bag], group)
        return sum(((part - part.mean()) ** 2).sum() for part in (y[bag][inside], y[bag][~inside]))

    best = min(error(group) for size in range(1, 7) for group in itertools.combinations(range(7), size))
    assert ((y[bag] - forest.predict(X.iloc[bag])) ** 2).sum() == pytest.approx(best)


def test_hundreds_of_levels_are_told_apart():
    rng = np.random.default_rng(0)
    level, effect = rng.integers(0, 300, 6000), rng.normal(size=300)
    X = pd.DataFrame({"level": pd.Categorical(level)})
    assert np.mean((gs.Forest(20).fit(X, effect[level]).predict(X) - effect[level]) ** 2) < 0.01


@given(seed=st.integers(0, 10_000), leaf=st.integers(1, 20))
def test_no_weight_exceeds_one_over_the_leaf_size(seed, leaf):
    W = gs.Forest(1, min_samples_leaf=leaf, random_state=seed).fit(X, Y).weights(QUERIES).toarray()
    assert W.max() <= 1 / leaf + 1e-12


def test_weights_that_follow_the_outcome_restore_the_population():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3))
    risk = 1 / (1 + np.exp(2.4 - 0.8 * X[:, 0]))
    y = rng.random(20_000) < risk
    sampled = y | (rng.random(20_000) < 1 / 9)
    forest = gs.Forest(100).fit(X[sampled], y[sampled], np.where(y, 1, 9)[sampled])
    assert abs(forest.predict(X[~sampled][:3000]).mean() - risk[~sampled][:3000].mean()) < 0.01


def test_a_column_that_only_tells_groups_apart_predicts_nothing_out_of_group():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(40), 10)
    X, y = rng.random((40, 1))[group], rng.normal(size=40)[group] + 0.3 * rng.normal(size=400)
    by_row, by_group = (gs.Forest(50).fit(X, y, groups=g).held_out_predictions() for g in (None, group))
    assert np.var(y - by_row) < 0.4 * y.var() and np.var(y - by_group) > y.var()


def test_a_group_in_every_bag_gets_the_mean_of_the_others():
    group = np.arange(len(Y)) % 12
    W = gs.Forest(1).fit(X, Y, WEIGHT, group).held_out_weights()
    lone = np.flatnonzero(~W.supported)
    expected = [np.average(Y, weights=WEIGHT * (group != group[row])) for row in lone]
    assert_allclose((W @ Y)[lone], expected)
    assert_allclose(W.T @ Y, W.toarray().T @ Y)
    assert (group[W.draw()] != group).all()


def test_threads_do_not_change_the_numbers():
    many = pd.concat([QUERIES] * 20)
    one, two = (gs.Forest(n_jobs=n_jobs).fit(X, Y, WEIGHT).predict(many) for n_jobs in (1, 2))
    assert_array_equal(one, two)


def test_always_try_columns_are_offered_to_every_split():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((300, 20))).add_prefix("x")
    y = 10 * X.x7 + rng.normal(0, 0.1, 300)
    drawn, forced = (gs.Forest(30, max_features=1, always_try=names).fit(X, y) for names in ([], ["x7"]))
    assert drawn.feature_importances_[7] < 0.7 < 0.98 < forced.feature_importances_[7]


def test_rows_never_out_of_bag_get_the_mean_of_the_others():
    W = gs.Forest(2).fit(X, Y).held_out_weights()
    lone = np.flatnonzero(~W.supported)
    expected = [np.delete(Y, row).mean() for row in lone]
    assert len(lone) > 20
    assert_allclose((W @ Y)[lone], expected)
    assert_allclose(W.T @ Y, W.toarray().T @ Y)
    assert (W.draw() != np.arange(len(Y))).all()


@pytest.mark.parametrize(
    "options", [{"n_estimators": 0}, {"min_samples_leaf": 0.5}, {"max_features": 1.5}, {"always_try": "nope"}]
)
def test_bad_options_are_named(options):
    with pytest.raises(gs.DataError, match=r"n_estimators|min_samples_leaf|max_features|nope"):
        gs.Forest(**options).fit(X, Y)
