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
    item = names[roles[0]]

    full = population.frame(values).assign(**selection.columns)
    if population.outcome.event is not None:
        full["event"] = population.outcome.event[rows]
    asked, eligible = np.ones(population.size, dtype=bool), {}
    if traits["clutter"] == "skip pattern":
        passes = population.latent["driver"] + 1.5 * rng.normal(size=population.size) > -1.2
        full["asked"] = passes[rows]
        if is_curve:
            # A curve's truth needs every row's covariates, so the pattern falls on a further column.
            skipped, full["follow_up"] = "follow_up", rng.normal(size=len(rows))
        else:
            skipped, asked = item, passes
        full[skipped], eligible = full[skipped].where(full["asked"]), {skipped: "asked"}

    cluster = pd.factorize(population.cluster[rows])[0]
    gaps = draw_gaps(rng, population, values, roles, cluster, asked[rows])
    missing = {names[role]: rows_missing for role, rows_missing in gaps.missing.items()}
    full, gappy = _cluttered(rng, traits["clutter"], full, missing, np.argsort(values[roles[0]]))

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


def _cluttered(
    rng: np.random.Generator,
    clutter: str,
    full: pd.DataFrame,
    missing: dict[str, np.ndarray],
    order: np.ndarray,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table without gaps and with them. The item is the first of `missing`, and `order` sorts it."""
    item = next(iter(missing))
    if "follow_up" in full:
        missing = missing | {"follow_up": rng.random(len(full)) < 0.1}
    if clutter == "copy":
        full, missing = full.assign(recoded=_recoded(rng, full[item])), missing | {"recoded": missing[item]}
    if clutter == "identifier":
        full = full.assign(record=_identifiers(rng, len(full)))
    gappy = full.assign(**{name: full[name].mask(rows) for name, rows in missing.items()})
    if clutter == "sorted":
        return full.iloc[order].reset_index(drop=True), gappy.iloc[order].reset_index(drop=True)
    return full, gappy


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
    has_total = "driver" not in gappy and population.columns["driver"].categories is None
    roles = ["group", "driver"] if has_total else ["group"]
    table = population.frame({role: population.values[role] for role in roles})
    return {
        name: column.value_counts().to_dict() if column.dtype == "category" else column.sum()
        for name, column in table.items()
    }
