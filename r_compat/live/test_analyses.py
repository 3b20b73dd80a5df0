"""Models, tables, inequality and arithmetic against survey, laeken and mitools."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gapsmooth as gs
from r_compat.live.designs import DESIGNS, clustered, schools, stratified

STANDARD = {"awards": {"No": 0.3, "Yes": 0.7}}
ANALYSES = {
    "linear": lambda d, **domain: d.glm("api00 ~ meals * awards", **domain),
    "logistic": lambda d, **domain: d.glm("I(api00 > 650) ~ ell", family="binomial", **domain).exp(),
    "table": lambda d, **domain: d.table("stype", "comp.imp", **domain),
    "correlation": lambda d, **domain: d.correlation("api00", "ell", **domain),
    "standardised": lambda d, **domain: d.mean("api00", standardize=STANDARD, **domain),
    "gini": lambda d, **domain: d.gini("api.stu", **domain),
    "poverty": lambda d, **domain: d.poverty_rate("api.stu", 0.8, **domain),
    "arithmetic": lambda d, **domain: 100 * d.mean("api00", **domain) / (d.mean("api99") + d.mean("ell")),
}
KINDS = [name for name in DESIGNS if name not in ("horvitz-thompson", "yates-grundy")]


def verdicts(result):
    return result.to_frame().agrees.groupby(level="quantity").count()


@pytest.mark.parametrize("name", KINDS)
def test_every_analysis_equals_r(name):
    design = DESIGNS[name]()
    for analysis, run in ANALYSES.items():
        for domain in ({}, {"where": design.frame.meals > 15}):
            result = gs.r.check(run(design, **domain))
            assert result, result
            assert verdicts(result).get("se", 0) or analysis in ("gini", "poverty"), result
            assert verdicts(result).get("test", 0) or analysis not in ("linear", "table"), result


@pytest.mark.parametrize("name", ["stratified", "JKn raked"])
@pytest.mark.parametrize("analysis", ANALYSES)
def test_every_analysis_by_domain_equals_r(name, analysis):
    design = DESIGNS[name]()
    design = design.with_frame(design.frame.assign(big=design.frame.snum % 2))
    assert (result := gs.r.check(ANALYSES[analysis](design, by="big"))), result


@pytest.mark.parametrize("name", ["raked", "JK1"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("ell ~ meals + stype", {"family": "poisson", "exposure": "api.stu"}),
        ("api00 ~ meals + stype", {"family": "gamma"}),
        ("ell ~ meals + stype", {"family": "tweedie"}),
        ("ell ~ meals + stype", {"family": sm.families.NegativeBinomial(alpha=0.5)}),
        ("awards ~ meals", {"family": sm.families.Binomial(sm.families.links.Probit())}),
    ],
)
def test_every_family_equals_svyglm(name, formula, options):
    assert (result := gs.r.check(DESIGNS[name]().glm(formula, **options))), result


@pytest.mark.parametrize("name", ["clustered", "post-stratified", "JK1"])
def test_r_gets_the_same_from_its_own_formulas(R, name):
    design = DESIGNS[name]()
    d = gs.r.to_r(design)
    model = design.glm("api00 ~ ell + stype * meals")
    code = "f <- svyglm(api00 ~ ell + stype * meals, d); c(coef(f), SE(f), regTermTest(f, ~stype:meals)$p)"
    assert_allclose([*model.estimate, *model.se, model.wald_test("stype:meals").p_value], R(code, d=d), 1e-8)
    test = R("t <- svychisq(~stype + awards, d); c(t$statistic, t$parameter, t$p.value)", d=d)
    assert_allclose(design.table("stype", "awards", normalize="index").test(), test, 1e-8)
    mean = design.mean("api00")
    assert_allclose(
        [*mean.deff, *mean.cv], R("m <- svymean(~api00, d, deff = TRUE); c(deff(m), cv(m))", d=d), 1e-8
    )


def test_standardised_means_equal_svystandardize(R):
    frame = gs.datasets.load("nhanes").dropna()
    design, counts = gs.Design(frame, "WTMEC2YR", "SDMVSTRA", "SDMVPSU"), [55901, 77670, 72816, 45364]
    standard = dict(zip(frame.agecat.cat.categories, counts, strict=True))
    ours = design.mean("HI_CHOL", by="race", standardize={"agecat": standard})
    code = """s <- svystandardize(d, by = ~agecat, over = ~race, population = as.numeric(counts))
        m <- svyby(~HI_CHOL, ~race, s, svymean); c(coef(m), SE(m))"""
    theirs = R(code.replace("counts", f"c{tuple(counts)}"), d=gs.r.to_r(design))
    assert_allclose([*ours.estimate, *ours.se], theirs, 1e-8)


def test_inequality_on_eusilc_equals_laeken(R):
    frame = gs.r.from_r(
        R("data(eusilc, package = 'laeken', envir = environment()); eusilc[c('eqIncome', 'rb050', 'db040')]")
    )
    design, d = gs.Design(frame, "rb050"), gs.r.to_r(frame)
    for function, estimate in (("gini", design.gini), ("arpr", design.poverty_rate)):
        code = f"x <- laeken::{function}('eqIncome', 'rb050', breakdown = 'db040', data = d)"
        code += "; c(x$value, x$valueByStratum$value)"
        ours = [*estimate("eqIncome").estimate, *estimate("eqIncome", by="db040").estimate]
        assert_allclose(100 * np.array(ours), R(code, d=d), 1e-10)


@pytest.fixture(scope="module")
def fits():
    rng, frame = np.random.default_rng(0), schools()[["pw", "stype", "fpc", "api99", "comp.imp", "api.stu"]]
    items = ["api00", "meals", "ell", "awards"]
    gappy = pd.concat([frame, schools()[items].mask(rng.random((200, 4)) < 0.15)], axis=1)
    return gs.impute(stratified().with_frame(gappy), items, m=3, n_jobs=1)


@pytest.mark.parametrize("analysis", ANALYSES)
def test_every_analysis_after_imputation_equals_r(fits, analysis):
    result = gs.r.check(ANALYSES[analysis](fits, where=lambda frame: frame.meals > 15))
    assert result and (result.to_frame().r_function == "pool.scalar").any(), result


def test_pooled_analyses_equal_mitools_on_the_same_files(R, fits):
    d = gs.r.to_r(fits.imputations.designs())
    pairs = {
        "svyglm(awards ~ meals + api00, family = quasibinomial, epsilon = 1e-14)": fits.glm(
            "awards ~ meals + api00", family="binomial"
        ),
        "svyby(~api00, ~awards, svymean)": fits.mean("api00", by="awards"),
        "svymean(~interaction(stype, awards))": fits.imputations.table("awards", "stype"),
    }
    for call, ours in pairs.items():
        call = call.replace("svymean)", "FUN = svymean)")
        theirs = R(f"m <- MIcombine(with(d, {call})); c(coef(m), sqrt(diag(vcov(m))))", d=d)
        assert_allclose([*ours.estimate, *ours.se], theirs, 1e-6 if "glm" in call else 1e-8)


@pytest.mark.parametrize("figure", ["estimate", "se"])
@pytest.mark.parametrize("analysis", ANALYSES)
def test_a_moved_figure_is_reported(analysis, figure):
    estimate = ANALYSES[analysis](clustered().as_replicates())
    getattr(estimate, figure)[-1] *= 1 + 1e-5
    assert bool(gs.r.check(estimate)) == ((analysis, figure) == ("poverty", "se"))
