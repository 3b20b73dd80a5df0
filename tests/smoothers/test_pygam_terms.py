import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import gapsmooth as gs
from tests.smoothers.contract import X, Y

pytest.importorskip("pygam", reason="pyGAM needs a Python before 3.15")
from pygam import LinearGAM, f, l, s, te

MGCV = json.loads((Path(__file__).parents[2] / "r_compat/recorded/additive.json").read_text())
DATA = pd.DataFrame(MGCV["data"])
PREDICTORS = DATA[["a", "b", "c", "g"]]


@pytest.mark.parametrize(
    "terms",
    [
        lambda: s(0, lam=3) + s(1, n_splines=9, lam=0.1) + l(2, lam=5) + f(3, lam=2),
        lambda: te(0, 2, n_splines=5, lam=[0.3, 2]) + s(1, spline_order=2) + f(3, coding="dummy"),
        lambda: (
            s(0, basis="cp", n_splines=8, penalties="derivative")
            + s(2, by=1, n_splines=6)
            + s(1, penalties="l2")
        ),
        lambda: te(s(0, n_splines=5), l(1)) + s(2, penalties=["derivative", "l2"], lam=[2, 0.1]),
    ],
)
def test_fixed_smoothing_agrees_with_pygam_inside_and_outside_the_data(terms):
    values, weight = PREDICTORS.to_numpy(), DATA.w / DATA.w.mean()
    queries = np.vstack([values, values * [1, 1.3, 1.2, 1]])
    theirs = LinearGAM(terms()).fit(values, DATA.y, weights=weight)
    ours = gs.Additive(terms(), smoothing="terms").fit(values, DATA.y, weight)
    assert_allclose(ours.predict(queries), theirs.predict(queries), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "terms", "weight"),
    [
        ("additive", s("a", n_splines=12) + s("b", n_splines=12) + l("c", penalties=None) + f("g"), DATA.w),
        ("tensor", te("a", "c", n_splines=6) + s("b", n_splines=12), np.ones(len(DATA))),
    ],
)
def test_reml_agrees_with_mgcv_on_the_same_basis(model, terms, weight):
    fit = clone(gs.Additive(terms, select=False)).fit(PREDICTORS, DATA.y, weight)
    assert_allclose(fit.predict(PREDICTORS), MGCV[model]["fitted"], atol=1e-4)
    assert fit.fit_.edf == pytest.approx(MGCV[model]["edf"], abs=0.005)
    assert fit.fit_.scale * weight.mean() == pytest.approx(MGCV[model]["scale"], rel=1e-4)


def test_a_cyclic_fit_does_not_depend_on_where_the_cycle_starts():
    x, noise = np.random.default_rng(0).random((2, 200, 1))
    y, term = (np.sin(2 * np.pi * x) + noise).ravel(), s(0, basis="cp", edge_knots=[0, 1])
    first, turned = (gs.Additive(term).fit(at, y).predict(at) for at in (x, (x + 0.25) % 1))
    assert_allclose(first, turned, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": s("smooth", constraints="monotonic_inc")}, "'monotonic_inc'.*not linear in y"),
        ({"terms": te("smooth", "gappy", constraints=[None, "convex"])}, "'convex'"),
        ({"terms": s("group")}, "'group' holds categories"),
        ({"terms": s("smoth")}, "'smoth' is not a predictor"),
        ({"terms": "s(0)"}, "Give pyGAM terms"),
        ({"terms": te(0, 1, n_splines=100)}, "10,000 coefficients"),
    ],
)
def test_bad_terms_are_refused_by_name(options, message):
    with pytest.raises(gs.DataError, match=message):
        gs.Additive(**options).fit(X, Y)
