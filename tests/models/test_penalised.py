"""The basis, the penalised fit and the REML search, used on their own."""

import numpy as np
import pytest
from scipy.optimize import minimize

from gapsmooth.data.features import Features
from gapsmooth.models.building import Shapes
from gapsmooth.models.penalised import NormalEquations, PenalisedFit
from gapsmooth.models.plan import Plan
from gapsmooth.models.reml import fit_reml
from tests.smoothers.contract import WEIGHT, X, Y

FEATURES = Features.from_frame(X)
BASIS = Plan(interactions=[("smooth", "gappy"), ("smooth", "group")]).basis(FEATURES, Shapes(FEATURES))
ROWS = BASIS.rows(FEATURES.values)
EQUATIONS = NormalEquations(ROWS.T * WEIGHT @ ROWS, WEIGHT * Y @ ROWS, WEIGHT @ Y**2, len(Y))


def mixed_model_criterion(smoothing):
    """-2 log restricted likelihood from the n by n covariance of y, with the scale profiled out."""
    covariance = np.diag(1 / WEIGHT) + (ROWS[:, 1:] / (smoothing @ BASIS.penalties)[1:]) @ ROWS[:, 1:].T
    inverse = np.linalg.inv(covariance)
    residuals = Y - inverse.sum(axis=0) @ Y / inverse.sum()
    spread = np.linalg.slogdet(covariance)[1] + np.log(inverse.sum()) + np.log(WEIGHT).sum()
    return (len(Y) - 1) * np.log(residuals @ inverse @ residuals) + spread


def test_criterion_is_that_of_the_mixed_model():
    smoothing = np.random.default_rng(0).lognormal(2, 2, len(BASIS.penalties))
    fit = PenalisedFit(EQUATIONS, BASIS.penalties, smoothing)
    assert fit.criterion == pytest.approx(mixed_model_criterion(smoothing), abs=1e-7)
    gram = ROWS.T * WEIGHT @ ROWS
    assert fit.edf == pytest.approx(
        np.linalg.solve(gram + np.diag(smoothing @ BASIS.penalties), gram).trace()
    )


def test_a_general_optimiser_does_no_better():
    start = np.zeros(len(BASIS.penalties))
    best = minimize(
        lambda logs: PenalisedFit(EQUATIONS, BASIS.penalties, np.exp(logs)).criterion,
        start,
        bounds=[(-12, 22)] * len(start),
    )
    assert fit_reml(EQUATIONS, BASIS.penalties).criterion < best.fun + 0.01
