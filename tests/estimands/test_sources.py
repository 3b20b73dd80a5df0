"""The same analyses on imputations and on imputed fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gapsmooth as gs

RNG, N = np.random.default_rng(0), 400
FULL = pd.DataFrame({"x": RNG.normal(size=N), "w": RNG.uniform(5, 20, N), "side": RNG.choice(["l", "r"], N)})
SHARED = RNG.normal(size=N)
FULL["a"], FULL["b"] = (10 + FULL.x + 2 * SHARED + RNG.normal(0, 0.6, N) for _ in range(2))
FULL["group"] = np.where(SHARED + RNG.normal(size=N) > 0, "high", "low")
TOGETHER = RNG.random(N) < 0.3
FRAME = FULL.assign(
    a=FULL.a.mask(TOGETHER), b=FULL.b.mask(TOGETHER), group=FULL.group.mask(RNG.random(N) < 0.1)
)
DESIGN = gs.Design(FRAME, "w")

ANALYSES = {
    "domain": lambda s: s.mean("a", by="group"),
    "subpopulation": lambda s: s.total("b", where=lambda frame: frame.a > 10),
    "quantile": lambda s: s.quantile("a", by="group"),
    "standardised": lambda s: s.mean("a", standardize={"group": {"high": 1, "low": 3}}),
    "table": lambda s: s.table("group", "side", where=lambda frame: frame.a > 9),
    "correlation": lambda s: s.correlation("a", "b"),
    "gini": lambda s: s.gini("a", by="group"),
    "poverty": lambda s: s.poverty_rate("a", 0.8, by="group"),
    "model": lambda s: s.glm("group ~ a + x", family="binomial"),
    "arithmetic": lambda s: s.mean("a", by="group") - s.mean("b", by="group"),
}


def quick(design=DESIGN, items=("a", "b", "group"), **options):
    return gs.impute(
        design,
        items if isinstance(items, str) else list(items),
        learner=gs.Linear(),
        m=4,
        n_jobs=1,
        **options,
    )


@pytest.fixture(scope="module")
def fits():
    return quick()


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_that_joins_gaps_is_rubins_rules_on_the_joint_imputations(fits, name):
    analysis = ANALYSES[name]
    parts = [analysis(DESIGN.with_frame(frame)) for frame in fits.imputations]
    estimates, variances = np.array([[part.estimate, part.se**2] for part in parts]).swapaxes(0, 1)
    total = variances.mean(axis=0) + 1.25 * estimates.var(axis=0, ddof=1)
    for source in (fits, fits["b"], fits.imputations):
        found = analysis(source)
        assert_allclose([found.estimate, found.se**2], [estimates.mean(axis=0), total])


@pytest.mark.parametrize("name", ANALYSES)
def test_with_nothing_missing_every_source_gives_the_designs_answer(name):
    design = gs.Design(FULL, "w")
    expected = ANALYSES[name](design)
    for source in (quick(design), gs.Imputations.from_completed(design, [FULL, FULL])):
        found = ANALYSES[name](source)
        assert_allclose([found.estimate, found.se, found.df], [expected.estimate, expected.se, expected.df])


def test_an_items_own_estimates_need_no_joint_imputation():
    fits = quick()
    fit = fits["a"]
    pairs = [
        (fits.mean("a", by="side"), fit.mean(by="side")),
        (fit.quantile("a", 0.25), fit.quantile(0.25)),
        (fit.ratio("a", "b"), fit.ratio(fits["b"])),
        (fit.proportion("group"), fits["group"].proportion()),
        (fits.total("a") / fits.total("b"), fit.ratio("b")),
        (fits.poverty_rate("a", 0.8), fit.poverty_rate(0.8)),
        (fits.gini("a"), fit.gini()),
    ]
    for a, b in pairs:
        assert_allclose([a.estimate, a.se, a.naive_se], [b.estimate, b.se, b.naive_se])
    assert_allclose(fits.table("group", "side").to_wide().sum(axis=1), fits.proportion("group").estimate)
    assert_allclose(fits.table("group", "side").test(), fits.table("side", "group").test())
    assert "imputations" not in vars(fits)


def test_arithmetic_across_the_two_routes_keeps_both_estimates(fits):
    overall, groups = fits.mean("a"), fits.mean("a", by="group")
    gaps = groups - overall
    assert_allclose(gaps.estimate, groups.estimate - overall.estimate)
    assert_allclose(gaps.se, (groups - fits.imputations.mean("a")).se)


def test_the_completed_file_is_a_joint_imputation_and_keeps_the_items_relation(fits):
    completed = pickle.loads(pickle.dumps(fits)).completed()
    pd.testing.assert_frame_equal(completed[list(FRAME)], fits.imputations[0])
    assert completed.a_imputed.equals(FRAME.a.isna().rename("a_imputed"))
    assert completed[TOGETHER].a.corr(completed[TOGETHER].b) > 0.85
    gaps = DESIGN.with_frame(completed).mean("a").estimate - fits.mean("a").estimate
    assert abs(gaps) < 0.15 * fits.mean("a").se
    assert fits.completed(draws=False).a @ FRAME.w == pytest.approx(float(fits.total("a")))


def test_a_mask_made_before_imputation_is_refused(fits):
    for source in (fits, fits.imputations):
        for mask in (FRAME.a > 10, (FRAME.a > 10) & (FRAME.side == "l")):
            with pytest.raises(gs.DataError, match="lambda frame"):
                source.mean("b", where=mask)
        assert source.mean("b", where=(FRAME.x > 0) & (FRAME.side == "l")).n > 0
        assert source.mean("b", where=FRAME.a.notna()).n == FRAME.a.count()


def test_a_column_that_was_not_imputed_is_refused():
    with pytest.raises(gs.DataError, match=r"'group' is missing.*Impute it"):
        quick(items="a").mean(by="group")


def test_a_column_left_out_of_x_does_not_lose_its_association():
    frame = FRAME.assign(b=FULL.b)
    fit = quick(DESIGN.with_frame(frame), "a", x=["x"])
    with pytest.warns(gs.GapsmoothWarning, match="imputed again"):
        assert float(fit.correlation("a", "b")) == pytest.approx(FULL.a.corr(FULL.b), abs=0.04)


def test_a_follow_up_lost_with_an_item_does_not_steer_its_joint_imputation():
    smokes = np.arange(N) % 5 < 2
    frame = pd.DataFrame({"x": FULL.x, "smokes": 1.0 * smokes, "cigs": FULL.a.where(smokes)})
    frame.loc[TOGETHER, ["smokes", "cigs"]] = np.nan
    assert float(quick(frame, "smokes").imputations.mean("smokes")) == pytest.approx(
        frame.smokes.mean(), abs=0.05
    )


def test_a_question_is_analysed_among_those_who_were_asked():
    asked = FULL.x > 0
    frame = FRAME.assign(asked=asked, a=FRAME.a.where(asked, FULL.a - 10), group=FRAME.group.where(asked))
    design = DESIGN.with_frame(frame)
    imputations = gs.multiple_impute(design, 2, 1, eligible={"a": "asked", "group": "asked"}, n_jobs=1)
    for source in (imputations, quick(design, eligible={"a": asked, "group": lambda frame: frame.x > 0})):
        assert source.mean("a").n == asked.sum()
        assert abs(source.mean("b", by="group").n.sum() - asked.sum()) <= 1


def test_a_domain_that_some_imputations_lack_has_a_total_and_no_mean():
    frame = pd.DataFrame({"g": ["a", "a", "b", "b", "b", None], "h": list("xxxyyy"), "y": np.arange(6.0)})
    imputations = gs.Imputations.from_completed(frame, [frame.fillna({"g": level}) for level in "ab"])
    assert imputations.total("y", by=["g", "h"]).to_frame().estimate["a", "y"] == 2.5
    assert "in some imputations" in imputations.mean("y", by=["g", "h"]).notes["a", "y"]


def test_a_spline_has_the_same_knots_in_every_imputation(fits):
    model = fits.glm("x ~ center(a)")
    first = fits.imputations[0].a.mean()
    assert_allclose(model.estimate, fits.glm("x ~ I(a - first)").estimate)
    assert first != fits.imputations[1].a.mean()


def test_any_analysis_is_pooled_but_survey_weights_are_not_taken_for_counts(fits):
    plain = gs.Imputations.from_completed(FRAME, fits.imputations)
    pooled = plain.fit(lambda frame: smf.ols("a ~ x", frame).fit())
    assert_allclose(pooled.estimate, plain.glm("a ~ x").estimate)
    for analysis in (
        lambda frame: smf.glm("a ~ x", frame, family=sm.families.Gaussian(), freq_weights=frame.w).fit(),
        lambda frame: smf.wls("a ~ x", frame, weights=frame.w).fit(),
    ):
        with pytest.raises(gs.DataError, match=r"imputations\.glm"):
            fits.imputations.fit(analysis)
