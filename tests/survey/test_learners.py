import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gapsmooth as gs
from gapsmooth.survey import preparing
from tests.survey.samples import quick, survey

FRAME = survey().assign(w=lambda frame: frame.w**3)
GAP = FRAME.y.isna()
SCALED = make_pipeline(StandardScaler(), LinearRegression())
WRAPPED = [
    SCALED,
    GridSearchCV(LinearRegression(), {"fit_intercept": [True]}, cv=2),
    TransformedTargetRegressor(SCALED, transformer=StandardScaler()),
    VotingRegressor([("line", LinearRegression())]),
    make_pipeline(
        ColumnTransformer([("region", OneHotEncoder(), ["region"])], remainder="passthrough"),
        LinearRegression(),
    ),
]


@pytest.mark.parametrize("learner", WRAPPED, ids=lambda learner: type(learner).__name__)
def test_a_wrapped_learner_gets_the_design_weights_and_column_names(learner):
    bare = quick(FRAME, learner=LinearRegression()).completed().y
    assert_allclose(quick(FRAME, learner=learner).completed().y, bare, atol=1e-5)


def test_the_summary_says_when_a_learner_takes_no_weights():
    learner = make_pipeline(StandardScaler(), KNeighborsRegressor())
    assert "takes no weights" in quick(FRAME, learner=learner).summary().facts["Method"]


@pytest.mark.parametrize("learner", [None, gs.Forest(30), gs.Neighbors(), KNeighborsRegressor(1)], ids=repr)
@pytest.mark.parametrize("supplied_replicates", [False, True])
def test_whole_psus_are_held_out(learner, supplied_replicates):
    """x only tells the PSU. Held out by rows, it would seem to predict both the item and who responds."""
    rng = np.random.default_rng(0)
    psu = np.repeat(np.arange(40), 10)
    y = np.where(rng.random(40) < 0.3, np.nan, rng.normal(size=40))[psu] + rng.normal(0, 0.1, 400)
    design = gs.Design(
        pd.DataFrame({"psu": psu, "x": rng.random(40)[psu], "y": y, "w": 1.0}), "w", clusters="psu"
    )
    if supplied_replicates:
        weights = design.as_replicates().replicates.weights
        design = gs.Design(design.frame, "w", replicate_weights=weights, replicate_type="JK1")
    fit = gs.impute(design, "y", ["x"], learner=learner, n_jobs=1)
    assert fit.diagnostics.held_out_r2 < 0.3
    assert np.corrcoef(fit.response_probabilities, ~np.isnan(y))[0, 1] < 0.5
    assert fit.mean().se[0] > 0.85 * design.frame.groupby("psu").y.mean().sem()


def test_no_respondent_is_predicted_from_its_own_answer():
    noise = pd.Series(np.random.default_rng(7).normal(size=len(FRAME)))
    assert (
        quick(
            FRAME.assign(y=noise.mask(GAP)), design={}, learner=gs.Stack([gs.Forest(30)])
        ).diagnostics.held_out_r2
        < 0.02
    )


def test_an_amount_gets_a_log_link_and_an_interval_that_follows_its_skew():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(1500, 3)), columns=list("abc"))
    y = np.exp(0.7 * x.sum(axis=1)) * rng.gamma(10, 0.1, 1500)
    fit = gs.impute(x.assign(y=y.mask(rng.random(1500) < expit(x.a - 0.8))), "y", n_jobs=1)
    mean = fit.mean()
    assert fit.learner_.mix_[2] > 0.5
    assert mean.upper[0] - float(mean) > 1.05 * (float(mean) - mean.lower[0])
    assert mean.lower[0] < y.mean() < mean.upper[0]


def test_a_log_link_that_fits_badly_does_not_inflate_the_error():
    rng = np.random.default_rng(0)
    parts = pd.DataFrame(rng.lognormal(9, 0.8, (800, 2)) * (rng.random((800, 2)) < 0.4), columns=["a", "b"])
    frame, chance = parts.assign(y=parts.a + parts.b), rng.random(800)
    frame.loc[chance < 0.1, ["a", "b"]] = np.nan
    mean = gs.impute(frame.assign(y=frame.y.mask(abs(chance - 0.1) < 0.05)), "y", ["a", "b"], n_jobs=1).mean()
    assert mean.se[0] < 1.25 * frame.y.sem()


@pytest.mark.parametrize("learner", [None, LogisticRegression(max_iter=500)], ids=repr)
def test_many_levels_are_fitted_together(learner):
    frame = survey(1200)
    levels = pd.qcut(frame.full, 8, labels=list("hcafbgde")).astype(str)
    fit = quick(frame.assign(y=levels.mask(frame.y.isna())), design={}, learner=learner)
    shares = fit.proportion()
    assert (np.abs(shares.estimate - 1 / 8) < 2.5 * shares.se).all()
    assert fit.diagnostics.held_out_r2 > 0.2
    assert learner is not None or len(fit.learner_) == 3


def test_a_very_large_table_still_adjusts_for_its_minor_predictors(monkeypatch):
    monkeypatch.setattr(preparing, "MOST_CELLS", 1)
    monkeypatch.setattr(preparing, "FEWEST_STRONG", 1)
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(3000, 4)), columns=list("abcd"))
    y = 2 * x.c + x.a + rng.normal(size=3000)
    fit = gs.impute(x.assign(y=y.mask(rng.random(3000) < expit(x.a - 0.8))), "y", n_jobs=1)
    assert (fit.learner_.features_.names, sorted(fit.predictors)) == (["c"], list("abcd"))
    assert abs(float(fit.mean()) - y.mean()) < 1.5 * fit.mean().se[0]


def test_one_of_several_items_gives_its_learner_on_request():
    fit = quick(FRAME.assign(z=FRAME.a.mask(FRAME.index % 9 == 0)), ["y", "z"], x=["b"])["z"]
    before = fit.mean().to_frame()
    assert isinstance(fit.learner_, gs.Forest)
    pd.testing.assert_frame_equal(fit.mean().to_frame(), before)
