"""Smoothing that varies along a column, and a basis that grows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import gapsmooth as gs
from gapsmooth.models.bends import Bins

GRID = np.linspace(-1.95, 1.95, 200)[:, None]


def spike(x):
    return 1.5 * np.exp(-30 * (x - 0.3) ** 2)


def error(model, truth, n, seed, noise=0.6):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, 1))
    model.fit(x, truth(x[:, 0]) + noise * rng.standard_normal(n))
    return np.mean((model.predict(GRID) - truth(GRID[:, 0])) ** 2)


def test_the_filter_gives_the_likelihood_of_the_dense_model():
    rng, size = np.random.default_rng(0), 30
    precisions = rng.uniform(1, 9, size) * (rng.random(size) < 0.8)
    bins, variances = (
        Bins(rng.normal(size=size), precisions, rng.uniform(-0.5, 0.5, size)),
        rng.random(size) / 9,
    )
    position, seen = np.arange(size) + bins.offsets, precisions > 0
    ramps = np.maximum(position[:, None] - np.arange(size) - 0.5, 0)
    covariance = (1e3 + 10 * np.outer(position, position) + ramps * variances @ ramps.T)[np.ix_(seen, seen)]
    covariance += np.diag(1 / precisions[seen])
    means = bins.means[seen]
    expected = np.linalg.slogdet(covariance)[1] + means @ np.linalg.solve(covariance, means)
    assert bins.criterion(variances) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("truth", "n", "most"),
    [(spike, 500, 0.4), (lambda x: 1.5 * np.maximum(x, 0), 5000, 0.6), (lambda x: np.sin(2 * x), 500, 1.15)],
)
def test_adapting_helps_at_sharp_features_and_costs_little_elsewhere(truth, n, most):
    adapted, plain = (
        sum(error(gs.Additive(adapt=on), truth, n, seed) for seed in range(12)) for on in (True, False)
    )
    assert adapted < most * plain


@pytest.mark.parametrize(("cycles", "n"), [(10, 500), (40, 5000)])
def test_the_basis_grows_to_follow_many_cycles(cycles, n):
    assert error(gs.Additive(), lambda x: 3 * np.sin(cycles * np.pi * x / 2), n, 0) < 0.08


def test_a_spike_is_given_to_its_own_column_and_not_to_a_correlated_one():
    rng = np.random.default_rng(1)
    x = np.clip(rng.normal(size=(3000, 1)) + 0.2 * rng.normal(size=(3000, 2)), -2.5, 2.5)
    fit = gs.Additive(family="binomial").fit(x, rng.random(3000) < expit(2 * spike(x[:, 0]) - 1))
    assert fit.edf_[1] < 2.5
    assert_allclose(fit.predict([[0.3, 0.3], [-0.3, -0.3]], scale="link"), [2, -1], atol=0.4)


def test_outliers_and_a_noisy_stretch_are_not_taken_for_features():
    edf = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-2, 2, (500, 1))
        noise = rng.standard_t(3, 500) * np.where(np.abs(x[:, 0] - 1) < 0.3, 4, 1)
        edf.append([gs.Additive(adapt=on).fit(x, x[:, 0] + noise).fit_.edf for on in (True, False)])
    assert np.mean(edf, axis=0) @ [1, -1] < 1


def test_next_to_no_noise_is_no_trouble():
    assert error(gs.Additive(), np.abs, 2000, 0, noise=1e-9) < 1e-5


def test_a_cautious_fit_leaves_room_for_a_faint_effect():
    held = []
    for seed in range(60):
        model = gs.Additive(cautious=True)
        error(model, lambda x: 0.1 * np.sin(2 * x), 500, seed)
        rows = model.basis_.rows(GRID)
        se = np.sqrt(model.fit_.scale * np.einsum("ij,jk,ik->i", rows, model.fit_.inverse, rows))
        held.append(np.abs(model.predict(GRID) - 0.1 * np.sin(2 * GRID[:, 0])) < 1.96 * se)
    assert 0.92 < np.mean(held) < 0.99


def test_values_at_a_few_levels_need_not_be_smooth():
    rng, levels, errors = np.random.default_rng(2), np.arange(9)[:, None], np.zeros(2)
    for _ in range(20):
        x = rng.integers(0, 9, (400, 1))
        y = 1.0 * (x[:, 0] == 6) + rng.normal(size=400)
        fits = [gs.Additive(adapt=on, cautious=True).fit(x, y) for on in (True, False)]
        errors += [np.mean((fit.predict(levels) - (levels[:, 0] == 6)) ** 2) for fit in fits]
    assert errors[0] < 0.9 * errors[1]
