import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import gapsmooth as gs
from tests.curves.outcomes import X, table, with_gaps

DATA = table()


def two_slopes(seed, gap, n=400):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(["a", "b"], n)})
    return frame.assign(y=frame.x * (0.3 + gap * (frame.g == "b")) + rng.normal(size=n))


@pytest.mark.parametrize("y", ["level", "yes"])
@pytest.mark.parametrize(
    "learner",
    [gs.Additive(interactions=[("x", "z"), ("x", "z", "g")]), gs.Forest(20)],
    ids=["additive", "forest"],
)
def test_an_average_is_the_weighted_mean_of_the_predictions(y, learner):
    curve = gs.regress(gs.Design(DATA, weights="w"), y, X, learner)
    expected = [np.average(curve.predict(DATA.assign(x=v, g="b")).estimate, weights=DATA.w) for v in (-1, 1)]
    assert_allclose(curve.effect("x", grid=[-1, 1], average=True, at={"g": "b"}).estimate, expected)


def test_the_variance_of_an_average_counts_the_curve_and_the_rows():
    curve = gs.regress(DATA, "yes", X, gs.Additive(interactions=[("x", "z")]))
    rows = DATA.assign(x=0.5)
    expected = curve.covariance(rows).to_numpy().mean() + curve.predict(rows).estimate.var(ddof=0) / len(DATA)
    assert_allclose(curve.effect("x", grid=[0.5], average=True).se ** 2, expected)


@pytest.mark.parametrize("y", ["level", "yes"])
def test_an_average_with_no_effect_to_remove_is_the_designs_own_mean(y):
    weights = DATA.w * np.where(DATA[y] > 0, 1, 4)
    design = gs.Design(DATA.assign(w=weights, one=1.0), weights="w", clusters="psu")
    ours = gs.regress(design, y, ["one", *X], gs.Linear()).effect("one", average=True)
    assert_allclose(ours.estimate, design.mean(y).estimate)
    assert_allclose(ours.se, design.mean(y).se, rtol=0.03)


def test_rows_without_an_outcome_still_count_in_an_average():
    data = DATA.assign(level=DATA.level.mask(DATA.z > 0.5))
    curve = gs.regress(data, "level", X, m=2, n_iter=1)
    expected = curve.predict(DATA.assign(x=0.0)).estimate.mean()
    assert curve.n_rows < 300
    assert_allclose(curve.effect("x", grid=[0], average=True).estimate, expected)


def test_an_average_takes_more_rows_than_a_contrast_may():
    curve = gs.regress(table(n=6000), "yes", ["x", "g"], gs.Linear())
    assert curve.effect("x", average=True).se.max() < 0.02


def test_the_average_slope_is_the_average_marginal_effect():
    theirs = smf.glm("I(1.0 * yes) ~ x + z + g", DATA, family=sm.families.Binomial()).fit().get_margeff()
    ours = gs.regress(DATA, "yes", X, gs.Linear()).slope("x", average=True)
    assert_allclose(ours.estimate, theirs.margeff[1], rtol=1e-4)
    assert_allclose(ours.se, theirs.margeff_se[1], rtol=0.02)


def test_a_slope_follows_the_derivative():
    x = np.random.default_rng(0).uniform(-2, 2, 1500)
    data = pd.DataFrame({"x": x, "y": np.sin(2 * x) + 0.1 * np.random.default_rng(1).normal(size=1500)})
    found = gs.regress(data, "y").slope("x", 0.99, True, grid=20)
    truth = 2 * np.cos(2 * found.index)
    assert ((found.lower < truth) & (truth < found.upper)).all() and found.se.median() < 0.15


def test_a_baseline_gives_the_contrast_and_is_itself_exact():
    curve, rows = (
        gs.regress(with_gaps(DATA), "yes", X, m=3, n_iter=1),
        pd.DataFrame({"x": [0.0, 1], "z": 0.5, "g": "a"}),
    )
    found = curve.effect("x", grid=[0, 1], baseline=0, at={"z": 0.5, "g": "a"}, scale="ratio")
    assert_frame_equal(found.reset_index(drop=True), curve.contrast(rows, rows[:1], scale="ratio"))
    assert found.iloc[0, :4].tolist() == pytest.approx([1, 0, 1, 1], abs=1e-12)


@pytest.mark.parametrize("learner", [None, gs.Additive(interactions=False), gs.Linear()], ids=repr)
def test_a_small_subgroup_difference_is_neither_shrunk_nor_taken_as_known(learner):
    data = two_slopes(0, 0.15)
    theirs = smf.ols("y ~ x * g", data).fit(cov_type="HC2")
    ours = gs.regress(data, "y", learner=learner).slope("x", average=True, by="g", versus="a").loc["b"]
    se = theirs.bse["x:g[T.b]"]
    assert abs(ours.estimate - theirs.params["x:g[T.b]"]) < 0.3 * se and 0.95 * se < ours.se < 1.3 * se


def test_the_covariance_leaves_room_for_a_pair_that_the_search_dropped():
    curve, signs = gs.regress(two_slopes(1, 0), "y"), np.array([1, -1, -1, 1])
    covariance = curve.covariance(pd.DataFrame({"x": [-1.0, 1, -1, 1], "g": list("aabb")}))
    assert curve.interactions == [] and signs @ covariance.to_numpy() @ signs > 0.1**2


def test_the_subgroup_test_spares_parallel_lines_and_finds_others():
    null, real = (
        [gs.regress(two_slopes(seed, gap), "y").test("x", by="g").p_value for seed in range(12)]
        for gap in (0, 0.5)
    )
    assert np.sum(np.less(null, 0.05)) <= 2 and np.sum(np.less(real, 0.05)) >= 10


def test_a_subgroup_average_is_over_its_own_rows():
    data = DATA.assign(z=DATA.z + 2 * (DATA.g == "b"))
    found = gs.regress(data, "level", X, gs.Linear()).effect("x", grid=[0], by="g", average=True)
    theirs = smf.ols("level ~ x * g + z", data).fit()
    assert found.index.names == ["g", "x"]
    assert_allclose(found.estimate, theirs.predict(data.assign(x=0)).groupby(data.g).mean(), atol=2e-3)


def test_a_number_makes_subgroups_at_its_quartiles_or_at_the_values_given():
    curve = gs.regress(DATA, "level", X)
    assert_allclose(
        curve.slope("x", average=True, by="z").index, DATA.z.quantile([0.25, 0.5, 0.75]), atol=0.02
    )
    assert curve.effect("g", by={"z": [-1, 1]}).index.tolist() == [(-1, "a"), (-1, "b"), (1, "a"), (1, "b")]


def test_the_summary_names_the_interactions_and_gives_ratios():
    data = DATA.assign(count=np.random.default_rng(0).poisson(np.exp(0.5 * DATA.x * DATA.z)))
    curve = gs.regress(data, "count", X, gs.Additive(interactions=[("z", "g")]), family="poisson")
    text = repr(curve.summary(by="g"))
    assert {("x", "z"), ("z", "g")} <= set(curve.interactions)
    assert all(words in text for words in ("x × z", "z × g", "Rate ratios", "b vs a", "differ by g"))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda curve: curve.effect("x", by="x"), "also the covariate"),
        (lambda curve: curve.effect("x", by="years"), "not a predictor"),
        (lambda curve: curve.effect("x", versus="a"), "needs by="),
        (lambda curve: curve.effect("x", by="z", versus=7), "subgroups"),
        (lambda curve: curve.effect("x", scale="ratio"), "'response', 'link'"),
        (lambda curve: curve.effect("x", baseline=0, scale="ratio"), "no ratio"),
        (lambda curve: curve.slope("g"), "baseline="),
        (lambda curve: curve.survival(DATA, 1), "Survival"),
        (lambda curve: curve.plot([("x", "x")]), "two different"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(ask, message):
    with pytest.raises(gs.DataError, match=message):
        ask(gs.regress(DATA, "level", X, gs.Linear()))
