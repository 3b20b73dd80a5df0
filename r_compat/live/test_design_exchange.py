"""Designs made on one side, and used on the other."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gapsmooth as gs
from r_compat.live.designs import DESIGNS

FIGURES = """c(sapply(list(svytotal(~api00, d), svymean(~api00, d), svyratio(~api00, ~meals, d)),
    function(x) c(coef(x), SE(x))), degf(d))"""
PARTS = """
    strat <- svydesign(~1, strata = ~stype, weights = ~pw, fpc = ~fpc, data = apistrat)
    one <- svydesign(~dnum, weights = ~pw, fpc = ~fpc, data = apiclus1)
    two <- svydesign(~dnum + snum, fpc = ~fpc1 + fpc2, data = apiclus2)
    types <- data.frame(stype = c("E", "H", "M"), Freq = c(4421, 755, 1018))
    wide <- data.frame(sch.wide = c("No", "Yes"), Freq = c(1072, 5122))
    known <- function(d, ...) calibrate(d, ~stype + api99, c(6194, 755, 1018, 3914069), ...)
    p <- 1 / apistrat$pw
    joint <- outer(p, p) * 0.999; diag(joint) <- p
    factors <- 1 + 0.5 * sin(outer(1:200, 1:12))"""
MADE_IN_R = [
    "strat",
    "two",
    "svydesign(~1, data = apisrs, probs = ~I(1 / pw))",
    "svydesign(~dnum, strata = ~paste(stype, awards), weights = ~I(2 * pw), nest = TRUE, data = apistrat)",
    "svydesign(~dnum + snum, weights = ~pw, data = apiclus2)",
    "subset(one, api00 > 450)",
    "postStratify(one, ~stype, types)",
    "postStratify(two, ~stype, types)",
    "known(one)",
    "known(two, calfun = 'raking')",
    "known(one, bounds = c(0.5, 1.6))",
    "known(one, calfun = 'raking', bounds = c(0.5, 1.6))",
    "known(trimWeights(two, upper = 100))",
    "known(trimWeights(two, upper = 100), calfun = 'raking')",
    "calibrate(trimWeights(two, upper = 100), ~0 + stype, types$Freq)",
    "postStratify(trimWeights(two, upper = 100), ~stype, types)",
    "srvyr::as_survey_design(apistrat, strata = stype, weights = pw)",
    "srvyr::group_by(srvyr::as_survey(known(one)), stype)",
    "srvyr::group_by(srvyr::as_survey_rep(srvyr::as_survey(one)), stype)",
    "as.svrepdesign(strat)",
    "as.svrepdesign(one, type = 'subbootstrap', mse = TRUE)",
    "as.svrepdesign(svydesign(~1, strata = ~stype, weights = ~pw, data = apistrat), 'Fay', fay.rho = 0.3)",
    "known(as.svrepdesign(one), calfun = 'logit', bounds = c(0.01, 9), compress = FALSE)",
    "rake(as.svrepdesign(one), list(~stype, ~sch.wide), list(types, wide))",
    "svrepdesign(data = apistrat, weights = ~pw, repweights = factors / p, type = 'ACS', mse = TRUE)",
    "svydesign(~1, probs = p, data = apistrat, pps = poisson_sampling(p))",
    "svydesign(~1, probs = p, data = apistrat, pps = ppsmat(joint, tolerance = 0))",
    "svydesign(~1, probs = p, data = apistrat, pps = ppsmat(joint, tolerance = 0), variance = 'YG')",
]


def figures(design):
    results = [design.total("api00"), design.mean("api00"), design.ratio("api00", "meals")]
    return np.append([(result.estimate, result.se) for result in results], design.df)


@pytest.mark.parametrize("code", MADE_IN_R)
def test_a_design_from_r_gives_rs_figures(R, code):
    theirs = R(f"{PARTS}; set.seed(1); {code}")
    assert_allclose(figures(gs.r.from_r(theirs)), R(FIGURES, d=theirs), 1e-8)


@pytest.mark.parametrize("name", [name for name in DESIGNS if "lonely" not in name and "twice" not in name])
def test_our_design_gives_our_figures_in_r_and_when_it_is_back(R, name):
    design = DESIGNS[name]()
    with warnings.catch_warnings(action="error", category=gs.GapsmoothWarning):
        theirs = gs.r.to_r(design)
        back = gs.r.from_r(theirs)
    assert_allclose(R(FIGURES, d=theirs), figures(design), 1e-8)
    assert_allclose(figures(back), figures(design), 1e-8)
    assert len(str(theirs)) < 600


def test_calibration_comes_across_and_can_be_repeated_in_replicates(R):
    design = gs.r.from_r(R(f"{PARTS}; postStratify(one, ~stype, types)"))
    plain = gs.Design(design.frame.assign(w=design.weights), "w", clusters="dnum", fpc="fpc")
    assert_allclose([*design.total("api00").se, *plain.total("api00").se], [148_164, 845_976], atol=1, rtol=0)
    theirs = R(f"{PARTS}; known(as.svrepdesign(one), calfun = 'raking', epsilon = 1e-12, compress = FALSE)")
    ours = gs.r.from_r(R(f"{PARTS}; known(one, calfun = 'raking', epsilon = 1e-12)")).as_replicates()
    assert_allclose(figures(ours)[:-1], np.array(R(FIGURES, d=theirs))[:-1], 1e-8)


def test_the_designs_own_columns_are_named_and_none_is_added(R):
    design = gs.r.from_r(R(f"{PARTS}; strat"))
    assert design.design_columns == ["pw", "stype", "fpc"]
    assert design.frame.shape[1] == R("ncol(apistrat)")[0]


@pytest.mark.parametrize(
    "code",
    [
        "rake(one, list(~stype, ~sch.wide), list(types, wide))",
        "rake(trimWeights(two, upper = 100), list(~stype, ~sch.wide), list(types, wide))",
        "postStratify(known(one), ~sch.wide, wide)",
    ],
)
def test_where_the_variance_is_defined_otherwise_the_weights_cross_with_a_warning(R, code):
    theirs = R(f"{PARTS}; {code}")
    with pytest.warns(gs.GapsmoothWarning, match="standard errors"):
        design = gs.r.from_r(theirs)
    assert_allclose(design.weights, R("weights(d)", d=theirs), 1e-9)


def test_the_rule_for_lone_psus_is_asked_of_r_and_read_from_it(R):
    design = DESIGNS["lonely adjust"]()
    with pytest.warns(gs.GapsmoothWarning, match="survey.lonely.psu = 'adjust'"):
        theirs = gs.r.to_r(design)
    R("options(survey.lonely.psu = 'adjust')")
    try:
        assert_allclose(R(FIGURES, d=theirs), figures(design), 1e-8)
        assert_allclose(figures(gs.r.from_r(theirs)), figures(design), 1e-8)
    finally:
        R("options(survey.lonely.psu = 'fail')")


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("subset(strat, meals > 30)", "subset"),
        ("subset(known(one), meals > 30)", "subset"),
        ("known(one, calfun = 'logit', bounds = c(0.3, 3))", "logit"),
        ("known(one, sparse = TRUE)", "sparse"),
        ("trimWeights(known(one), upper = 45)", "trimWeights"),
        ("trimWeights(known(trimWeights(two, upper = 100)), upper = 90)", "trimWeights"),
        ("svydesign(~1, fpc = ~I(1 / pw), data = apistrat, pps = 'brewer')", "brewer"),
        ("twophase(list(~1, ~1), subset = ~I(meals > 30), data = apisrs)", "twophase"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(R, code, named):
    with pytest.raises(gs.DataError, match=named):
        gs.r.from_r(R(f"{PARTS}; {code}"))
