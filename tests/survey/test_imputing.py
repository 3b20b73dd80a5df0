import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import gapsmooth as gs
from tests.survey.samples import quick, survey

FRAME = survey().drop(columns="full")
GAP = FRAME.y.isna()


def test_unusable_columns_are_left_out_with_a_reason():
    rng = np.random.default_rng(0)
    frame = FRAME.assign(
        serial=np.arange(400) * 3 + 1000,
        person_id=rng.choice(10**9, 400, replace=False),
        name=[f"n{i}" for i in range(400)],
        log_y=np.log(FRAME.y + 20),
        status=np.where(GAP, "refused", "answered"),
        reason=pd.Series("asleep", index=FRAME.index).where(GAP),
        one=1,
        turnover=np.sort(rng.lognormal(15, 1, 400).round()),
    )
    fit = quick(frame, x=None)
    assert fit.predictors == ["a", "b", "region", "turnover", "(design weight)"]
    assert set(fit.left_out) == {"serial", "person_id", "name", "log_y", "status", "reason", "one"}
    assert "log_y (made from 'y'" in " ".join(str(fit.summary()).split())


def test_gaps_copies_and_new_levels_among_predictors_are_imputed():
    frame = FRAME.assign(twin=FRAME.a, b=FRAME.b.mask(np.arange(400) % 5 == 0))
    frame.loc[frame.index[GAP][:3], "region"] = "unseen"
    fit = quick(frame, x=None, learner=None)
    assert np.isfinite(fit.completed().y).all()
    assert fit.diagnostics.unsupported[:3].all()


def test_an_item_that_is_nearly_a_multiple_of_a_predictor_is_recovered():
    frame = FRAME.assign(y=(2 * FRAME.a).mask(GAP))
    assert np.abs(quick(frame, learner=None).completed().y - 2 * FRAME.a).max() < 0.01


def test_nonrespondents_unlike_every_respondent_are_flagged():
    frame = FRAME.assign(y=FRAME.y.mask(FRAME.b > 2.4))
    fit = quick(frame)
    assert "unlike every respondent" in " ".join(fit.summary().cautions)
    assert "unsupported" in [text.get_text() for text in fit.plot().axes[1].get_legend().get_texts()]
    assert not quick(FRAME).summary().cautions


def test_no_caution_fires_on_chance():
    two_gaps = survey().assign(psu=np.arange(400) % 20, y=lambda frame: frame.full.mask(frame.index < 2))
    assert not quick(two_gaps, design={"clusters": "psu"}).summary().cautions
    wide = pd.DataFrame(np.random.default_rng(0).standard_t(3, (50, 30))).add_prefix("x")
    assert (
        not quick(wide.assign(y=wide.x0.mask(wide.index % 2 == 0) + wide.x1), x=list(wide)[1:], design={})
        .summary()
        .cautions
    )


def test_gaps_in_one_psu_are_flagged():
    frame = survey().assign(psu=np.arange(400) % 10)
    frame["y"] = frame.full.mask((frame.psu == 3) | (frame.index % 37 == 0))
    assert "One PSU" in " ".join(quick(frame, design={"clusters": "psu"}).summary().cautions)


def test_a_spike_at_a_missing_code_stops_the_call():
    with pytest.raises(gs.DataError, match="99999"):
        quick(FRAME.assign(y=FRAME.y.mask(FRAME.index < 9, 99999)))


def test_labels_stay_text_in_html_and_plots():
    label = "<b>$\\bad{y$"
    fit = quick(FRAME.rename(columns={"y": label}), y=label)
    assert "<b>" not in fit._repr_html_()
    fit.plot().canvas.draw()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": np.nan}, {}, "'y' has 0 observed"),
        ({"y": FRAME.a.where(FRAME.index < 4)}, {}, "at least 20"),
        ({"y": FRAME.y.astype(object).mask(FRAME.index == 7, "n/k")}, {}, "'n/k' in row 7"),
        ({"a": FRAME.a.mask(FRAME.index == 2, np.inf)}, {}, "'a' is infinite in row 2"),
        ({}, {"y": "Y"}, "Did you mean 'y'"),
        ({}, {"y": "w"}, "declares the design"),
        ({}, {"x": ["a", "y"]}, "both the item and a predictor"),
        ({}, {"method": "hotdeck"}, "'targeted', 'plugin'"),
        ({}, {"learner": LogisticRegression()}, "regressor"),
        ({}, {"learner": Ridge(), "method": "plugin"}, "needs a smoother's weights"),
        ({}, {"eligible": "b"}, "neither True nor False"),
        ({"region": FRAME.region.mask(FRAME.index == 1)}, {"domains": "region"}, "planned domain"),
    ],
)
def test_bad_input_names_its_cause(change, options, message):
    with pytest.raises(gs.DataError, match=message):
        quick(FRAME.assign(**change), **options)


def error_in_standard_errors(frame, truth, **options):
    mean = quick(frame, design=options.pop("design", {}), learner=None, **options).mean()
    return abs(float(mean) - truth) / mean.se[0]


def test_many_strata_are_offered_to_the_learner():
    """Ignoring them would put the mean about ten standard errors off."""
    rng = np.random.default_rng(0)
    stratum, effect = np.arange(2400) % 60, rng.normal(size=60)
    y = effect[stratum] + rng.normal(size=2400)
    frame = pd.DataFrame(
        {"h": stratum, "y": np.where(rng.random(2400) < 0.6 + 0.3 * np.tanh(effect[stratum]), y, np.nan)}
    )
    assert error_in_standard_errors(frame, y.mean(), x=[], design={"strata": "h"}) < 3


def test_recoded_copies_of_the_item_are_left_out():
    bracket = (
        pd.qcut(FRAME.y, 12, labels=list("abcdefghijkl")).cat.add_categories("refused").fillna("refused")
    )
    frame = FRAME.assign(
        y=FRAME.y.clip(0), bracket=bracket, zeroed=FRAME.y.clip(0).fillna(0), web=GAP | (FRAME.b > 2)
    )
    assert list(quick(frame, x=None).left_out) == ["bracket", "zeroed"]
    with pytest.warns(gs.GapsmoothWarning, match="'zeroed' is left out"):
        quick(frame, x=["a", "zeroed"])


def test_a_domain_has_only_the_degrees_of_freedom_of_its_respondents():
    size = pd.Series("rest", index=FRAME.index)
    size[FRAME.index[GAP][:20]] = ["one", "five"] * 10
    size[FRAME.index[~GAP][:6]] = ["one"] + ["five"] * 5
    means = quick(FRAME.assign(size=size), domains="size").mean(by="size")
    assert means.to_frame().df["five"] <= 4
    assert np.isnan(means.to_frame().lower["one"])
    assert "one PSU" in means.notes["one"]


def test_the_order_of_columns_changes_nothing():
    assert float(quick(FRAME, x=None).mean()) == float(quick(FRAME.iloc[:, ::-1], x=None).mean())
