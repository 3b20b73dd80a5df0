"""Regression problems with covariates missing at random, whose true curve is known.

Z is normal with correlations 0.5, and X = 4 Φ(Z) - 2. With u = (y - 0.65) / 1.5, x1 is missing with
probability expit(-0.8 + u + 0.4 x3), and x2 with expit(-1.9 + 0.7 u - 0.4 x3).
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from gapsmooth.estimands.design import Design

Surface = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class CurveProblem:
    """One data set before and after its gaps are made, and the true curve on a grid.

    `design` holds arguments for `Design`, and `interactions` the sets of covariates that act jointly.
    With a `family`, or an `event` column that makes y a time, `truth` is on the link scale. With a `baseline`
    row it is the difference from that row. `terms` states the true model, for a method that must be told it.
    """

    full: pd.DataFrame
    incomplete: pd.DataFrame
    grid: pd.DataFrame
    truth: np.ndarray
    design: dict[str, Any] = field(default_factory=dict)
    interactions: tuple[tuple[str, ...], ...] = ()
    family: str | None = None
    event: str | None = None
    baseline: pd.DataFrame | None = None
    terms: tuple[str, ...] = ()

    @property
    def x(self) -> list[str]:
        return list(self.grid.columns)

    def declared(self, frame: pd.DataFrame) -> pd.DataFrame | Design:
        """`full` or `incomplete` under the problem's design, if it has one."""
        return Design(frame, **self.design) if self.design else frame


def monotone(x: pd.DataFrame) -> Any:
    return 1.5 * np.tanh(1.5 * x.x1) + 0.5 * np.exp(0.7 * x.x2) + 0.5 * x.x3


def wave(x: pd.DataFrame) -> Any:
    return 1.5 * np.sin(2 * x.x1) + 0.5 * x.x2**2 + 0.5 * x.x3


def interaction(x: pd.DataFrame) -> Any:
    return 1.2 * np.sin(1.5 * x.x1) + 0.7 * x.x1 * x.x2 + 0.5 * x.x3


def ridge(x: pd.DataFrame) -> Any:
    return 1.5 * np.sin(1.3 * (x.x1 + x.x2) + 0.7 * x.x3) + 0.6


def bump(x: pd.DataFrame) -> Any:
    return 1.5 * np.exp(-8 * (x.x1 - 0.3) ** 2) + 0.5 * x.x2**2 + 0.5 * x.x3


def faint(x: pd.DataFrame) -> Any:
    """Effects of x1 and x2 that 500 rows can barely detect."""
    return 0.6 + 0.1 * np.sin(2 * x.x1) + 0.06 * x.x2 + 0.05 * x.x1 * x.x2 + 0.5 * x.x3


def standard(
    rng: np.random.Generator,
    n: int = 500,
    surface: Surface = wave,
    noise: float = 0.6,
    interactions: tuple[tuple[str, ...], ...] = (),
) -> CurveProblem:
    x = _covariates(rng, n)
    return replace(_problem(rng, x, surface, noise * rng.standard_normal(n)), interactions=interactions)


def skewed_noise(rng: np.random.Generator, n: int = 500) -> CurveProblem:
    """Centred Gamma(3) noise that grows as exp(0.4 x1), with overall standard deviation 0.6."""
    x = _covariates(rng, n)
    scale = np.exp(0.4 * x.x1) / np.sqrt(np.sinh(1.6) / 1.6)
    return _problem(rng, x, wave, 0.6 * scale * (rng.standard_gamma(3, n) - 3) / np.sqrt(3))


def ten_covariates(rng: np.random.Generator, n: int = 500) -> CurveProblem:
    """Five covariates matter. All but x3 have gaps: x1 as usual, the other eight about 15% each."""
    x = _covariates(rng, n, 10)
    noise = 0.6 * rng.standard_normal(n)
    return _problem(rng, x, lambda x: wave(x) + 0.5 * np.tanh(2 * x.x4) - 0.4 * x.x5, noise)


def categorical(rng: np.random.Generator, n: int = 500) -> CurveProblem:
    """x2 is a category of three levels that shifts and tilts the curve. It is the one more often missing."""
    x = _covariates(rng, n)
    levels = np.array(["b", "c", "a"])
    x["x2"] = pd.Categorical(levels[np.digitize(x.x2, [-0.6, 0.8])])
    grid = _grid(3).assign(x2=pd.Categorical(np.tile(levels, 17)))

    def surface(x: pd.DataFrame) -> Any:
        return 1.5 * np.sin(2 * x.x1) + 0.5 * x.x3 + 1.2 * (x.x2 == "c") + (x.x2 == "a") * (0.6 + 0.4 * x.x1)

    problem = _problem(rng, x, surface, 0.6 * rng.standard_normal(n), grid, most_missing="x2")
    return replace(problem, interactions=(("x1", "x2"),))


def lognormal(rng: np.random.Generator, n: int = 500) -> CurveProblem:
    """The covariates are exp(0.8 Z), and the wave is a function of their logarithms."""
    x = 0.8 * _normal(rng, n, 3)
    problem = _problem(rng, x, wave, 0.6 * rng.standard_normal(n), 0.75 * _grid(3))
    full, incomplete = (
        frame.assign(**np.exp(frame[problem.x])) for frame in (problem.full, problem.incomplete)
    )
    return replace(problem, full=full, incomplete=incomplete, grid=np.exp(problem.grid))


def clustered(rng: np.random.Generator, n: int = 750) -> CurveProblem:
    """Five strata of ten clusters that share covariates and noise. Rows with large noise are oversampled."""
    size = 2 * n
    psu = np.arange(size) % 50
    x = (
        4 * ndtr(np.sqrt(0.9) * _normal(rng, size, 3) + np.sqrt(0.1) * _normal(rng, 50, 3).to_numpy()[psu])
        - 2
    )
    noise = 0.6 * (np.sqrt(0.9) * rng.standard_normal(size) + np.sqrt(0.1) * rng.standard_normal(50)[psu])
    chance = 0.1 + 0.8 * expit(2 * noise + 0.3 * rng.standard_normal(size) + 0.3 * (psu // 10 - 2))
    problem, taken = _problem(rng, x, wave, noise), rng.random(size) < chance
    full, incomplete = (
        frame.assign(weight=1 / chance, stratum=psu // 10, psu=psu)[taken].reset_index(drop=True)
        for frame in (problem.full, problem.incomplete)
    )
    design = {"weights": "weight", "strata": "stratum", "clusters": "psu"}
    return replace(problem, full=full, incomplete=incomplete, design=design)


def whole_clusters(rng: np.random.Generator, n: int = 600) -> CurveProblem:
    """Forty clusters share half of the covariates' variance and a third of the noise. Twelve lack x1."""
    psu = np.arange(n) % 40
    x = 4 * ndtr((_normal(rng, n, 3) + _normal(rng, 40, 3).to_numpy()[psu]) / np.sqrt(2)) - 2
    noise = 0.6 * (np.sqrt(2 / 3) * rng.standard_normal(n) + np.sqrt(1 / 3) * rng.standard_normal(40)[psu])
    problem = _problem(rng, x, monotone, noise)
    incomplete = problem.incomplete.assign(x1=x.x1.mask(psu < 12), psu=psu)
    full = problem.full.assign(psu=psu)
    return replace(problem, full=full, incomplete=incomplete, design={"clusters": "psu"})


SHARP_SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "spike": lambda x: 1.5 * np.exp(-30 * (x - 0.3) ** 2),
    "kink": lambda x: 1.5 * np.maximum(x, 0),
    "edge": lambda x: 4 * np.sqrt(x + 2.02) - 4.7,
    "seasons": lambda x: 3 * np.sin(5 * np.pi * x),
    "faint": lambda x: 0.1 * np.sin(2 * x),
}


def sharp(rng: np.random.Generator, shape: str, n: int) -> CurveProblem:
    """A shape in x1, which has the usual gaps, plus 0.5 x3. The grid runs almost to the ends of x1."""
    x = _covariates(rng, n).drop(columns="x2")
    grid = pd.DataFrame({"x1": np.linspace(-1.95, 1.95, 60), "x3": 0.0})
    noise = 0.6 * rng.standard_normal(n)
    return _problem(rng, x, lambda x: SHARP_SHAPES[shape](x.x1.to_numpy()) + 0.5 * x.x3, noise, grid)


SHARP_SCENARIOS: dict[str, Callable[..., CurveProblem]] = {
    f"{shape}-{n}": partial(sharp, shape=shape, n=n) for n in (500, 10_000) for shape in SHARP_SHAPES
}
SCENARIOS: dict[str, Callable[..., CurveProblem]] = {
    "A": partial(standard, surface=monotone, noise=0.7),
    "B": standard,
    "C": partial(standard, surface=interaction, interactions=(("x1", "x2"),)),
    "E": skewed_noise,
    "G": partial(
        standard, surface=ridge, interactions=(("x1", "x2"), ("x1", "x3"), ("x2", "x3"), ("x1", "x2", "x3"))
    ),
    "H": ten_covariates,
    "small": partial(standard, n=150),
    "large": partial(standard, n=5000),
    "categorical": categorical,
    "lognormal": lognormal,
    "clustered": clustered,
    "whole-clusters": whole_clusters,
    "bump": partial(standard, surface=bump),
    "faint": partial(standard, surface=faint),
}


def _normal(rng: np.random.Generator, n: int, p: int) -> pd.DataFrame:
    z = np.sqrt(0.5) * (rng.standard_normal((n, p)) + rng.standard_normal((n, 1)))
    return pd.DataFrame(z, columns=[f"x{j + 1}" for j in range(p)])


def _covariates(rng: np.random.Generator, n: int, p: int = 3) -> pd.DataFrame:
    return 4 * ndtr(_normal(rng, n, p)) - 2


def _grid(p: int) -> pd.DataFrame:
    """17 values of x1 by 3 of x2, with the others at 0."""
    grid = pd.DataFrame({"x1": np.repeat(np.linspace(-1.6, 1.6, 17), 3), "x2": np.tile([-0.8, 0, 0.8], 17)})
    return grid.assign(**{f"x{j + 1}": 0.0 for j in range(2, p)})


def _problem(
    rng: np.random.Generator,
    x: pd.DataFrame,
    surface: Surface,
    noise: Any,
    grid: pd.DataFrame | None = None,
    most_missing: str = "x1",
) -> CurveProblem:
    grid = _grid(x.shape[1]) if grid is None else grid
    full = x.assign(y=surface(x) + noise)
    incomplete, u = full.copy(), (full.y - 0.65) / 1.5
    for name in x.columns.drop("x3"):
        logit = -0.8 + u + 0.4 * x.x3 if name == most_missing else -1.9 + 0.7 * u - 0.4 * x.x3
        incomplete[name] = full[name].mask(rng.random(len(x)) < expit(logit))
    return CurveProblem(full, incomplete, grid, np.asarray(surface(grid), dtype=float))
