import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gapsmooth as gs
from gapsmooth.estimands.complete import CompleteItem
from gapsmooth.estimands.variable import Estimands

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"psu": np.arange(40) // 10, "y": RNG.random(40), "x": 1 + RNG.random(40), "all": 1.0})
FRAME["g"] = np.tile(["a", "<b>"], 20)


class Noisy(CompleteItem):
    """Every second row counts as imputed, and the nonresponse scores are y / 2."""

    def __init__(self, design, label, overlap=0.0):
        super().__init__(design.frame, label, design.weights)
        self.imputed, self.overlap = np.arange(len(design.frame)) % 2 == 0, overlap

    def totals(self, domains):
        totals = super().totals(domains)
        return replace(totals, nonresponse=totals.scores / 2, naive=totals.scores)

    def nonresponse_overlap(self, other):
        return self.overlap


def test_a_domain_keeps_every_psu_in_its_variance():
    total = gs.Design(FRAME, clusters="psu").total("y", where=FRAME.psu < 2)
    sums = (FRAME.y * (FRAME.psu < 2)).groupby(FRAME.psu).sum()
    assert_allclose([total.se[0] ** 2, total.df[0]], [4 * sums.var(), 1])


@pytest.mark.parametrize("estimand", ["total", "mean", "quantile"])
def test_a_domain_inside_one_psu_has_a_reason_and_no_interval(estimand):
    found = getattr(gs.Design(FRAME, clusters="psu"), estimand)("y", by="psu")
    assert np.isfinite(found.estimate).all() and np.isnan(found.lower).all()
    assert found.notes.str.contains("one PSU").sum() == 4


def test_degrees_of_freedom_follow_the_domain():
    design = gs.Design(gs.datasets.load("apistrat"), "pw", "stype", fpc="fpc")
    assert design.mean("api00").df == 197
    assert list(design.mean("api00", by="stype").df) == [99, 49, 49]
    assert (design.mean("api00", by="awards").df < design.frame.awards.value_counts(sort=False) - 1).all()


def test_the_median_of_one_to_four_is_two_whatever_the_weights_scale():
    for weight in [1, 0.1, 1 / 3]:
        median = gs.Design(pd.DataFrame({"y": [1, 2, 3, 4], "w": weight}), "w").quantile("y")
        assert float(median) == 2 and "math" in repr(median) and len(median.notes) == 1


def test_a_median_at_the_edge_of_a_tie_reaches_the_value_below():
    design = gs.Design(pd.DataFrame({"y": np.repeat([1, 2, 3], [49, 31, 20])}))
    assert (float(design.quantile("y")), design.quantile("y").lower[0]) == (2, 1)


def test_no_case_gives_the_binomial_limit():
    share = gs.Design(pd.DataFrame({"y": np.zeros(500, bool)})).proportion("y", True)
    assert share.lower == 0
    assert_allclose(share.upper, stats.binomtest(0, 500).proportion_ci().high, rtol=0.01)


def test_zero_variance_gives_an_interval_only_in_a_census():
    constant = gs.Design(FRAME.assign(y=0.1), clusters="psu").mean("y")
    census = gs.Design(FRAME, fpc="all").mean("y")
    assert np.isnan(constant.lower) and "zero" in constant.notes.iloc[0]
    assert census.lower == census.upper == census.estimate


def test_a_large_shift_leaves_the_standard_error():
    shifted, plain = (gs.Design(FRAME.assign(y=FRAME.y + c), clusters="psu") for c in (1e9, 0))
    assert_allclose(shifted.mean("y", by="g").se, plain.mean("y", by="g").se, 1e-5)
    assert_allclose(shifted.total("y").se, plain.total("y").se, 1e-5)


def test_a_zero_denominator_says_so():
    ratio = gs.Design(FRAME.assign(x=FRAME.g == "a")).ratio("y", "x", by="g")
    assert "denominator" in ratio.notes["<b>"] and np.isfinite(ratio.se[1])


@pytest.mark.parametrize("overlap", [0, 0.4, 1])
def test_a_census_keeps_the_nonresponse_variance_of_both_items(overlap):
    design = gs.Design(FRAME, fpc="all")
    ratio = Estimands(design, Noisy(design, "y", overlap)).ratio(Estimands(design, Noisy(design, "x")))
    u, v = FRAME.y / 2, -float(ratio) * FRAME.x / 2
    expected = (u @ u + v @ v + 2 * overlap * u @ v) / FRAME.x.sum() ** 2
    assert_allclose([ratio.se**2, ratio.nonresponse_variance], expected)
    assert ratio.lower < ratio.estimate and ratio.df == 19 and ratio.to_frame().n_imputed.item() == 20


def test_replicates_keep_the_nonresponse_term():
    design = gs.Design(FRAME.assign(N=80), fpc="N").as_replicates()
    total = Estimands(design, Noisy(design, "y")).total()
    assert_allclose(total.se**2 - total.naive_se**2, 0.5 * FRAME.y @ FRAME.y)


def test_every_form_of_contrast_agrees_with_the_covariance():
    means = pickle.loads(pickle.dumps(gs.Design(FRAME, clusters="psu").mean("y", by="g")))
    forms = [("a", "<b>"), ({"a": 1, "<b>": -1},), ([-1, 1],), ({"gap": {"a": 1, "<b>": -1}},)]
    for found in [*(means.contrast(*form) for form in forms), means.contrast(reference="<b>")]:
        assert_allclose(found.estimate, np.diff(means.estimate))
        assert_allclose(found.se**2, np.array([-1, 1]) @ means.cov @ [-1, 1])
    with pytest.raises(gs.DataError, match="no row 'c'"):
        means.contrast("a", "c")


def test_contrasts_of_quantiles_pair_up_by_probability():
    quantiles = gs.Design(FRAME).quantile("y", [0.4, 0.6], by="g")
    assert_allclose(np.diag(quantiles.cov), quantiles.se**2)
    assert_allclose(quantiles.contrast("a", "<b>").estimate, quantiles.estimate[2:] - quantiles.estimate[:2])


def test_an_estimate_from_plain_numbers():
    found = gs.Estimate(pd.Series({"<b>": 1.0, "c": 2.0}), np.diag([4.0, 0.0]), 7, level=0.9)
    assert_allclose(found.upper[0], 1 + 2 * stats.t.ppf(0.95, 7))
    assert list(found.to_frame()) == ["estimate", "se", "lower", "upper", "df"]
    assert list(found.notes.index) == ["c"] and "<b>" not in found._repr_html_()


@pytest.mark.parametrize(
    "options",
    [
        {"where": "y"},
        {"where": [True]},
        {"where": FRAME.y > 2},
        {"by": ["g", "g"]},
        {"level": 95},
        {"by": FRAME.g},
    ],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(gs.DataError):
        gs.Design(FRAME).mean("y", **options)
