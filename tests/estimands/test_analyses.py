"""Models, tables, inequality and standardisation on complete data, against independent formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import gapsmooth as gs

SCHOOLS = gs.datasets.load("apistrat")
DESIGN = gs.Design(SCHOOLS, "pw", "stype", fpc="fpc")
CLUSTERED = gs.Design(gs.datasets.load("apiclus1"), "pw", clusters="dnum")
STANDARD = {"stype": {"E": 2, "H": 1, "M": 1}}


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize(
    ("formula", "name", "family"),
    [
        ("api00 ~ meals * stype", "gaussian", sm.families.Gaussian()),
        ("I(1 * (api00 > 650)) ~ meals + ell", "quasibinomial", sm.families.Binomial()),
        ("ell ~ np.log(enroll)", "poisson", sm.families.Poisson()),
    ],
)
def test_a_model_equals_statsmodels_with_clustered_errors(formula, name, family):
    frame = CLUSTERED.frame
    options = {"groups": frame.dnum, "use_correction": False}
    theirs = smf.glm(formula, frame, family=family).fit(cov_type="cluster", cov_kwds=options, tol=1e-13)
    ours = CLUSTERED.glm(formula, family=name).to_frame().loc[theirs.params.index]
    assert_allclose([ours.estimate, ours.se], [theirs.params, theirs.bse * np.sqrt(15 / 14)], 1e-6)
    assert (ours.df == 15 - len(ours)).all()


@pytest.mark.parametrize(
    "analysis",
    [
        lambda d: d.glm("awards ~ meals + ell", family="binomial"),
        lambda d: d.glm("api00 ~ ell", family="gamma", by="awards"),
        lambda d: d.correlation("api00", "ell", by="awards"),
        lambda d: d.gini("enroll", by="awards"),
        lambda d: d.mean("api00", by="awards", standardize=STANDARD),
        lambda d: d.table("stype", "awards"),
    ],
)
def test_variances_follow_from_the_estimates_own_derivatives(analysis):
    frame, step = SCHOOLS.assign(group=np.arange(200) % 6), 1e-5

    def with_group(group, factor):
        weights = frame.pw * np.where(frame.group == group, factor, 1)
        return analysis(gs.Design(frame.assign(pw=weights), "pw")).estimate

    design = gs.Design(frame, "pw", clusters="group")
    slopes = np.array([(with_group(g, 1 + step) - with_group(g, 1 - step)) / (2 * step) for g in range(6)])
    # A link that is not canonical has the expected information for the observed, as in R.
    tolerance = 0.1 if "Gamma" in analysis(design).title else 1e-5
    assert_allclose(analysis(design).se ** 2, 6 * slopes.var(axis=0, ddof=1), tolerance)
    dropped = np.array([with_group(group, 0) for group in range(6)])
    assert_allclose(analysis(design.as_replicates()).se ** 2, 5 * dropped.var(axis=0), 1e-6)


def test_a_list_of_terms_is_the_formula_and_is_never_evaluated():
    name = "1/0 + (x)"
    design = DESIGN.with_frame(SCHOOLS.rename(columns={"meals": name}))
    listed = design.glm("api00", [name, "stype", f"{name}:stype"])
    written = DESIGN.glm("api00 ~ meals * stype")
    assert_allclose([listed.estimate, listed.se], [written.estimate, written.se])
    with pytest.raises(gs.DataError, match="no column"):
        DESIGN.glm("api00", ["np.log(enroll)"])


def test_a_formula_sees_its_callers_functions():
    def halved(x):
        return x / 2

    assert_allclose(
        DESIGN.glm("api00 ~ halved(meals)").estimate[1], 2 * DESIGN.glm("api00 ~ meals").estimate[1]
    )


def test_units_do_not_matter_to_a_model():
    moved = DESIGN.with_frame(SCHOOLS.assign(meals=SCHOOLS.meals * 1e3 + 1e9))
    a, b = (design.glm("awards ~ meals", family="binomial") for design in (DESIGN, moved))
    assert_allclose([a.estimate[1], a.se[1]], [1e3 * b.estimate[1], 1e3 * b.se[1]], 1e-6)


def test_odds_ratios_are_those_of_the_table_and_are_tested_against_one():
    model = DESIGN.glm("awards ~ stype", family="binomial")
    counts = SCHOOLS.pivot_table("pw", "stype", "awards", "sum", observed=True)
    odds, ratios = counts.Yes / counts.No, model.exp()
    assert_allclose(ratios.estimate[1:], odds.iloc[1:] / odds.iloc[0])
    assert_allclose([ratios.lower, ratios.p_value], [np.exp(model.lower), model.p_value])
    assert_allclose(ratios.wald_test("stype[T.H]").p_value, model.p_value[1])
    assert model.wald_test("stype").df1 == 2


def test_a_term_stands_for_its_own_coefficients_only():
    model = DESIGN.glm("api00 ~ C(stype, Treatment('H')) * awards + meals")
    tests = [model.wald_test(t) for t in ("awards", "awards:C(stype, Treatment('H'))", ["awards", "meals"])]
    assert [test.df1 for test in tests] == [1, 2, 2]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("I(api00 > 650) ~ api00", {"family": "binomial"}, "no finite estimate"),
        ("awards ~ meals + Q('sch.wide')", {"family": "binomial"}, "no finite estimate.*sch.wide"),
        ("api00 ~ meals + I(2 * meals)", {}, r"cannot tell 'I\(2 \* meals\)'"),
        ("stype ~ meals", {"family": "binomial"}, "two categories"),
        ("api00 ~ meals", {"family": "binomial"}, "from 0 to 1"),
        ("api00 ~ np.log(ell)", {}, "not a finite number"),
        ("api00 ~ Q('acs.k3')", {}, "is missing"),
        ("api00 ~ C(snum):C(api99)", {}, "the limit is"),
        ("api00 ~ meal", {}, "Did you mean 'meals'"),
        ("api00 ~ (meals", {}, "cannot be read"),
        ("api00", {}, "not a formula"),
        ("api00 ~ meals", {"family": "logit"}, "Choose from"),
        ("api00 ~ meals", {"exposure": "enroll"}, "log link"),
        ("api00 ~ stype", {"by": "stype"}, "In domain 'E'"),
    ],
)
def test_a_model_that_cannot_be_fitted_says_why(formula, options, message):
    with pytest.raises(gs.DataError, match=message):
        DESIGN.glm(formula, **options)


def test_a_replicate_that_lacks_a_level_is_left_out_with_a_note():
    model = CLUSTERED.as_replicates().glm("api00 ~ meals + I(dnum == 716)")
    assert model.notes.str.contains("undefined").all() and (model.se > 0).all()


def test_more_terms_than_degrees_of_freedom_give_no_interval_unless_asked():
    formula = "api00 ~ stype * (meals + ell + mobility + emer)"
    assert CLUSTERED.glm(formula).notes.str.contains("df=").all()
    assert np.isfinite(CLUSTERED.glm(formula, df=CLUSTERED.df).lower).all()


def test_without_a_design_the_test_of_a_two_by_two_table_is_close_to_pearsons():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((4000, 2)) < [0.3, 0.5], columns=["a", "b"])
    pearson = stats.chi2_contingency(pd.crosstab(frame.a, frame.b), correction=False)
    assert_allclose(gs.Design(frame).table("a", "b").test().statistic, pearson.statistic, 0.01)


def test_the_test_of_a_table_keeps_its_size_under_clustering():
    rng, psu = np.random.default_rng(1), np.arange(1200) // 20
    p_values = []
    for _ in range(150):
        latent = rng.normal(size=(60, 2))[psu] + rng.normal(size=(1200, 2))
        frame = pd.DataFrame(np.digitize(latent, [-0.6, 0.6]), columns=["a", "b"]).assign(psu=psu)
        p_values.append(gs.Design(frame, clusters="psu").table("a", "b").test().p_value)
    assert 0.01 <= np.mean(np.array(p_values) < 0.05) <= 0.1


@pytest.mark.parametrize("normalize", ["all", "index", "columns"])
def test_a_table_is_pandas_crosstab(normalize):
    table = DESIGN.table("stype", "awards", normalize=normalize)
    expected = pd.crosstab(SCHOOLS.stype, SCHOOLS.awards, SCHOOLS.pw, aggfunc="sum", normalize=normalize)
    assert_allclose(table.to_wide(), expected)
    pd.testing.assert_series_equal(table.test(), DESIGN.table("awards", "stype").test())


def test_each_domains_table_is_tested_as_its_subpopulation():
    tests = DESIGN.table("stype", "awards", by="sch.wide").test()
    assert_allclose(
        tests.loc["Yes"], DESIGN.table("stype", "awards", where=SCHOOLS["sch.wide"] == "Yes").test()
    )
    assert tests.loc["No"].isna().all()


def test_gini_and_correlation_are_their_definitions():
    y, w = SCHOOLS.enroll.to_numpy(float), SCHOOLS.pw.to_numpy()
    assert_allclose(DESIGN.gini("enroll").estimate, w @ np.abs(y - y[:, None]) @ w / (2 * w.sum() * (w @ y)))
    cov = np.cov(y, SCHOOLS.ell, aweights=w)
    assert_allclose(DESIGN.correlation("enroll", "ell").estimate, cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1]))


def test_a_few_large_incomes_cost_a_gini_coefficient_degrees_of_freedom():
    y = np.random.default_rng(3).uniform(1, 2, 300)
    even, skewed = (
        gs.Design(pd.DataFrame({"y": values})).gini("y") for values in (y, np.append(y, [30, 41]))
    )
    assert (
        even.df > 200 and skewed.df < 10 and skewed.upper - skewed.estimate > skewed.estimate - skewed.lower
    )


def test_a_poverty_rates_standard_error_counts_the_line():
    rng = np.random.default_rng(2)
    rates = [
        gs.Design(pd.DataFrame({"y": rng.lognormal(0, 0.6, 800)})).poverty_rate("y", 0.9) for _ in range(200)
    ]
    estimates, errors = np.array([[rate.estimate, rate.se] for rate in rates])[:, :, 0].T
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.15)
    assert errors.mean() < 0.6 * np.sqrt(estimates.mean() * (1 - estimates.mean()) / 800)


def test_the_poverty_line_is_the_whole_samples_unless_rows_are_picked():
    young = np.arange(10) < 4
    design = gs.Design(pd.DataFrame({"y": np.arange(1.0, 11), "gappy": [*range(1, 10), np.nan]}))
    assert design.poverty_rate("y", 0.5, where=young).to_frame().iloc[0][["estimate", "line"]].tolist() == [
        0.5,
        3,
    ]
    assert design.poverty_rate("y", 0.5, where=young, among=young).extra["line"] == 1.5
    assert design.poverty_rate("gappy", where=design.frame.gappy.notna()).extra["line"] == 3
    with pytest.raises(gs.DataError, match="among="):
        design.poverty_rate("gappy", where=young)


def test_a_standardised_mean_averages_the_groups_means():
    means = DESIGN.mean("api00", by=["awards", "stype"]).estimate.reshape(2, 3)
    for standard in (STANDARD, pd.Series(STANDARD["stype"]).rename_axis("stype")[::-1]):
        assert_allclose(
            DESIGN.mean("api00", by="awards", standardize=standard).estimate, means @ [0.5, 0.25, 0.25]
        )
    empty = DESIGN.mean(
        "api00", by="yr.rnd", where=SCHOOLS.stype.ne("H") | SCHOOLS["yr.rnd"].eq("No"), standardize=STANDARD
    )
    assert "group of the standard" in empty.notes["Yes"]
    for shares in ({"E": 1, "H": 1}, {"E": 1, "H": 1, "M": 1, "X": 1}, {"E": 1, "H": 1, "M": -1}, [1, 1, 1]):
        with pytest.raises(gs.DataError, match="standard"):
            DESIGN.mean("api00", standardize={"stype": shares})


def test_the_design_effect_of_a_simple_random_sample_is_one_whatever_its_weights():
    frame = SCHOOLS.assign(small=0.3, size=500)
    for design in (gs.Design(frame), gs.Design(frame, "small"), gs.Design(frame, fpc="size")):
        assert_allclose([design.mean("api00").deff, design.total("api00").deff], 1)


def test_a_design_does_not_follow_later_edits():
    frame = SCHOOLS[["api00", "pw"]].copy()
    design = gs.Design(frame, "pw")
    frame.loc[:50, ["api00", "pw"]] = 1
    assert float(design.mean("api00")) == pytest.approx(np.average(SCHOOLS.api00, weights=SCHOOLS.pw))


@pytest.mark.parametrize(
    "analysis",
    [
        lambda d: d.mean("y"),
        lambda d: d.ratio("api00", "y"),
        lambda d: d.quantile("y"),
        lambda d: d.gini("y"),
        lambda d: d.poverty_rate("y"),
        lambda d: d.correlation("api00", "y"),
        lambda d: d.glm("api00 ~ y"),
    ],
)
def test_an_undeclared_code_stops_every_analysis(analysis):
    frame = SCHOOLS.assign(y=SCHOOLS.meals.mask(np.arange(200) % 9 == 0, 9999))
    with pytest.raises(gs.DataError, match="9999"):
        analysis(DESIGN.with_frame(frame))
    assert np.isfinite(
        analysis(DESIGN.with_frame(gs.declare_codes(frame, real={"y": [9999]}))).estimate
    ).all()
