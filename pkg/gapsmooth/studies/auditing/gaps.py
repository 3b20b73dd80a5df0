"""Which columns have gaps, and in which rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gapsmooth.studies.auditing.columns import standardised
from gapsmooth.studies.auditing.outcomes import offset_for
from gapsmooth.studies.auditing.population import Population, Values
from gapsmooth.studies.auditing.traits import Traits, outcome_is_complete

# Somebody like each nonrespondent must respond.
HIGHEST_CHANCE = 0.9
# `impute` refuses fewer than 20, and a skip pattern takes more away.
FEWEST_OBSERVED = 25
MOST_COLUMNS = 4


@dataclass(frozen=True)
class Gaps:
    """The missing rows of each gappy role, and every row's chance of missing the first of them, the item."""

    missing: dict[str, np.ndarray]
    chance: np.ndarray


def gappy_roles(rng: np.random.Generator, population: Population) -> list[str]:
    """The first is the item: it has the stated rate of gaps, and the questions are about it."""
    traits = population.traits
    if traits["gaps"] != "in many columns":
        return ["y" if traits["gaps"] == "in the outcome" else "focal"]
    roles = ["focal"] if outcome_is_complete(traits) else ["y", "focal"]
    # Weights are calibrated to the groups, and a single imputed item needs complete domains.
    group_may_lack = traits["route"] != "impute" and traits["design"] != "calibration"
    roles += ["driver"] * (traits["mechanism"] in ("by the outcome", "by gappy covariates"))
    roles += [role for role in ("active 1", "idle 1") if role in population.columns]
    if len(roles) == 1 or (group_may_lack and rng.random() < 0.5):
        roles.insert(2, "group" if group_may_lack else "driver")
    return roles[:MOST_COLUMNS]


def draw_gaps(
    rng: np.random.Generator,
    population: Population,
    values: Values,
    roles: list[str],
    cluster: np.ndarray,
    asked: np.ndarray,
) -> Gaps:
    while True:
        gaps = _attempt(rng, population, values, roles, cluster)
        if all(np.sum(asked & ~missing) >= FEWEST_OBSERVED for missing in gaps.missing.values()):
            return gaps


def _attempt(
    rng: np.random.Generator, population: Population, values: Values, roles: list[str], cluster: np.ndarray
) -> Gaps:
    mechanism, n = population.traits["mechanism"], len(cluster)
    rate = float(population.traits["rate"].removesuffix("%")) / 100
    shares = [1, *rng.uniform(0.3, 1, len(roles) - 1)]
    # Whole clusters go missing, as laboratory batches do, or their rates differ, as interviewers' do.
    whole = mechanism == "by cluster" and rng.random() < 0.6
    chances, lucks = [], []
    for role, share in zip(roles, shares, strict=True):
        if mechanism == "by cluster":
            log_odds = 1.5 * rng.normal(size=cluster.max() + 1)[cluster] * (not whole)
        else:
            causes = _causes(population.traits, role, roles, list(population.values))
            log_odds = _log_odds(rng, population, values, causes)
        chances.append(HIGHEST_CHANCE * expit(log_odds + offset_for(log_odds, share * rate / HIGHEST_CHANCE)))
        lucks.append(rng.random(cluster.max() + 1)[cluster] if whole else rng.random(n))
    if mechanism == "break-off":
        # The item is asked last, so whoever lacks another answer lacks it too.
        chances, lucks = [share * chances[0] for share in shares], [lucks[0]] * len(roles)
    missing = {role: luck < chance for role, luck, chance in zip(roles, lucks, chances, strict=True)}
    return Gaps(missing, chances[0])


def _causes(traits: Traits, role: str, gappy: list[str], active: list[str]) -> list[str]:
    complete = [other for other in active if other not in gappy]
    return {
        "completely at random": [],
        "by the outcome": ["y", *complete[:1]],
        "by gappy covariates": ["focal", "driver"] if role == gappy[0] else complete,
    }.get(traits["mechanism"], complete)


def _log_odds(
    rng: np.random.Generator, population: Population, values: Values, causes: list[str]
) -> np.ndarray:
    """The first cause weighs most, and a third of the time its effect is curved."""
    score = np.zeros(len(values["y"]))
    for place, role in enumerate(causes):
        position = values[role] if role == "y" else population.columns[role].position(values[role])
        cause = np.clip(standardised(position), -2.5, 2.5)
        if place == 0:
            cause = cause + rng.choice([-0.3, 0, 0, 0, 0, 0.3]) * cause**2
        score += rng.choice([-1, 1]) * (1 if place == 0 else rng.uniform(0, 0.7)) * cause
    return rng.uniform(0.6, 1.5) * standardised(score)
