import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gapsmooth as gs


def table(n=4000, seed=0):
    """Response depends strongly on x, and so does the item."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "age": rng.integers(0, 80, n)})
    full = 2 * frame.x + frame.z + rng.normal(size=n)
    return frame.assign(y=full.where(rng.random(n) < expit(0.8 + 1.2 * frame.x))), full.mean(), rng


def impute(frame):
    return gs.impute(frame, "y", learner=gs.Linear(), n_jobs=1)


def test_response_may_depend_on_a_predictors_unreported_value():
    """With its gaps as a level, the mean is about five standard errors too high."""
    frame, truth, rng = table()
    known, fit = impute(frame).mean(), impute(frame.assign(x=frame.x.mask(rng.random(len(frame)) < 0.3)))
    assert abs(float(fit.mean()) - truth) < 1.5 * fit.mean().se[0]
    assert known.se[0] < fit.mean().se[0] < 1.4 * known.se[0]
    assert fit.summary().facts["Gaps drawn"].startswith("x")
    assert fit.completed().y.mean() == pytest.approx(float(fit.mean()))
    assert fit.respondent_weights @ frame.y.dropna() == pytest.approx(float(fit.total()))


def test_those_who_broke_off_are_not_taken_for_refusers():
    """Drawn like the refusers' x, theirs would put the mean about eight standard errors too low."""
    frame, truth, rng = table()
    frame.loc[rng.random(len(frame)) < 0.25, ["x", "y"]] = np.nan
    mean = impute(frame).mean()
    assert abs(float(mean) - truth) < 2 * mean.se[0]


def test_a_question_that_was_not_asked_is_not_drawn():
    frame, _, _ = table(2000)
    assert "Gaps drawn" not in impute(frame.assign(x=frame.x.where(frame.age >= 25))).summary().facts


@pytest.mark.parametrize("slope", [0, 1])
def test_a_predictor_that_is_missing_along_with_the_item_costs_no_precision(slope):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["z", "y", "twin"])
    frame["twin"] += 3 * slope * frame.y
    chance = rng.random(3000)
    frame = frame.assign(y=frame.y.mask(chance < 0.2), twin=frame.twin.mask(chance < 0.225))
    without, added = impute(frame.drop(columns="twin")).mean(), impute(frame).mean()
    assert added.se[0] < 1.05 * without.se[0]
    assert abs(float(added) - float(without)) < 0.3 * without.se[0]


@pytest.mark.parametrize("is_count", [False, True])
def test_a_follow_up_that_is_lost_with_its_filter_does_not_predict_it(is_count):
    """Among respondents its gap means "never", which would then be every nonrespondent's answer."""
    rng = np.random.default_rng(0)
    days = (rng.random(1000) < 0.55) * (rng.integers(1, 8, 1000) if is_count else 1.0)
    frame = pd.DataFrame({"z": rng.normal(size=1000), "y": days, "drinks": rng.gamma(3, size=1000)})
    frame.loc[days == 0, "drinks"] = np.nan
    frame.loc[rng.random(1000) < 0.2, ["y", "drinks"]] = np.nan
    fit = impute(frame)
    assert "asked only after" in fit.left_out["drinks"]
    assert abs(float(fit.mean()) - days.mean()) < fit.mean().se[0]


def test_a_derived_column_does_not_predict_its_own_source():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((600, 2)) < 0.5, columns=["a", "b"]).astype("boolean")
    frame = frame.mask(rng.random((600, 2)) < 0.3).assign(z=rng.normal(size=600))
    plain, declared = (
        gs.impute(frame, ["a", "b"], learner=gs.Linear(), derived=derived)["a"]
        for derived in (None, {"either": lambda rows: rows.a | rows.b})
    )
    assert float(declared.mean()) == float(plain.mean())
