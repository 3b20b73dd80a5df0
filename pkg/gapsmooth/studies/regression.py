"""A curve scenario: generated data with gaps, and the true regression curve on a grid."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import gapsmooth as gs
from gapsmooth.curves.curve import Curve
from gapsmooth.data.frames import get_column
from gapsmooth.errors import DataError
from gapsmooth.estimands.design import Design
from gapsmooth.studies.curves_scenarios import CurveProblem
from gapsmooth.studies.trial import Row

ESTIMAND = "curve"


@dataclass(frozen=True)
class CurveSample:
    """What a method is given: `data` with gaps (a frame, or a `Design`), and the `grid` to estimate on.

    `interactions` and `terms` are the true ones, for a method that must be told them; `fit` is not.
    `family`, `event` and `baseline` are the problem's.
    """

    data: pd.DataFrame | Design
    y: Hashable
    x: list[str]
    grid: pd.DataFrame
    random_state: int
    interactions: tuple[tuple[str, ...], ...] = ()
    n_jobs: int = 1
    family: str | None = None
    event: str | None = None
    baseline: pd.DataFrame | None = None
    terms: tuple[str, ...] = ()

    @property
    def frame(self) -> pd.DataFrame:
        return self.data.frame if isinstance(self.data, Design) else self.data

    def fit(self, data: Any = None, **options: Any) -> Curve:
        """`gapsmooth.regress` on this sample, or on imputations of it, with any other of its options."""
        settings: dict[str, Any] = {"x": self.x, "random_state": self.random_state, "n_jobs": self.n_jobs}
        settings |= {} if self.family is None else {"family": self.family}
        y = self.y if self.event is None else gs.Survival(self.y, self.event)
        return gs.regress(self.data if data is None else data, y, **settings | options)


@dataclass(frozen=True)
class CurveScenario:
    """Regression of `y` on the grid's columns. `generate` turns a numpy generator into a `CurveProblem`.

    A method returns a `Curve`, its values on the grid, or a frame on the grid with the column `estimate`
    and, if it has them, `lower` and `upper`, and `band_lower` and `band_upper`. The baseline is the default
    curve with nothing missing.
    """

    generate: Callable[[np.random.Generator], CurveProblem]
    y: Hashable = "y"
    name: str = "scenario"

    def draw(self, rng: np.random.Generator, random_state: int = 0) -> "CurveTrial":
        """One replicate."""
        problem = self.generate(rng)
        if not isinstance(problem, CurveProblem):
            raise DataError(f"generate returned a {type(problem).__name__}. It must return a CurveProblem.")
        truth = np.asarray(problem.truth, dtype=float)
        if truth.shape != (len(problem.grid),) or not np.isfinite(truth).all():
            raise DataError("A CurveProblem's truth must hold a number for each row of its grid.")
        for label in (self.y, *problem.x):
            get_column(problem.incomplete, label)
        data = problem.declared(problem.incomplete)
        sample = CurveSample(data, self.y, problem.x, problem.grid, random_state, problem.interactions)
        sample = replace(
            sample, family=problem.family, event=problem.event, baseline=problem.baseline, terms=problem.terms
        )
        return CurveTrial(sample, problem.declared(problem.full), truth)


@dataclass(frozen=True)
class CurveTrial:
    sample: CurveSample
    full: pd.DataFrame | Design
    truth: np.ndarray

    @property
    def estimands(self) -> list[str]:
        return [ESTIMAND]

    def baseline(self) -> Curve:
        return replace(self.sample, data=self.full).fit()

    def score(self, result: Any) -> list[Row]:
        table, truth = self._on_grid(result), self.truth
        estimate = get_column(table, "estimate").to_numpy(dtype=float)
        if len(estimate) != len(truth) or not np.isfinite(estimate).all():
            raise DataError(f"The method must give a number at each of the grid's {len(truth)} points.")
        row = {"squared_error": np.mean((estimate - truth) ** 2)}
        for prefix, over_grid in (("", np.mean), ("band_", np.all)):
            lower, upper = table.reindex(columns=[f"{prefix}lower", f"{prefix}upper"]).to_numpy(dtype=float).T
            if (offered := ~np.isnan(lower) & ~np.isnan(upper)).any():
                row[f"{prefix}covered"] = over_grid((lower <= truth) & (truth <= upper))
                row[f"{prefix}width"] = np.mean(upper[offered] - lower[offered])
        return [{"estimand": ESTIMAND} | {name: float(value) for name, value in row.items()}]

    def _on_grid(self, result: Any) -> pd.DataFrame:
        if isinstance(result, Curve):
            grid, baseline = self.sample.grid, self.sample.baseline
            scale = "response" if self.sample.family is None and self.sample.event is None else "link"
            ask = (
                partial(result.predict, grid)
                if baseline is None
                else partial(result.contrast, grid, baseline)
            )
            band = ask(simultaneous=True, scale=scale)
            return ask(scale=scale).assign(band_lower=band["lower"], band_upper=band["upper"])
        if isinstance(result, pd.DataFrame):
            return result
        if np.ndim(result) != 1:
            raise DataError(
                f"The method returned a {type(result).__name__}. Return a Curve, or values on the grid."
            )
        return pd.DataFrame({"estimate": result})
