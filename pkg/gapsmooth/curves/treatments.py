"""The ways to treat gaps. Each gives the completed samples to fit, and what to tell the user."""

from collections.abc import Sequence
from dataclasses import dataclass

from gapsmooth.curves import complete_cases, conditional_mean
from gapsmooth.curves.sample import Completions, CurveRows
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.smoothers.base import Smoother

INCOMPATIBLE = "Imputations made without a nonlinear model of this outcome can flatten its curve."


@dataclass(frozen=True)
class Treatment:
    """`no_interval`, if given, is the reason why the curve has none."""

    completions: Completions
    method: str
    cautions: Sequence[str] = ()
    no_interval: str | None = None


def by_dropping(sample: CurveRows) -> Treatment:
    completions = Completions(sample.usable(~sample.incomplete), {}, 1)
    if complete_cases.gaps_follow_outcome(sample.usable()):
        return Treatment(completions, "complete cases", no_interval=complete_cases.NO_INTERVAL)
    return Treatment(
        completions, "complete cases", [complete_cases.CAUTION] if sample.incomplete.any() else []
    )


def by_conditional_means(sample: CurveRows, learner: Smoother) -> Treatment:
    completions = Completions(conditional_mean.filled_with_means(sample.usable(), learner), {}, 1)
    no_interval = conditional_mean.NO_INTERVAL if sample.incomplete.any() else None
    return Treatment(completions, "conditional means", no_interval=no_interval)


def by_imputations(sample: CurveRows, imputations: Imputations, with_outcome: bool) -> Treatment:
    completions = sample.completed(imputations, with_outcome)
    if completions.m == 1:
        return Treatment(completions, "nothing imputed")
    compatible = (imputations.method, imputations.outcome) == ("compatible", sample.response.y)
    method = f"{completions.m} imputations ({imputations.method})"
    return Treatment(completions, method, [] if compatible else [INCOMPATIBLE])
