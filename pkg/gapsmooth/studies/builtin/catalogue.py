"""Find a built-in study by name, and run it or part of it."""

import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gapsmooth.errors import DataError
from gapsmooth.studies.choosing import chosen

if TYPE_CHECKING:
    from gapsmooth.studies.builtin.plan import Plan
    from gapsmooth.studies.results import Study

# Where each study's plan is. They load on use, so that the command line's help is instant.
PLANS = {
    "coverage": "coverage:PLAN",
    "dgh2023": "dgh2023:PLAN",
    "dgh2025": "dgh2025:PLAN",
    "estimands": "estimands:PLAN",
    "field": "field:PLAN",
    "consistency": "consistency:PLAN",
    "curves": "regression:COMPARISON",
    "curves-r": "regression:AGAINST_R",
    "curve-learners": "regression:LEARNERS",
    "curve-data": "regression:HARDER_DATA",
    "curve-shapes": "regression:SHAPES",
    "curve-families": "regression:FAMILIES",
}


def find_plan(name: str) -> "Plan":
    if name == "audit":
        raise DataError("The audit has traits in place of scenarios. Run it with gapsmooth.studies.audit().")
    if name not in PLANS:
        raise DataError(f"There is no study {name!r}. The studies are {', '.join(PLANS)} and audit.")
    return pkgutil.resolve_name(f"{__package__}.{PLANS[name]}")


def run(
    name: str,
    replicates: int | None = None,
    *,
    scenarios: Any = None,
    methods: Any = None,
    data: Any = None,
    checkpoint: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> "Study":
    """Run a built-in study, with published figures beside ours where there are any.

    `scenarios` and `methods` choose among its own by name, or by a pattern such as "Y1-*". A dict of
    `methods`, as for `simulate`, runs beside the study's own. `data` is the folder of apipop.csv and
    swissmunicipalities.csv, by default that in GAPSMOOTH_DATA. The rest is as for `simulate`.
    """
    from gapsmooth.studies.simulation import simulate

    plan = find_plan(name)
    if methods is None or isinstance(methods, Mapping):
        selected = {**plan.methods, **(methods or {})}
    else:
        selected = chosen("method", {**plan.optional, **plan.methods}, methods)
    builders = plan.scenarios if scenarios is None else chosen("scenario", plan.scenarios, scenarios)
    folder = data or os.environ.get("GAPSMOOTH_DATA")
    study = simulate(
        [build(label, Path(folder).expanduser() if folder else None) for label, build in builders.items()],
        selected,
        plan.replicates if replicates is None else replicates,
        checkpoint=checkpoint,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    study.title = plan.title
    plan.finish(study)
    return study
