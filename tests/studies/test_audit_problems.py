"""The audit's problems are what they claim to be, by checks that use none of gapsmooth's methods."""

import numpy as np
import pytest
import statsmodels.api as sm

import gapsmooth as gs
from gapsmooth.studies.auditing.gaps import draw_gaps, gappy_roles
from gapsmooth.studies.auditing.population import Population
from gapsmooth.studies.auditing.projection import least_deviance
from gapsmooth.studies.auditing.selection import select
from gapsmooth.studies.auditing.traits import TRAITS, draw_traits, read_restriction

WITH_A_MEAN = [kind for kind in TRAITS["outcome"] if kind not in ("ordered", "unordered", "time to event")]


def population(**only):
    rng = np.random.default_rng(0)
    return Population(rng, draw_traits(rng, read_restriction({"rows": 500, "columns": 3} | only)))


def test_every_level_is_drawn():
    rng = np.random.default_rng(0)
    drawn = {pair for _ in range(600) for pair in draw_traits(rng, {}).items()}
    assert drawn == {(trait, level) for trait, levels in TRAITS.items() for level in levels}


@pytest.mark.parametrize("outcome", WITH_A_MEAN)
def test_the_true_curve_is_the_mean_of_the_outcome(outcome):
    people = population(outcome=outcome, design="none", clutter="none", kind="skewed")
    curve = people.curve(people.values)
    for part in np.array_split((people.outcome.values - curve)[np.argsort(curve)], 5):
        assert abs(part.mean()) < 3.5 * part.std() / np.sqrt(len(part))


def test_the_true_curve_of_a_time_is_its_log_hazard():
    people = population(outcome="time to event", design="none")
    outcome, rows = people.outcome, slice(2000)
    fit = sm.PHReg(outcome.values[rows], people.curve(people.values)[rows, None], outcome.event[rows]).fit()
    assert fit.params[0] == pytest.approx(1, abs=3 * fit.bse[0])


@pytest.mark.parametrize(
    ("outcome", "family"), [("amount", "Gaussian"), ("rare yes", "Binomial"), ("count", "Poisson")]
)
def test_the_true_coefficient_is_statsmodels(outcome, family):
    people = population(outcome=outcome, kind="skewed")
    table = people.frame({**people.values, "y": people.outcome.values})[:3000]
    x = [people.names[role] for role in ("focal", "driver")]
    expected = sm.GLM(table.y, sm.add_constant(table[x]), getattr(sm.families, family)()).fit().params[x[0]]
    assert least_deviance(table, "y", x, family.lower()) == pytest.approx(expected)


@pytest.mark.parametrize("design", [design for design in TRAITS["design"] if design != "none"])
def test_the_weights_estimate_the_populations_total_without_bias(design):
    people, rng = population(design=design, rows=100, outcome="amount"), np.random.default_rng(1)
    samples = [select(rng, people) for _ in range(100)]
    totals = np.array([sample.columns["weights"] @ people.outcome.values[sample.rows] for sample in samples])
    assert totals.mean() == pytest.approx(people.outcome.values.sum(), abs=3.5 * totals.std() / 10)


@pytest.mark.parametrize("mechanism", TRAITS["mechanism"])
def test_gaps_have_their_rate_and_depend_on_a_missing_value_only_where_that_is_the_mechanism(mechanism):
    people = population(mechanism=mechanism, rate="50%", gaps="in many columns", kind="normal")
    values, roles = (
        people.values | {"y": people.outcome.values},
        gappy_roles(np.random.default_rng(0), people),
    )
    shuffled = values | {role: values[role][::-1] for role in roles}
    asked = np.ones(people.size, dtype=bool)
    gaps, others = (
        draw_gaps(np.random.default_rng(1), people, given, roles, people.cluster, asked)
        for given in (values, shuffled)
    )
    assert gaps.missing[roles[0]].mean() == pytest.approx(0.5, abs=0.04)
    assert gaps.chance.max() < 0.95
    unmoved = all((gaps.missing[role] == others.missing[role]).all() for role in roles)
    assert unmoved == (mechanism != "by gappy covariates")


def test_a_method_cannot_read_a_deleted_value_from_its_sample():
    for number in range(12):
        problem = gs.studies.audit_draw(number, only={"rows": 100, "clutter": "copy", "rate": "50%"})
        frame, full = problem.sample.frame, problem.full.frame
        assert frame.recoded.isna().equals(frame[problem.sample.item].isna())
        assert frame.recoded.isna().any()
        assert frame.fillna(full).equals(full)
