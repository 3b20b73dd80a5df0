from functools import partial

import numpy as np
import pandas as pd
import pytest

import gapsmooth as gs
from gapsmooth import studies
from gapsmooth.studies.curves_outcomes import OUTCOME_SCENARIOS
from gapsmooth.studies.curves_scenarios import standard, wave
from tests.studies.cases import simulate

SCENARIO = studies.CurveScenario(partial(standard, n=200))


def test_error_and_both_coverages_match_a_hand_calculation():
    def off_at_three_points(sample):
        estimate = wave(sample.grid) + 2 * (np.arange(51) < 3)
        limits = {"lower": -1, "upper": 1, "band_lower": -1.5, "band_upper": 1.5}
        return pd.DataFrame({"estimate": estimate} | {name: estimate + by for name, by in limits.items()})

    methods = {"off": off_at_three_points, "bare": lambda sample: wave(sample.grid) + 0.5}
    table = simulate(SCENARIO, methods, 2).to_frame().loc["scenario", "curve"]
    assert table.loc["off", ["ise", "coverage", "band_coverage", "width"]].tolist() == pytest.approx(
        [4 * 3 / 51, 100 * 48 / 51, 0, 2]
    )
    assert table.ise["bare"] == pytest.approx(0.25)
    assert table.no_interval["bare"] == 2
    assert table.relative_efficiency["bare"] == pytest.approx(25 / table.ise["full data"])


def test_a_learner_is_fitted_to_the_data_with_gaps():
    study = simulate(SCENARIO, {"additive": {"m": 3}, "linear": {"learner": gs.Linear(), "m": 3}}, 2)
    table = study.to_frame().loc["scenario", "curve"]
    assert table.ise["linear"] > 5 * table.ise["additive"]
    assert table.width["additive"] > table.width["full data"]
    assert "band coverage %" in [axes.get_xlabel() for axes in study.plot().axes]


def test_a_curve_of_the_wrong_length_is_a_failure():
    with pytest.warns(gs.GapsmoothWarning, match="each of the grid's 51 points"):
        simulate(SCENARIO, {"short": lambda sample: [1.0]}, 1)


@pytest.mark.parametrize("name", ["yes-skewed", "count-normal", "time-two-humped"])
def test_other_outcomes_are_scored_on_the_link_scale(name):
    scenario = studies.CurveScenario(partial(OUTCOME_SCENARIOS[name], n=3000))
    trial = scenario.draw(np.random.default_rng(0))
    (scores,) = trial.score(trial.baseline())
    assert scores["squared_error"] < 0.05 * trial.truth.var() and scores["covered"] > 0.7
