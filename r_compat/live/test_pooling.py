"""The same imputations, pooled on both sides."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import gapsmooth as gs
from r_compat.live.designs import stratified

MODEL = "Ozone ~ Wind + Temp + Solar"


@pytest.fixture(scope="module", params=["mice's", "ours"])
def both(request, R):
    """Imputations of airquality, and the same as a mids."""
    air = gs.datasets.load("airquality").rename(columns={"Solar.R": "Solar"}).astype(float)
    if request.param == "ours":
        ours = gs.multiple_impute(air, m=6, n_iter=3, method="pmm", n_jobs=1)
        return ours, gs.r.to_r(ours)
    theirs = R("mice(d, m = 6, maxit = 3, seed = 1, printFlag = FALSE)", d=gs.r.to_r(air))
    return gs.r.from_r(theirs), theirs


def test_coefficients_equal_pool_d1_and_micombine(R, both):
    ours, mids = both
    pooled = gs.pool([smf.ols(MODEL, frame).fit() for frame in ours])
    fits = R(f"with(x, lm({MODEL}))", x=mids)
    table = gs.r.from_r(R("summary(pool(fits), type = 'all', conf.int = TRUE)", fits=fits))
    columns = {"estimate": "estimate", "se": "std.error", "df": "df", "fmi": "fmi", "lower": "conf.low"}
    assert_allclose(pooled.to_frame()[list(columns)], table[list(columns.values())], 1e-10)
    d1 = R("D1(fits, with(x, lm(Ozone ~ Wind)))$result[1:4]", fits=fits, x=mids)
    assert_allclose(pooled.wald_test(["Temp", "Solar"]), d1, 1e-10)
    combined = R(f"MIcombine(with(imputationList(complete(x, 'all')), lm({MODEL})))", x=mids)
    assert_allclose(pooled.cov, np.array(R("vcov(z)", z=combined)), 1e-10)
    large = gs.pool([smf.ols(MODEL, frame).fit() for frame in ours], df=np.inf)
    assert_allclose(large.df, R("z$df", z=combined), 1e-10)
    for result in (gs.r.check(pooled, tolerance=1e-10), gs.r.check(large, tolerance=1e-10), gs.r.check(ours)):
        assert result, result


def test_chains_cross_and_mice_can_print_and_plot_a_mids(R, both):
    ours, mids = both
    means = ours.traces[ours.traces["column"] == "Ozone"].pivot(
        index="sweep", columns="imputation", values="mean"
    )
    assert_allclose(means, np.array(R("x$chainMean['Ozone', , ]", x=mids)))
    R("pdf(NULL); capture.output(x); print(plot(x)); print(densityplot(x)); dev.off()", x=mids)


def test_factors_logicals_and_cells_left_out_cross_exactly(R):
    mids = R("""d <- transform(nhanes2, big = chl > 200, hyp = ordered(hyp, c("yes", "no")))[25:1, ]
        where <- is.na(d); where[1:10, "bmi"] <- FALSE
        mice(d, m = 2, maxit = 1, where = where, seed = 1, printFlag = FALSE)""")
    ours = gs.r.from_r(mids)
    assert ours[1].hyp.cat.categories.tolist() == ["yes", "no"] and ours[1].index[0] == "25"
    assert ours[1].bmi.isna().sum() == R("sum(is.na(complete(x, 2)$bmi))", x=mids)[0] > 0
    assert (
        R("all.equal(complete(x, 2), transform(complete(y, 2), big = big + 0))", x=mids, y=gs.r.to_r(ours))[0]
        is True
    )
    with pytest.raises(gs.DataError, match="observed cells of 'age'"):
        gs.r.from_r(R("mice(nhanes, m = 2, maxit = 1, where = !is.na(nhanes), printFlag = FALSE)"))


@pytest.fixture(scope="module")
def surveyed():
    design = stratified()
    gaps = np.random.default_rng(1).random(200) < 0.3
    design = design.with_frame(design.frame.assign(api00=design.frame.api00.mask(gaps)))
    return gs.multiple_impute(
        design, m=4, n_iter=2, method="pmm", columns=["api00", "meals", "stype"], n_jobs=1
    )


def test_designs_pool_as_in_mitools(R, surveyed):
    pooled = gs.pool([design.mean("api00", by="stype") for design in surveyed.designs()])
    theirs = R(
        "MIcombine(with(d, svyby(~api00, ~stype, svymean, design = .design)))",
        d=gs.r.to_r(surveyed.designs()),
    )
    assert_allclose([pooled.estimate, pooled.se], [R("coef(z)", z=theirs), R("SE(z)", z=theirs)], 1e-10)
    with pytest.warns(gs.GapsmoothWarning, match="no sample design"):
        gs.r.to_r(surveyed)
    shares = gs.pool([design.cdf("api00", [600, 700]) for design in surveyed.designs()])
    complete = gs.pool([design.mean("meals") for design in surveyed.designs()])
    for result in map(gs.r.check, (pooled, shares, complete)):
        assert result and "svymean" in set(result.to_frame().r_function), result


def test_a_pooled_curve_equals_mgcv_and_pool_scalar(both):
    result = gs.r.check(gs.regress(both[0], "Temp", x=["Ozone", "Solar"], n_jobs=1))
    table = result.to_frame()
    assert result and table.agrees.notna().all(), result
    assert table.groupby("r_function").size().to_dict() == {"gam": (6 + 1) * 8, "pool.scalar": 6 * 8}


@pytest.mark.parametrize(
    ("options", "functions"),
    [
        ({}, {"gam", "pool.scalar"}),
        ({"learner": gs.Linear()}, {"lm", "pool.scalar"}),
        ({"learner": gs.Neighbors(10)}, {"pool.scalar"}),
    ],
)
def test_a_curve_under_a_design_is_recomputed_as_far_as_r_can(surveyed, options, functions):
    curve = gs.regress(surveyed, "meals", x=["api00", "stype"], n_jobs=1, **options)
    result = gs.r.check(curve, at=pd.DataFrame({"api00": [500, 800], "stype": ["E", "M"]}))
    assert result and set(result.to_frame().r_function) == functions, result
    assert any("no exact counterpart" in note for note in result.notes) == (functions == {"pool.scalar"})


def test_a_curve_from_complete_cases_equals_mgcv(surveyed):
    result = gs.r.check(gs.regress(surveyed.design, "meals", x=["api00"], missing="complete_case", n_jobs=1))
    assert result and set(result.to_frame().r_function) == {"gam"}, result


def test_the_long_form_crosses_both_ways_and_is_joined_by_identifier(R, tmp_path):
    path = str(tmp_path / "long.csv")
    mids = R(
        """x <- mice(nhanes2, m = 3, maxit = 1, seed = 1, printFlag = FALSE)
        long <- complete(x, "long", include = TRUE)
        long[long$.imp == 2, ] <- long[sample(which(long$.imp == 2)), ]
        write.csv(long, path, row.names = FALSE); x""",
        path=path,
    )
    ours = gs.r.read_long(path)
    assert_frame_equal(ours[1].astype(object), gs.r.from_r(mids)[1].astype(object).reset_index(drop=True))
    gs.r.write_long(ours, path)
    again = "complete(as.mids(read.csv(path, stringsAsFactors = TRUE)), 2)"
    assert R(f"all.equal({again}, complete(x, 2), check.attributes = FALSE)", x=mids, path=path)[0] is True


def test_penalties_of_very_different_sizes_reach_mgcv_whole(surveyed):
    x = ["api99", "meals", "ell", "enroll", "stype", "awards"]
    result = gs.r.check(gs.regress(surveyed, "api00", x=x, n_jobs=1))
    assert result and "gam" in set(result.to_frame().r_function), result
