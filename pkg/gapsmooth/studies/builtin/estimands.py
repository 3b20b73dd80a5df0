"""Do the intervals cover for every kind of estimand and design, on the Schools and Swiss populations?

The planned domain is ell > 25, or regions 1 and 2. The unplanned one is mobility above its median, or having
alpine pasture. Two items go missing independently, by the same mechanism. Replicates are the stratified
jackknife's, calibration is raking to one set of counts and one total, and Poisson sampling keeps the
stratified design's inclusion probabilities.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from gapsmooth.estimands.design import Design
from gapsmooth.studies.builtin.plan import SURVEY_METHODS, Builder, Plan, survey_methods
from gapsmooth.studies.builtin.populations import STRATIFIED_CHANCE, schools, swiss
from gapsmooth.studies.sampling import Poisson
from gapsmooth.studies.scenario import Scenario


def _scenarios(
    name: str, build: Callable[..., Scenario], n: int, items: list[str], total: str, counts: str, point: float
) -> dict[str, Builder]:
    """`total` is the complete column of the ratio and of the calibration, and `point` the t of F(t)."""

    def calibrated(design: Design, population: pd.DataFrame) -> Design:
        return design.calibrate({counts: population[counts].value_counts(), total: population[total].sum()})

    variants: dict[str, dict[str, Any]] = {
        "-numeric": {
            "domains": "domain",
            "estimands": {
                "domain mean": lambda fit: fit.mean(where="domain"),
                "unplanned domain mean": lambda fit: fit.mean(where="other domain"),
                "domain contrast": lambda fit: fit.mean(by="domain").contrast(True, False),
                "ratio": lambda fit: fit.ratio(total),
                "median": lambda fit: fit.quantile(0.5),
                "90th percentile": lambda fit: fit.quantile(0.9),
                f"share up to {point}": lambda fit: fit.cdf(point),
            },
        },
        "-binary": {"y": "top tenth", "estimands": {"10% proportion": lambda fit: fit.proportion(True)}},
        "-levels": {"y": "class", "estimands": {"proportion": lambda fit: fit.proportion()}},
        "-two-items": {"y": items, "estimands": {"ratio": lambda fits: fits[items[0]].ratio(fits[items[1]])}},
        "-jackknife": {"adjust": lambda design, population: design.as_replicates("jackknife")},
        "-calibrated": {"adjust": calibrated},
        "-poisson": {"sampling": Poisson(n, STRATIFIED_CHANCE)},
    }
    return {name + suffix: partial(build, **changes) for suffix, changes in variants.items()}


PLAN = Plan(
    "Coverage by estimand and design",
    _scenarios("schools", schools, 600, ["api00", "api99"], "api99", "stype", 600)
    | _scenarios("swiss", swiss, 422, ["Airind", "Airbat"], "POPTOT", "REG", 25),
    survey_methods("default"),
    SURVEY_METHODS,
)
