import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gapsmooth as gs

SCHOOLS = gs.datasets.load("apistrat").assign(both=lambda frame: frame.api00 + frame.api99, one=1.0)
DESIGN = gs.Design(SCHOOLS, "pw", "stype", fpc="fpc")
DESIGNS = [DESIGN, DESIGN.calibrate({"awards": {"No": 2000, "Yes": 4194}}), DESIGN.as_replicates()]


def assert_same(a, b):
    assert_allclose([a.estimate, a.se], [b.estimate, b.se], 1e-8)
    assert_allclose(a.cov, b.cov, atol=1e-8 * b.se.max() ** 2)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_sum_of_totals_is_the_total_of_the_sum(design):
    assert_same(
        sum(design.total(y, by="sch.wide") for y in ("api00", "api99")), design.total("both", by="sch.wide")
    )


@pytest.mark.parametrize("design", DESIGNS[:2])
def test_a_quotient_of_totals_is_the_ratio(design):
    assert_same(design.total("api00") / design.total("api99"), design.ratio("api00", "api99"))
    assert_same(design.mean("api00") * design.total("one"), design.total("api00"))


def test_rows_meet_by_label():
    counts = DESIGN.total("awards", by="stype")
    assert_same(counts / DESIGN.total("one", by="stype"), DESIGN.proportion("awards", by="stype"))
    crossed = DESIGN.total("one", by=["stype", "awards"]) + DESIGN.total("one", by=["awards", "stype"])
    assert_same(crossed, 2 * counts)
    per_head = DESIGN.total("api00", by="stype") / pd.Series({"M": 1018, "E": 4421, "H": 755})
    assert_allclose(per_head.estimate, DESIGN.mean("api00", by="stype").estimate, 1e-6)
    with pytest.raises(gs.DataError, match="do not match"):
        DESIGN.mean("api00", by="stype") - DESIGN.mean("api00", by="awards")


def test_rows_of_one_estimate_need_no_source():
    means = pickle.loads(pickle.dumps(DESIGN.mean("api00", by="awards")))
    assert_same(means.select("Yes") - means.select("No"), means.contrast("Yes", "No"))
    assert (means - means).se.tolist() == [0, 0]


def test_a_constant_carries_the_limits_along():
    share = DESIGN.proportion("yr.rnd", "Yes")
    rest = np.float64(100) * (1 - share)
    assert_allclose(
        [rest.lower, rest.upper, rest.deff], [100 - 100 * share.upper, 100 - 100 * share.lower, share.deff]
    )
    assert_allclose((1 / share).cv, share.cv)


def test_dividing_by_zero_says_so():
    nothing = DESIGN.total("one", by="stype") - DESIGN.total("one", by="stype")
    assert (DESIGN.total("api00") / nothing).notes.str.contains("denominator").all()


def test_estimates_of_different_samples_are_refused():
    other = gs.Design(SCHOOLS, "pw").mean("api00")
    for unrelated in (other, pickle.loads(pickle.dumps(DESIGN.mean("api99"))), gs.Estimate(1, 1)):
        with pytest.raises(gs.DataError, match="covariance is unknown"):
            DESIGN.mean("api00") - unrelated


def test_a_reused_mask_or_an_edited_table_cannot_change_a_result():
    design, mask = gs.Design(SCHOOLS, "pw"), SCHOOLS.meals.to_numpy() > 50
    inside = design.total("api00", where=mask)
    mask[:] = ~mask
    assert_same(inside + design.total("api00", where=mask), design.total("api00"))
    before = design.mean("api00")
    design.frame["api00"] = 0.0
    with pytest.raises(gs.DataError, match="changed"):
        before + design.mean("api99")


def test_a_labelled_covariance_is_matched_to_the_estimates():
    values, cov = pd.Series({"a": 1.0, "b": 2.0}), pd.DataFrame([[100.0, 0], [0, 1]], ["b", "a"], ["b", "a"])
    found = gs.Estimate(values, cov, pd.Series({"b": 5, "a": 7}))
    assert (found.se.tolist(), found.df.tolist()) == ([1, 10], [7, 5])
    assert list(gs.Estimate([2.0, 1.0], cov).index) == ["b", "a"]
    with pytest.raises(gs.DataError, match="labelled"):
        gs.Estimate(values, cov.rename(columns={"a": "c"}))


def test_a_proportion_with_no_case_is_not_taken_as_exact_in_a_contrast():
    frame = pd.DataFrame({"g": np.repeat(["a", "b"], [40, 60]), "y": np.arange(100) >= 97})
    shares = gs.Design(frame).proportion("y", True, by="g")
    gap = shares.contrast("b", "a")
    assert_allclose(gap.lower, 0.05 - np.hypot(shares.upper[0], 0.05 - shares.lower[1]), 0.1)
    assert gap.p_value > 0.25 and "own limits" in gap.notes.iloc[0]
