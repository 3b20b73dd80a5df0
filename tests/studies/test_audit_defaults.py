"""A small audit of the defaults. It is too short to judge coverage, but any crash or refusal fails it."""

import pytest

import gapsmooth as gs


@pytest.mark.parametrize(
    ("route", "draws"), [("impute", 8), ("multiple", 4), ("multiple with outcome", 4), ("regress", 6)]
)
def test_the_defaults_answer_every_question(route, draws):
    result = gs.studies.audit(draws=draws, only={"route": route, "rows": 100, "columns": [3, 10]}, n_jobs=1)
    assert result.failures.empty, result.failures.to_string()
    assert not result.answers.impossible.any()
    assert result.answers.covered.fillna(0).mean() > 0.6
