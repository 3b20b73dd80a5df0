"""From traits to a problem: the population, its sample, the gaps, the clutter and the questions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.studies.auditing.curve_targets import curve_targets
from gapsmooth.studies.auditing.gaps import draw_gaps, gappy_roles
from gapsmooth.studies.auditing.population import Population
from gapsmooth.studies.auditing.problem import Problem
from gapsmooth.studies.auditing.sample import AuditSample
from gapsmooth.studies.auditing.selection import declare, select
from gapsmooth.studies.auditing.targets import survey_targets
from gapsmooth.studies.auditing.traits import FAMILIES, QUESTIONS, Traits, draw_traits, read_restriction

ATTEMPTS = 200


class RandomProblems:
    """The scenario whose every replicate is a new problem. `only` restricts its traits."""

    def __init__(self, only: Mapping[str, object] | None = None) -> None:
        self._only = read_restriction(only)
        listed = "; ".join(f"{trait}: {', '.join(levels)}" for trait, levels in self._only.items())
        self.name = f"audit ({listed})" if listed else "audit"

    def draw(self, rng: np.random.Generator, random_state: int = 0) -> Problem:
        questions = self._only.get("question", QUESTIONS)
        for _ in range(ATTEMPTS):
            problem = _draw_problem(rng, draw_traits(rng, self._only), questions, random_state)
            if problem.targets:
                return problem
        raise DataError(f"No problem with these traits asks for {', '.join(questions)}. Restrict fewer.")


def _draw_problem(
    rng: np.random.Generator, traits: Traits, questions: Sequence[str], random_state: int
) -> Problem:
    population = Population(rng, traits)
    selection = select(rng, population)
    rows, names, is_curve = selection.rows, population.names, traits["route"] == "regress"
    values, roles = population.values_in(rng, rows), gappy_roles(rng, population)
    item, everyone = names[roles[0]], np.ones(population.size, dtype=bool)

    full = population.frame(values).assign(**selection.columns)
    if population.outcome.event is not None:
        full["event"] = population.outcome.event[rows]
    asked, eligible = everyone, {}
    if traits["clutter"] == "skip pattern":
        asked = population.latent["driver"] + 1.5 * rng.normal(size=population.size) > -1.2
        # A curve's truth is in every row's covariates, so there the pattern falls on a further column.
        skipped = "follow_up" if is_curve else item
        full = full.assign(asked=asked[rows], **({skipped: rng.normal(size=len(rows))} if is_curve else {}))
        full[skipped], eligible = full[skipped].where(full["asked"]), {skipped: "asked"}
        asked = everyone if is_curve else asked

    cluster = pd.factorize(population.cluster[rows])[0]
    gaps = draw_gaps(rng, population, values, roles, cluster, asked[rows])
    missing = {names[role]: rows_missing for role, rows_missing in gaps.missing.items()}
    if "follow_up" in full:
        missing["follow_up"] = rng.random(len(rows)) < 0.1
    if traits["clutter"] == "copy":
        full["recoded"], missing["recoded"] = _recoded(rng, full[item]), missing[item]
    gappy = full.assign(**{name: full[name].mask(rows_missing) for name, rows_missing in missing.items()})
    order = np.argsort(values[roles[0]]) if traits["clutter"] == "sorted" else np.arange(len(rows))
    full, gappy = (frame.iloc[order].reset_index(drop=True) for frame in (full, gappy))
    if traits["clutter"] == "identifier":
        full["record"] = gappy["record"] = _identifiers(rng, len(rows))

    if is_curve:
        seen = {role: own[~gaps.missing[role]] if role in roles else own for role, own in values.items()}
        targets = curve_targets(population, seen, {"asked": True, "follow_up": 0.0} if eligible else {})
    else:
        targets = survey_targets(rng, population, roles, asked, pd.Series(gaps.chance, rows))
    targets = {name: target for name, target in targets.items() if name in questions}

    whole: pd.DataFrame | Design = full
    data: pd.DataFrame | Design = gappy
    if selection.columns:
        totals = _known_totals(population, roles) if traits["design"] == "calibration" else {}
        whole = declare(rng, full, list(selection.columns), traits["design"], totals)
        data = whole.with_frame(gappy[whole.frame.columns])
    sample = AuditSample(
        data,
        traits["route"],
        "y",
        "event" if "event" in full else None,
        item,
        {name: target.question for name, target in targets.items()},
        random_state,
        eligible,
        FAMILIES[traits["outcome"]] if traits["family"] == "named" else None,
    )
    return Problem(traits, sample, replace(sample, data=whole), targets)


def _recoded(rng: np.random.Generator, values: pd.Series) -> pd.Series:
    if values.dtype == "category":
        return values.cat.rename_categories(str.upper)
    if values.nunique() > 10 and rng.random() < 0.5:
        return pd.qcut(values, 5, labels=False, duplicates="drop").astype(float)
    return 1.8 * values + 32


def _identifiers(rng: np.random.Generator, n: int) -> np.ndarray:
    serial = 1001 + np.arange(n)
    return [serial, rng.permutation(serial), np.char.add("R", serial.astype(str))][rng.integers(3)]


def _known_totals(population: Population, gappy: list[str]) -> dict[str, Any]:
    """The groups' counts, and the driver's total if it is a number with no gaps."""
    roles = ["group"] + ["driver"] * (
        "driver" not in gappy and population.columns["driver"].categories is None
    )
    table = population.frame({role: population.values[role] for role in roles})
    return {
        name: column.value_counts().to_dict() if column.dtype == "category" else column.sum()
        for name, column in table.items()
    }
