"""Each family against statsmodels, and what it does with data that it cannot fit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

import gapsmooth as gs
from gapsmooth.data.features import Features
from gapsmooth.models.families import as_family
from gapsmooth.models.fitting import fit_model
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.selection import Plan, select_model

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (300, 2)), columns=["a", "b"])
ETA = (np.sin(2 * X.a) + X.b / 2).to_numpy()
WEIGHT = RNG.uniform(0.5, 2, 300)
WEIGHT /= WEIGHT.mean()
YES, COUNT = 1.0 * (RNG.random(300) < expit(ETA)), 1.0 * RNG.poisson(np.exp(ETA + 1))
AMOUNT = RNG.gamma(3, np.exp(ETA) / 3)
TIME, EVENT = RNG.exponential(np.exp(-ETA)), 1.0 * (RNG.random(300) < 0.7)
FEATURES = Features.from_frame(X)
BASIS = select_model(
    FEATURES, Outcome(ETA, WEIGHT), as_family(None), Plan(search=False, adapt=False, n_curves=2)
).basis
ROWS = BASIS.rows(FEATURES.values)
links = sm.families.links


def unpenalised(family):
    return gs.Additive(family=family, basis=BASIS, smoothing=0)


@pytest.mark.parametrize(
    ("family", "theirs", "y"),
    [
        ("binomial", sm.families.Binomial(), YES),
        (None, sm.families.Binomial(links.Probit()), YES),
        (None, sm.families.Binomial(links.CLogLog()), YES),
        ("poisson", sm.families.Poisson(), COUNT),
        (None, sm.families.NegativeBinomial(alpha=0.3), COUNT),
        ("gamma", sm.families.Gamma(links.Log()), AMOUNT),
        ("tweedie", sm.families.Tweedie(var_power=1.5), AMOUNT * YES),
        (None, sm.families.InverseGaussian(links.Log()), AMOUNT),
        (None, sm.families.Gaussian(links.Log()), AMOUNT),
    ],
)
def test_an_unpenalised_fit_is_that_of_statsmodels(family, theirs, y):
    expected = sm.GLM(y, ROWS, theirs, var_weights=WEIGHT).fit(tol=1e-13)
    assert_allclose(unpenalised(family or theirs).fit(X, y, WEIGHT).predict(X), expected.mu, rtol=1e-6)


def test_an_exposure_is_an_offset():
    exposure = np.random.default_rng(1).uniform(0.2, 5, 300)
    expected = sm.GLM(COUNT, ROWS, sm.families.Poisson(), exposure=exposure).fit(tol=1e-13)
    rates = unpenalised("poisson").fit(X, COUNT, exposure=exposure).predict(X)
    assert_allclose(rates * exposure, expected.mu, rtol=1e-6)


@pytest.mark.parametrize("time", [TIME, np.ceil(3 * TIME)])
def test_cox_is_that_of_statsmodels_with_efrons_rule(time):
    expected = sm.PHReg(time, ROWS[:, 1:], EVENT, ties="efron").fit()
    model = unpenalised("cox").fit(X, time, event=EVENT).model_
    assert_allclose(model.coefficients, [0, *expected.params], atol=1e-6)
    assert_allclose(model.fit.inverse[1:, 1:], expected.cov_params(), atol=1e-6)


@pytest.mark.parametrize("time", [TIME, np.ceil(3 * TIME)])
def test_a_cox_score_residual_is_the_pull_of_that_rows_weight(time):
    def fitted(weight):
        return unpenalised("cox").fit(X, time, weight, event=EVENT)

    fit = fitted(np.ones(300))
    matrix = BASIS.matrix(FEATURES.values)
    scores = fit.model_.family.score_rows(matrix, fit.outcome_, fit.predict(X, scale="link"))
    assert_allclose(scores.sum(axis=0), 0, atol=1e-5)
    for row in (EVENT.argmax(), EVENT.argmin()):
        moved = fitted(1 + 0.01 * (np.arange(300) == row)).model_.coefficients - fit.model_.coefficients
        assert_allclose(moved / 0.01, fit.fit_.inverse @ scores[row], atol=2e-4)


@pytest.mark.parametrize(("family", "y"), [("binomial", 0.1 + 0.8 * YES), ("poisson", COUNT + 1)])
def test_weights_are_the_derivative_of_the_prediction(family, y):
    frozen = gs.Additive(family=family).fit(X, y, WEIGHT).frozen()
    fit, nudge = frozen.fit(X, y, WEIGHT), 1e-4 * np.cos(np.arange(300))
    before, expected = fit.predict(X[:9]), fit.weights(X[:9]) @ nudge
    assert_allclose(frozen.fit(X, y + nudge, WEIGHT).predict(X[:9]) - before, expected, rtol=1e-3)


@pytest.mark.parametrize("groups", [None, np.arange(300) % 20])
def test_held_out_risks_are_near_those_of_a_fit_without_the_rows(groups):
    fit = gs.Additive(family="binomial").fit(X, YES, groups=groups)
    left_out = np.arange(300) == 0 if groups is None else groups == 0
    refit = gs.Additive(family="binomial", basis=fit.basis_, smoothing=fit.smoothing_)
    expected = refit.fit(X[~left_out], YES[~left_out]).predict(X[left_out])
    moved = np.abs(fit.predict(X[left_out]) - expected).max()
    assert_allclose(fit.held_out_predictions()[left_out], expected, atol=0.1 * moved)


def test_overdispersion_is_estimated():
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, (4000, 1))
    counts = rng.poisson(np.exp(1 + x[:, 0]) * rng.gamma(2, 0.5, 4000))
    assert gs.Additive(family="negative_binomial").fit(x, counts).model_.family.law.alpha == pytest.approx(
        0.5, abs=0.07
    )


@pytest.mark.parametrize("family", ["gamma", "tweedie", "poisson"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_units_of_an_amount_do_not_matter(family, unit):
    plain, scaled = (gs.Additive(family=family).fit(X, AMOUNT * k).predict(X) / k for k in (1, unit))
    assert_allclose(scaled, plain, rtol=1e-4)


@pytest.mark.parametrize("cautious", [False, True])
def test_separated_outcomes_give_finite_log_odds(cautious):
    for y in (X.a > 0, np.arange(300) == X.a.argmax(), np.zeros(300)):
        fit = gs.Additive(family="binomial", cautious=cautious).fit(X, y)
        assert np.abs(fit.predict(X, scale="link")).max() < 60
        assert np.mean(np.abs(fit.predict(X) - y)) < 0.03


def test_a_fit_comes_back_from_a_start_that_is_sure_and_wrong():
    matrix, ones = BASIS.matrix(FEATURES.values), np.ones(300)
    model = unpenalised("binomial").fit(X, np.zeros(300)).model_
    for _ in range(10):
        model = model.refit(matrix, Outcome(YES, ones), steps=1)
    assert_allclose(model.coefficients, sm.GLM(YES, ROWS, sm.families.Binomial()).fit().params, atol=1e-6)


def test_random_intercepts_are_those_of_a_mixed_model():
    rng, school = np.random.default_rng(3), np.arange(300) % 30
    y = ETA + rng.normal(size=30)[school] + rng.normal(0, 0.5, 300)
    expected = sm.MixedLM(y, ROWS, school).fit()
    outcome = Outcome(y, np.ones(300), groups=school)
    model = fit_model(BASIS, BASIS.matrix(FEATURES.values), outcome, as_family(None), np.zeros(4), exact=True)
    assert_allclose(model.coefficients, expected.fe_params, atol=1e-3)
    assert model.intercept_variance == pytest.approx(expected.cov_re[0, 0], rel=0.01)
    assert_allclose(model.intercepts, [own.iloc[0] for own in expected.random_effects.values()], atol=2e-3)


def test_intercepts_that_leave_no_noise_are_no_trouble():
    rng, home = np.random.default_rng(5), np.arange(300) // 3
    shared = rng.normal(size=(100, 2))[home]
    features = Features.from_array(shared[:, [0, 0, 0]] * [1, 2, 3])
    model = select_model(features, Outcome(shared.sum(axis=1), np.ones(300), groups=home), as_family(None))
    assert_allclose(model.predictor(features.values) + model.intercepts[home], shared.sum(axis=1), atol=1e-3)


def test_posterior_draws_have_the_covariance_of_statsmodels():
    expected = sm.GLM(YES, ROWS, sm.families.Binomial()).fit()
    model, rng = unpenalised("binomial").fit(X, YES).model_, np.random.default_rng(4)
    draws = np.array([model.draw(rng).coefficients for _ in range(4000)])
    assert_allclose(np.cov(draws.T), expected.cov_params(), atol=0.1 * expected.bse.min() ** 2)


@pytest.mark.parametrize(
    ("family", "y", "extras", "message"),
    [
        ("binomial", COUNT, {}, "binomial family takes two values"),
        ("gamma", YES, {}, "'tweedie' allows zeros"),
        ("poisson", ETA, {}, "0 or more"),
        ("logistic", YES, {}, "family is 'logistic'"),
        ("cox", TIME, {}, "needs event="),
        ("cox", TIME, {"event": 0 * EVENT}, "at least one event"),
        ("cox", TIME, {"event": EVENT + 1}, "not 0 or 1"),
        ("binomial", YES, {"exposure": AMOUNT}, "log link"),
        ("poisson", COUNT, {"exposure": YES}, "0 or less"),
    ],
)
def test_an_outcome_that_the_family_cannot_give_is_refused(family, y, extras, message):
    with pytest.raises(gs.DataError, match=message):
        gs.Additive(family=family).fit(X, y, **extras)
