"""Samples from a population under each design, and their declaration to gapsmooth."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.estimands.design import Design
from gapsmooth.studies.auditing.columns import standardised
from gapsmooth.studies.auditing.outcomes import YES_OR_NO
from gapsmooth.studies.auditing.population import Population

BOOTSTRAP_REPLICATES = 100


@dataclass(frozen=True)
class Selection:
    """The rows drawn, and the design's columns, each named after the argument of `Design` that takes it."""

    rows: np.ndarray
    columns: dict[str, np.ndarray] = field(default_factory=dict)


def select(rng: np.random.Generator, population: Population) -> Selection:
    design, n = population.traits["design"], population.rows
    if design == "none":
        return Selection(rng.choice(population.size, n, replace=False))
    if population.is_clustered:
        count = population.cluster[-1] + 1
        drawn = rng.choice(count, population.clusters_drawn, replace=False)
        rows = np.flatnonzero(np.isin(population.cluster, drawn))
        weights = np.full(len(rows), count / len(drawn))
        return Selection(rows, {"weights": weights, "clusters": population.cluster[rows]})
    if design == "case-control":
        y = population.outcome.values
        cut = 1 if population.traits["outcome"] in YES_OR_NO else np.quantile(y, 0.9)
        return _stratified(rng, 1 * (y >= max(cut, np.min(y[y > y.min()]))), np.array([n - n // 2, n // 2]))
    # What a sampling frame knows of a unit: something of its covariates, and of its outcome beyond them.
    clues = [population.latent["driver"], population.noise, rng.normal(size=population.size)]
    size = standardised(rng.uniform(0.4, 1, 3) @ np.array(clues))
    if design == "informative weights":
        return _proportional(rng, np.exp(rng.uniform(0.3, 0.7) * np.clip(size, -2, 2)), n)
    count = rng.integers(3, 9)
    strata = np.searchsorted(np.quantile(size, np.arange(1, count) / count), size)
    effort = np.geomspace(1, rng.uniform(1, 4), count)
    return _stratified(rng, strata, np.round(n * effort / effort.sum()), design == "large fraction")


def _stratified(
    rng: np.random.Generator, strata: np.ndarray, wanted: np.ndarray, corrected: bool = False
) -> Selection:
    sizes = np.bincount(strata)
    taken = np.minimum(wanted, sizes).astype(int)
    parts = [rng.choice(np.flatnonzero(strata == k), n, replace=False) for k, n in enumerate(taken)]
    rows = rng.permutation(np.concatenate(parts))
    columns = {"weights": (sizes / taken)[strata[rows]], "strata": strata[rows]}
    return Selection(rows, columns | ({"fpc": sizes[strata[rows]]} if corrected else {}))


def _proportional(rng: np.random.Generator, size: np.ndarray, n: int) -> Selection:
    """Systematic sampling. The population is already in a random order."""
    chances = n * size / size.sum()
    rows = np.searchsorted(np.cumsum(chances), rng.random() + np.arange(n))
    return Selection(rows, {"weights": 1 / chances[rows]})


def declare(
    rng: np.random.Generator, frame: pd.DataFrame, columns: list[str], design: str, totals: dict[str, Any]
) -> Design:
    """Replicates come as in a public file: as weights, in place of the clusters."""
    if design == "replicates":
        codes, labels = pd.factorize(frame["clusters"])
        count, kind = len(labels), rng.choice(["JK1", "bootstrap"])
        if kind == "JK1":
            times: np.ndarray = 1 - np.eye(count)
        else:
            times = rng.multinomial(count - 1, np.full(count, 1 / count), BOOTSTRAP_REPLICATES).T
        weights = frame["weights"].to_numpy()[:, None] * times[codes] * count / (count - 1)
        frame = frame.drop(columns="clusters")
        return Design(frame, "weights", replicate_weights=weights, replicate_type=str(kind))
    arguments: dict[str, Any] = {name: name for name in columns}
    declared = Design(frame, **arguments)
    return declared.calibrate(totals) if totals else declared
