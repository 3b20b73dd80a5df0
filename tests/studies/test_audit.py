"""The audit as an instrument: it passes a right method, fails wrong ones, and counts every fault."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import stdtrit

import gapsmooth as gs

# Here the respondents are a simple random sample, so Student's interval is right by construction.
PLAIN = {
    "route": "impute",
    "rows": 100,
    "columns": 3,
    "design": "none",
    "outcome": "continuous",
    "gaps": "in the outcome",
    "mechanism": "completely at random",
    "clutter": "none",
    "question": ["mean", "domain"],
}
CURVES = {"route": "regress", "rows": 100, "columns": 3, "gaps": "in the outcome", "design": "none"}


def student(factor=1.0):
    def method(sample):
        frame, answers = sample.frame, {}
        values = frame.y.to_numpy()
        for name, question in sample.questions.items():
            y = values if question.by is None else values[frame[question.by].to_numpy() == question.domain]
            y = y[~np.isnan(y)]
            half = factor * stdtrit(len(y) - 1, 0.975) * y.std(ddof=1) / np.sqrt(len(y))
            answers[name] = (y.mean(), y.mean() - half, y.mean() + half)
        return answers

    return method


def audit(methods, draws, only=PLAIN, **options):
    return gs.studies.audit(methods, draws, only=only, n_jobs=1, **options)


def overall(result):
    return result.to_frame().xs(("", ""), level=["trait", "level"]).droplevel("route")


@pytest.fixture(scope="module")
def judged():
    return audit({"right": student(), "shrunk": student(0.8), "doubled": student(2)}, 500)


def test_a_right_method_passes_and_shrunk_or_doubled_intervals_fail(judged):
    assert judged.passed.to_dict() == {"right": True, "shrunk": False, "doubled": False}
    assert overall(judged).verdict.tolist() == ["", "low", "wide"]


def test_error_and_width_are_over_those_with_nothing_missing(judged):
    half_missing = judged.to_frame().loc["right", "impute", "rate", "50%"]
    assert half_missing.width_ratio == pytest.approx(np.sqrt(2), rel=0.05)
    assert half_missing.error_ratio == pytest.approx(np.sqrt(2), abs=3 * half_missing.error_ratio_mcse)
    widths = overall(judged).width_ratio
    assert widths["doubled"] == pytest.approx(2 * widths["right"])


def test_the_monte_carlo_error_counts_a_draw_once(judged):
    by_draw = judged.answers.query("method == 'right'").groupby("replicate").covered.mean()
    assert overall(judged).coverage_mcse["right"] == pytest.approx(100 * by_draw.sem())


def test_tables_and_heat_maps_show_the_verdicts(judged):
    assert "| shrunk | impute | 500 |" in judged.to_markdown()
    assert repr(judged).count("fails") == 2
    assert any(text.get_text().endswith("*") for text in judged.plot().axes[0].texts)
    shown = judged.plot("impute", "shrunk").axes[0].images[0].get_array()
    levels = judged.to_frame().loc["shrunk"].coverage[1:]
    np.testing.assert_allclose(np.diag(shown), levels)


def test_a_fault_in_one_pair_of_levels_is_found_there():
    def careless(sample):
        is_hit = len(sample.frame) == 500 and sample.frame.y.isna().mean() > 0.4
        return student(0.2 if is_hit else 1)(sample)

    weakest = audit(
        {"careless": careless}, 80, PLAIN | {"rows": [100, 500], "kind": "normal", "truth": "linear"}
    )
    assert ("careless", "impute", "rows", "500", "rate", "50%") in weakest.weak.index
    assert "100" not in weakest.weak.index.unique("level")


def test_ignoring_selective_gaps_shows_as_positive_bias():
    row = overall(
        audit({"naive": student()}, 40, PLAIN | {"mechanism": "by covariates", "rate": "50%"})
    ).iloc[0]
    assert row.bias > 4 * row.bias_mcse
    assert row.verdict == "low"


def test_refusals_crashes_and_missing_answers_are_counted_apart_and_do_not_cover():
    def refuses(sample):
        raise gs.DataError("No.")

    methods = {"refuses": refuses, "crashes": lambda sample: 1 / 0, "silent": lambda sample: {}}
    with pytest.warns(gs.GapsmoothWarning, match="failed"):
        result = audit(methods, 3)
    table = overall(result)
    np.testing.assert_array_equal(table[["refused", "crashed", "withheld"]], 3 * np.eye(3))
    assert (table.coverage == 0).all()
    assert result.failures.failure.tolist() == ["DataError: No.", "ZeroDivisionError: division by zero"]


def test_a_chance_outside_0_to_1_fails_the_audit():
    def anything(sample):
        size = len(sample.questions["curve"].grid)
        return {"curve": (np.zeros(size), np.full(size, -1), np.ones(size))}

    result = audit({"anything": anything}, 2, CURVES | {"outcome": "common yes", "question": "curve"})
    assert overall(result).impossible.item() == 2
    assert not result.passed.item()


def test_completed_frames_are_pooled_and_a_single_one_is_taken_as_complete():
    def hot_deck(sample):
        rng, y = np.random.default_rng(sample.random_state), sample.frame.y
        return [sample.frame.assign(y=y.where(y.notna(), rng.choice(y.dropna(), len(y)))) for _ in range(5)]

    methods = {"five": hot_deck, "one": lambda sample: hot_deck(sample)[0]}
    widths = overall(audit(methods, 8, PLAIN | {"rate": "50%"})).width_ratio
    assert widths["one"] == pytest.approx(1, abs=0.1)
    assert widths["five"] > 1.1 * widths["one"]


def test_a_draw_is_rebuilt_from_its_number_and_an_audit_from_its_checkpoint(tmp_path):
    saved, methods = tmp_path / "audit.jsonl", {"right": student()}
    audit(methods, 2, checkpoint=saved, random_state=5)
    resumed = audit(methods, 4, checkpoint=saved, random_state=5)
    pd.testing.assert_frame_equal(gs.studies.load(saved).answers, resumed.answers)
    problem = gs.studies.audit_draw(3, only=PLAIN, random_state=5)
    last = resumed.answers.query("replicate == 3")
    assert problem.run(methods).loc["right"].estimate.tolist() == last.estimate.tolist()
    assert f"truth: {last.truth.iloc[0]}" in repr(problem)


@pytest.mark.parametrize(
    ("only", "message"),
    [
        ({"colour": "red"}, "no trait 'colour'"),
        ({"rows": 7}, "levels of rows: 100, 500"),
        ({"route": "impute", "outcome": "time to event"}, "No problem with a valid answer"),
        ({"route": "impute", "question": "band"}, "No problem"),
    ],
)
def test_an_impossible_restriction_is_refused(only, message):
    with pytest.raises(gs.DataError, match=message):
        audit(None, 1, only)
