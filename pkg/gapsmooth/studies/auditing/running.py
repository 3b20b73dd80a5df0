"""`audit` and `audit_draw`: run the audit, and rebuild one of its draws."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, cast

from gapsmooth.data.arguments import whole_number
from gapsmooth.studies.auditing.drawing import RandomProblems
from gapsmooth.studies.auditing.problem import Problem
from gapsmooth.studies.auditing.results import Audit
from gapsmooth.studies.simulation import simulate
from gapsmooth.studies.trial import draw_replicate

DRAWS = 10_000


def audit(
    methods: Mapping[str, Any] | None = None,
    draws: int = DRAWS,
    *,
    only: Mapping[str, object] | None = None,
    checkpoint: str | PathLike[str] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Audit:
    """Measure coverage on problems drawn at random, each with a known truth.

    Parameters
    ----------
    methods
        Names, each with None for gapsmooth's defaults, a learner, a dict of options for the route's call, or
        a function of an `AuditSample`. A function returns a fit, a curve, completed frames, or a dict of
        answers by the names of `sample.questions`. All methods meet the same draws.
    only
        Traits, each with the level or the list of levels to draw.
    checkpoint, random_state, n_jobs
        As for `gapsmooth.simulate`.

    Returns
    -------
    Audit

    Examples
    --------
    >>> result = gs.studies.audit(draws=200, only={"route": "impute", "design": ["strata", "few clusters"]})
    >>> result.weak
    """
    problems, draws = RandomProblems(only), whole_number("draws", draws, 1)
    study = simulate(
        problems, methods, draws, checkpoint=checkpoint, random_state=random_state, n_jobs=n_jobs
    )
    return Audit(study)


def audit_draw(number: int, *, only: Mapping[str, object] | None = None, random_state: int = 0) -> Problem:
    """Rebuild one draw of the audit that had this `only` and `random_state`.

    Returns
    -------
    Problem
        It prints its traits and questions, holds the data in `sample`, and `run()` answers it alone.

    Examples
    --------
    >>> gs.studies.audit_draw(17).run()
    """
    seed, number = whole_number("random_state", random_state, 0), whole_number("number", number, 0)
    return cast(Problem, draw_replicate(RandomProblems(only), seed, number))
