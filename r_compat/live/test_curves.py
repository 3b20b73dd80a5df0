"""Curves of every family against mgcv and coxph."""

import pytest
import statsmodels.api as sm

import gapsmooth as gs
from tests.curves.outcomes import OUTCOMES, X, table, with_gaps

DATA = table(n=300).round({"time": 1})
CASES = OUTCOMES | {"probit": {"y": "yes", "family": sm.families.Binomial(sm.families.links.Probit())}}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("surveyed", [False, True])
def test_a_curve_of_each_family_equals_rs(name, surveyed):
    data = gs.Design(with_gaps(DATA), weights="w", clusters="psu") if surveyed else with_gaps(DATA)
    result = gs.r.check(gs.regress(data, x=X, m=2, n_iter=1, n_jobs=1, **CASES[name]))
    found = result.to_frame()
    assert result and found.agrees.notna().all(), result
    assert {"coxph" if name == "cox" else "gam", "pool.scalar"} <= set(found.r_function)
    assert {"fit", "sampling variance", "se"} <= set(found.index.get_level_values("quantity"))


@pytest.mark.parametrize("name", ["binomial", "cox"])
def test_an_unpenalised_fit_equals_rs(name):
    result = gs.r.check(gs.regress(DATA, x=["x", "z"], learner=gs.Linear(), **CASES[name]))
    assert result and "estimate" in result.to_frame().index.get_level_values("quantity"), result
