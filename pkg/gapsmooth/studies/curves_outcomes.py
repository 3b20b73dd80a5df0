"""Curves of a yes or no, a count and a time to an event, with a covariate missing at random.

The three designs are the examples of R's smcfcs, which supposes a normal x. Each is repeated with a skewed
and a two-humped x of mean 0 and variance 1.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from gapsmooth.studies.curves_scenarios import CurveProblem

Draw = Callable[[np.random.Generator, int], np.ndarray]


def _normal(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.standard_normal(n)


def _skewed(rng: np.random.Generator, n: int) -> np.ndarray:
    return (rng.standard_gamma(4, n) - 4) / 2


def _two_humped(rng: np.random.Generator, n: int) -> np.ndarray:
    return np.sqrt(0.75) * rng.choice([-1, 1], n) + 0.5 * rng.standard_normal(n)


# How to draw x, and its 5th and 95th percentiles.
SHAPES: dict[str, tuple[Draw, np.ndarray]] = {
    "normal": (_normal, stats.norm.ppf([0.05, 0.95])),
    "skewed": (_skewed, (stats.gamma.ppf([0.05, 0.95], 4) - 4) / 2),
    "two-humped": (_two_humped, np.array([-1, 1]) * (np.sqrt(0.75) + 0.5 * stats.norm.ppf(0.9))),
}


def yes_or_no(rng: np.random.Generator, shape: str, n: int = 1000) -> CurveProblem:
    """The log odds are z + x + x², and x is observed with probability expit(z)."""
    full, grid = _covariates(rng, shape, rng.standard_normal(n))
    full["y"] = 1.0 * (rng.random(n) < expit(_quadratic(full)))
    incomplete = _with_gaps(rng, full, full.z)
    return CurveProblem(full, incomplete, grid, _quadratic(grid), family="binomial", terms=("x", "z", "x^2"))


def count(rng: np.random.Generator, shape: str, n: int = 1000) -> CurveProblem:
    """The log mean is x - z, with z 0 or 1, and x is observed with probability expit(y)."""
    full, grid = _covariates(rng, shape, 1.0 * (rng.random(n) < 0.5))
    full["y"] = 1.0 * rng.poisson(np.exp(full.x - full.z))
    incomplete = _with_gaps(rng, full, full.y)
    return CurveProblem(
        full, incomplete, grid, (grid.x - grid.z).to_numpy(), family="poisson", terms=("x", "z")
    )


def time_to_event(rng: np.random.Generator, shape: str, n: int = 1000) -> CurveProblem:
    """The hazard is exp(z + x + x²) and that of censoring 1. x is observed with expit(standardised time)."""
    full, grid = _covariates(rng, shape, rng.standard_normal(n))
    event, censoring = rng.exponential(np.exp(-_quadratic(full))), rng.exponential(size=n)
    full = full.assign(y=np.minimum(event, censoring), event=1.0 * (event < censoring))
    incomplete = _with_gaps(rng, full, stats.zscore(full.y))
    origin = pd.DataFrame({"x": [0.0], "z": [0.0]})
    return CurveProblem(
        full, incomplete, grid, _quadratic(grid), event="event", baseline=origin, terms=("x", "z", "x^2")
    )


OUTCOME_SCENARIOS: dict[str, Callable[..., CurveProblem]] = {
    f"{name}-{shape}": partial(design, shape=shape)
    for name, design in {"yes": yes_or_no, "count": count, "time": time_to_event}.items()
    for shape in SHAPES
}


def _quadratic(frame: pd.DataFrame) -> np.ndarray:
    return (frame.z + frame.x + frame.x**2).to_numpy()


def _covariates(rng: np.random.Generator, shape: str, z: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table, and a grid of 16 values of x at z = 0."""
    draw, ends = SHAPES[shape]
    return pd.DataFrame({"x": draw(rng, len(z)), "z": z}), pd.DataFrame(
        {"x": np.linspace(ends[0], ends[1], 16), "z": 0.0}
    )


def _with_gaps(rng: np.random.Generator, full: pd.DataFrame, log_odds_observed: np.ndarray) -> pd.DataFrame:
    return full.assign(x=full.x.where(rng.random(len(full)) < expit(log_odds_observed)))
