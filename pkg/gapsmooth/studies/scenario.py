"""A survey scenario: a population, a sampling design, a missingness mechanism and what to estimate."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import gapsmooth as gs
from gapsmooth.data.frames import as_frame, as_labels, get_column, refuse_rows
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.studies.missingness import chance_missing, with_gaps
from gapsmooth.studies.sampling import Draw, Sampling
from gapsmooth.studies.scoring import Estimand, Targets, complete


@dataclass(frozen=True)
class Sample:
    """What a method is given: a `design` whose frame has gaps in `y`, and a seed for any random numbers."""

    design: Design
    y: Any
    x: list[Hashable] | None
    domains: list[Hashable]
    random_state: int
    n_jobs: int = 1

    @property
    def frame(self) -> pd.DataFrame:
        return self.design.frame

    def fit(self, **options: Any) -> Any:
        """`gapsmooth.impute` on this sample, with any other of its options."""
        settings: dict[str, Any] = {"x": self.x, "domains": self.domains, "random_state": self.random_state}
        settings["n_jobs"] = self.n_jobs
        return gs.impute(self.design, self.y, **settings | options)


class Scenario:
    """Repeated sampling from a population, with nonresponse.

    Parameters
    ----------
    population
        A table, or a function from a numpy generator to a table, which gives each replicate a new one.
    y, x
        The item that goes missing, or a list of them, and its predictors (None: every usable column).
    sampling
        Such as `SimpleRandom(500)` or `Stratified("region", 100)`.
    missing
        A rate, a mechanism such as `AtRandom`, or a function from the population to each row's chance of
        a gap; or a dict with one for each item.
    estimands
        Names, each with a function from a fit to an `Estimate`; by default the mean. The same function gives
        the truth on the population. With several items, the fit is indexed by their labels.
    domains
        Columns of the planned domains.
    adjust
        A function of (design, population) that returns the design to use, calibrated for example.
    name
        It labels the results, and seeds the replicates.
    """

    def __init__(
        self,
        population: Any,
        y: Any,
        x: Any = None,
        *,
        sampling: Sampling,
        missing: Any,
        estimands: Mapping[str, Estimand] | None = None,
        domains: Any = None,
        adjust: Callable[[Design, pd.DataFrame], Design] | None = None,
        name: str = "scenario",
    ) -> None:
        items = as_labels(y)
        if not items:
            raise DataError("y is empty. Name the item that goes missing.")
        if not isinstance(sampling, Sampling):
            raise DataError(f"sampling is {sampling!r}. Give a design such as studies.SimpleRandom(500).")
        self.y = y if items[0] is y else items
        self.x, self.domains = None if x is None else as_labels(x), as_labels(domains)
        self.sampling, self.missing, self.adjust, self.name = sampling, missing, adjust, str(name)
        self.estimands = _means(self.y) if estimands is None else estimands
        self._source = population if callable(population) else self._prepare(population)

    def _prepare(self, table: Any) -> "_Population":
        frame = as_frame(table)
        for label in (*(self.x or ()), *self.domains):
            get_column(frame, label)
        for item in as_labels(self.y):
            column = get_column(frame, item)
            remedy = "The truth needs every value: leave those rows out of the population."
            refuse_rows(column, column.isna().to_numpy(), "is missing", remedy)
        frame = frame.reset_index(drop=True)
        return _Population(
            frame,
            self.sampling.prepare(frame),
            {item: chance_missing(frame, item, self.missing) for item in as_labels(self.y)},
            Targets(self.estimands, Design(frame), self.y),
        )

    def draw(self, rng: np.random.Generator, random_state: int = 0) -> "SurveyTrial":
        """One replicate."""
        source = self._source
        population = source if isinstance(source, _Population) else self._prepare(source(rng))
        full = population.draw(rng)
        chances = {item: chance[full.frame.index] for item, chance in population.chances.items()}
        # Rows count from 0, so that a frame which a method builds afresh lines up with them.
        full.frame = full.frame.reset_index(drop=True)
        if self.adjust is not None:
            full = self.adjust(full, population.frame)
        design = full.with_frame(with_gaps(full.frame, chances, rng))
        return SurveyTrial(
            Sample(design, self.y, self.x, self.domains, random_state), full, population.targets
        )

    def __repr__(self) -> str:
        return f"Scenario({self.name!r}, {self.y!r}, {self.sampling}, estimands={list(self.estimands)})"


@dataclass(frozen=True)
class _Population:
    frame: pd.DataFrame
    draw: Draw
    chances: dict[Hashable, np.ndarray]
    targets: Targets


@dataclass(frozen=True)
class SurveyTrial:
    sample: Sample
    full: Design
    targets: Targets

    @property
    def estimands(self) -> list[str]:
        return self.targets.labels

    def baseline(self) -> Any:
        return complete(self.full, self.sample.y)

    def score(self, result: Any) -> list[dict[str, Any]]:
        return self.targets.score(result, self.sample.design)


def _means(y: Any) -> dict[str, Estimand]:
    if isinstance(y, list):
        return {f"mean of {item}": lambda fits, item=item: fits[item].mean() for item in y}  # type: ignore[misc]
    return {"mean": lambda fit: fit.mean()}
