"""Survey questions that suit a problem, each with its true answer from the population."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapsmooth.studies.auditing.outcomes import YES_OR_NO
from gapsmooth.studies.auditing.population import Population
from gapsmooth.studies.auditing.projection import least_deviance
from gapsmooth.studies.auditing.questions import (
    Coefficient,
    Question,
    Summary,
    TableCell,
)

DOMAIN = "level 1"


@dataclass(frozen=True)
class Target:
    """`lean` is the sign of the error to fear: that of ignoring the gaps, or of flattening a relation."""

    question: Question
    truth: np.ndarray | float
    lean: np.ndarray | float
    is_chance: bool = False


def survey_targets(
    rng: np.random.Generator,
    population: Population,
    gappy: list[str],
    asked: np.ndarray,
    chance: pd.Series,
) -> dict[str, Target]:
    """About the first gappy role. `chance` is that of a gap in it, indexed by the rows that were sampled."""
    traits, names = population.traits, population.names
    table = population.frame({**population.values, "y": population.outcome.values})
    item, group, where = names[gappy[0]], names["group"], None if asked.all() else "asked"
    values, in_domain = table[item], (table[group] == DOMAIN).to_numpy()

    def target(question: Question, truth: float, variable: pd.Series, is_chance: bool = False) -> Target:
        lean = -np.cov(chance, variable.to_numpy(float)[chance.index])[0, 1]
        return Target(question, truth, np.sign(lean) or 1, is_chance)

    found = {}
    if values.dtype == "category" or values.isin([0, 1]).all():
        level = values[asked].iloc[0] if values.dtype == "category" else 1.0
        has_level = values == level
        question = Summary("proportion", item, (level,), where)
        found["proportion"] = target(question, has_level[asked].mean(), has_level, True)
        question = Summary("proportion", item, (level,), where, group, DOMAIN)
        found["domain"] = target(question, has_level[asked & in_domain].mean(), has_level, True)
        if where is None:
            cell = TableCell(item, level, group, DOMAIN)
            found["table cell"] = target(cell, (has_level & in_domain).mean(), has_level, True)
    else:
        found["mean"] = target(Summary("mean", item, (), where), values[asked].mean(), values)
        if traits["design"] != "none":
            found["total"] = target(Summary("total", item, (), where), values[asked].sum(), values)
        question = Summary("mean", item, (), where, group, DOMAIN)
        found["domain"] = target(question, values[asked & in_domain].mean(), values)
        q, share = rng.choice([0.1, 0.25, 0.5, 0.75, 0.9]), rng.uniform(0.15, 0.85)
        quantile, cut = np.quantile(values[asked], [q, share], method="inverted_cdf").tolist()
        # An interval for a value that many share holds it far more often than 95%, whatever the method.
        if np.sum(values == quantile) == 1:
            found["quantile"] = target(Summary("quantile", item, (float(q),), where), quantile, values)
        below = values <= cut
        found["proportion"] = target(Summary("cdf", item, (cut,), where), below[asked].mean(), below, True)
    if where is None and traits["outcome"] not in ("ordered", "unordered", "time to event"):
        found |= _coefficient(population, table, gappy)
    if traits["mechanism"] == "by gappy covariates":
        # These need several items imputed together, which assumes values missing at random.
        found.pop("coefficient", None)
    return found


def _coefficient(population: Population, table: pd.DataFrame, gappy: list[str]) -> dict[str, Target]:
    roles = [role for role in ("focal", "driver") if population.columns[role].categories is None] + ["group"]
    if not {"y", *roles} & set(gappy):
        return {}
    outcome = population.traits["outcome"]
    family = "binomial" if outcome in YES_OR_NO else "poisson" if outcome == "count" else "gaussian"
    question = Coefficient("y", tuple(population.names[role] for role in roles), family)
    truth = least_deviance(table, question.y, question.x, family)
    return {"coefficient": Target(question, truth, -np.sign(truth))}
