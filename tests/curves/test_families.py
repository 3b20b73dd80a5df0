import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import expit

import gapsmooth as gs
from gapsmooth.studies.curves_outcomes import time_to_event
from tests.curves.outcomes import OUTCOMES, X, predictor, table, with_gaps

DATA = table()
NEW = pd.DataFrame({"x": [-1.0, 0, 1], "z": [0.5, 0, -1], "g": list("aab")})
LAWS = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
}


@pytest.mark.parametrize("name", LAWS)
def test_a_linear_learner_is_the_generalised_linear_model(name):
    options = OUTCOMES[name]
    exposure = DATA.years if "exposure" in options else None
    theirs = smf.glm(f"I(1.0 * {options['y']}) ~ x + z + g", DATA, family=LAWS[name], exposure=exposure).fit(
        tol=1e-12
    )
    curve = gs.regress(DATA, x=X, learner=gs.Linear(), **options)
    assert curve.family == name
    expected = theirs.predict(NEW, **({} if exposure is None else {"exposure": np.ones(3)}))
    assert_allclose(curve.predict(NEW).estimate, expected, rtol=1e-6)
    ratio = curve.contrast(NEW.assign(x=NEW.x + 1), NEW, scale="ratio")
    assert_allclose(ratio.estimate, np.exp(theirs.params.x), rtol=1e-6)
    if name == "binomial":
        assert_allclose(ratio.se / ratio.estimate, theirs.bse.x, rtol=1e-6)
        assert_allclose(ratio[["lower", "upper"]].iloc[0], np.exp(theirs.conf_int().loc["x"]), rtol=2e-3)


def test_hazard_ratios_and_survival_are_those_of_a_cox_model():
    design = np.column_stack([DATA.x, DATA.z, DATA.g == "b"])
    theirs = sm.PHReg(DATA.time, design, DATA.died).fit()
    curve = gs.regress(DATA, gs.Survival("time", "died"), X, gs.Linear())
    assert_allclose(curve.effect("g", baseline="a").estimate, np.exp([0, theirs.params[2]]), rtol=1e-6)
    assert_allclose(curve.predict(DATA, scale="link").estimate.mean(), 0, atol=1e-10)
    risk = np.exp(design @ theirs.params)
    breslow = sum(1 / risk[DATA.time >= time].sum() for time in DATA.time[DATA.died & (DATA.time <= 1)])
    assert_allclose(curve.survival(DATA[:3], 1).estimate, np.exp(-breslow * risk[:3]), rtol=1e-6)


def test_the_error_of_a_survival_chance_comes_from_its_derivative_in_each_weight():
    small = DATA[:150]
    x, time, died = (small[label].to_numpy() for label in ("x", "time", "died"))
    at_risk = 1.0 * (time >= time[:, None])

    def chances(weight):
        def totals(slope, values):
            return at_risk @ (weight * np.exp(slope * x) * values)

        slope = brentq(lambda b: (weight * died) @ (x - totals(b, x) / totals(b, 1)), 0, 2, xtol=1e-14)
        baseline = (weight * died / totals(slope, 1)) @ (time[:, None] <= [0.5, 1.5])
        return np.exp(-np.outer(np.exp(slope * NEW.x[:2]), baseline)).ravel()

    derivatives = (np.array([chances(1 + 1e-6 * row) for row in np.eye(150)]) - chances(np.ones(150))) / 1e-6
    ours = gs.regress(small, gs.Survival("time", "died"), ["x"], gs.Linear()).survival(NEW[:2], [0.5, 1.5])
    assert_allclose(ours.se, np.linalg.norm(derivatives, axis=0), rtol=0.03)


def test_a_row_alone_at_a_very_high_hazard_spoils_neither_the_fit_nor_its_errors():
    for seed in (1, 4, 8):
        problem = time_to_event(np.random.default_rng([77, seed]), "skewed")
        curve = gs.regress(problem.full, gs.Survival("y", "event"))
        found = curve.contrast(problem.grid, problem.baseline, scale="link")
        assert found.se.max() < 0.4 and np.abs(found.estimate - problem.truth).max() < 0.8


@pytest.mark.parametrize("name", OUTCOMES)
def test_every_family_finds_the_effect_through_gaps_under_a_design(name):
    design = gs.Design(with_gaps(DATA), weights="w", clusters="psu")
    curve = gs.regress(design, x=X, m=3, n_iter=2, **OUTCOMES[name])
    found = curve.contrast(NEW[1:], NEW[:1], level=0.999, scale="link")
    truth = predictor(NEW)[1:] - predictor(NEW)[0]
    assert ((found.lower < truth) & (truth < found.upper)).all() and (found.se < 0.8).all()
    assert (found.df <= 39).all() and (found.fmi > 0).all()
    assert curve.test("x").p_value < 0.05


@pytest.mark.parametrize("learner", [None, gs.Kernel(), gs.Forest(30)], ids=repr)
def test_the_limits_of_a_rare_yes_are_chances(learner):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=300)})
    data["y"] = np.where(rng.random(300) < expit(-2.5 + 1.5 * data.x), "yes", "no")
    curve = gs.regress(data, "y", learner=learner)
    found = curve.predict(data)
    assert found.lower.min() >= 0 and found.upper.max() <= 1 and (found.upper > found.lower).mean() > 0.9
    assert "chance that y is yes" in repr(curve.summary())


def test_two_numbers_are_a_yes_or_no_unless_the_family_says_otherwise():
    coded = DATA.assign(yes=1 + DATA.yes)
    assert_allclose(*(gs.regress(own, "yes", X).predict(NEW).estimate for own in (coded, DATA)))
    assert gs.regress(coded, "yes", X, family="gaussian").predict(NEW).estimate.between(1, 2).all()
    assert gs.regress(DATA, "amount", X, gs.Additive(family="gamma")).family == "gamma"


def test_scales_agree_with_each_other():
    curve = gs.regress(DATA, "yes", X)
    chance, link = curve.predict(NEW), curve.predict(NEW, scale="link")
    assert_allclose(chance[["estimate", "lower", "upper"]], expit(link[["estimate", "lower", "upper"]]))
    assert_allclose(np.diag(curve.covariance(NEW)), chance.se**2)
    p = chance.estimate.to_numpy()
    expected = {
        "response": p[2] - p[0],
        "risk_ratio": p[2] / p[0],
        "ratio": p[2] / (1 - p[2]) * (1 - p[0]) / p[0],
    }
    for scale, value in expected.items():
        assert_allclose(curve.contrast(NEW[2:], NEW[:1], scale=scale).estimate, value)


def test_a_row_with_no_exposure_is_counted_and_not_fitted():
    idle = DATA.index < 7
    data = DATA.assign(years=DATA.years.mask(idle, 0), count=DATA["count"].mask(idle, 0))
    curve = gs.regress(data, "count", X, exposure="years")
    assert curve.n_rows == 393 and "7 of 400 rows have no exposure" in repr(curve.summary())


def test_em_follows_the_family():
    by_em, by_rubin = (
        gs.regress(with_gaps(DATA), "yes", X, missing=way, m=5, n_iter=2) for way in ("em", "multiple")
    )
    assert_allclose(by_em.predict(NEW).estimate, by_rubin.predict(NEW).estimate, atol=0.04)
    assert_allclose(
        *(own.effect("x", grid=[0], average=True).estimate for own in (by_em, by_rubin)), atol=0.03
    )


@pytest.mark.parametrize(("name", "label"), [("binomial", "chance that yes is 1"), ("cox", "hazard of died")])
def test_plots_are_on_the_outcomes_own_scale(name, label):
    curve = gs.regress(DATA, x=X, **OUTCOMES[name])
    figure = curve.plot(["x", ("x", "z"), ("g", "x")])
    figure.savefig(io.BytesIO(), dpi=20)
    assert label in figure.get_supylabel()
    assert_allclose(figure.axes[0].lines[0].get_ydata(), curve.effect("x", grid=100).estimate)
    assert figure.axes[1].get_ylabel() == "z" and figure.axes[2].get_legend().get_title().get_text() == "g"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "level", "family": "poisson"}, "0 or more"),
        ({"y": "claims", "family": "gamma"}, "tweedie"),
        ({"y": "level", "family": "logistic"}, "binomial"),
        ({"y": "time", "family": "cox"}, "Survival"),
        ({"y": "yes", "family": "binomial", "exposure": "years"}, "log link"),
        ({"y": "count", "exposure": "level"}, "is negative"),
        ({"y": "count", "exposure": "visits"}, "is 0 though"),
        ({"y": "count", "exposure": "years", "learner": gs.Forest()}, "Additive"),
        ({"y": gs.Survival("time", "died"), "family": "gamma"}, "Leave out family"),
        ({"y": gs.Survival("time", "died"), "missing": "em"}, "missing='multiple'"),
        ({"y": "amount", "family": "gamma", "learner": gs.Additive(family="poisson")}, "Give it once"),
    ],
)
def test_an_outcome_that_does_not_suit_its_family_is_refused(options, message):
    with pytest.raises(gs.DataError, match=message):
        gs.regress(DATA, x=X, **options)
