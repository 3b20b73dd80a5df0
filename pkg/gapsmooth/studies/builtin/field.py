"""What goes wrong in the field: predictors with gaps, PSUs that are lost whole, and skewed amounts.

Each population has 200,000 rows, or 4,000 PSUs. Its predictors x1, x2, x3 are standard normal unless changed,
`y` is the item, and `lost` is its chance of a gap, which may depend on values that are hidden afterwards.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from gapsmooth.studies.builtin.plan import SURVEY_METHODS, Plan, survey_methods
from gapsmooth.studies.sampling import Clustered, Sampling, SimpleRandom
from gapsmooth.studies.scenario import Scenario

ROWS, PSUS = 200_000, 4_000
PREDICTORS = ["x1", "x2", "x3"]
Population = Callable[[np.random.Generator], pd.DataFrame]


def _normal(rng: np.random.Generator, n: int = ROWS, correlation: float = 0.0) -> pd.DataFrame:
    shared = np.sqrt(correlation) * rng.normal(size=(n, 1))
    return pd.DataFrame(np.sqrt(1 - correlation) * rng.normal(size=(n, 3)) + shared, columns=PREDICTORS)


def _hidden(rng: np.random.Generator, values: pd.Series, chance: float | pd.Series) -> pd.Series:
    return values.mask(rng.random(len(values)) < chance)


def _gappy_predictor(rng: np.random.Generator) -> pd.DataFrame:
    x = _normal(rng)
    y = 2 * x.x1 + x.x2 + rng.normal(size=ROWS)
    return x.assign(y=y, lost=expit(-0.8 - 1.2 * x.x1), x1=_hidden(rng, x.x1, 0.3))


def _gappy_curves(rng: np.random.Generator) -> pd.DataFrame:
    x = _normal(rng, correlation=0.4)
    y = np.exp(0.5 * x.x1) + 0.5 * x.x2**2 + x.x2 + 0.5 * x.x3 + rng.normal(size=ROWS)
    gappy = {"x1": _hidden(rng, x.x1, expit(-1 - x.x3)), "x2": _hidden(rng, x.x2, 0.25)}
    return x.assign(y=y, lost=expit(-0.8 + 0.6 * x.x1 + 0.7 * x.x2), **gappy)


def _gappy_category(rng: np.random.Generator) -> pd.DataFrame:
    x, group = _normal(rng), rng.integers(3, size=ROWS)
    y = 2 * group + x.x2 + rng.normal(size=ROWS)
    return x.assign(
        y=y, lost=expit(0.5 - 1.25 * group), x1=_hidden(rng, pd.Series(list("bca"))[group], 0.3).array
    )


def _gappy_yes_no(rng: np.random.Generator) -> pd.DataFrame:
    x = _normal(rng)
    y = 1.0 * (rng.random(ROWS) < expit(2 * x.x1 + x.x2))
    return x.assign(y=y, lost=expit(-0.8 - 1.2 * x.x1), x1=_hidden(rng, x.x1, 0.3))


def _break_off(rng: np.random.Generator) -> pd.DataFrame:
    x = _normal(rng, correlation=0.3)
    y, left = 2 * x.x1 + x.x2 + rng.normal(size=ROWS), rng.random(ROWS) < expit(-1.7 + 0.5 * x.x2)
    return x.assign(y=y, lost=np.where(left, 1, expit(-1.2 - 1.2 * x.x1)), x1=x.x1.mask(left))


def _lost_psus(rng: np.random.Generator) -> pd.DataFrame:
    """The only predictor is constant within a PSU, and is noise."""
    psu = np.repeat(np.arange(PSUS), 10)
    y = rng.normal(size=PSUS)[psu] + 0.5 * rng.normal(size=len(psu))
    return pd.DataFrame(
        {"psu": psu, "x1": rng.random(PSUS)[psu], "y": y, "lost": rng.random(PSUS)[psu] < 0.3}
    )


def _psus_lost_by_area(rng: np.random.Generator) -> pd.DataFrame:
    """x1 and x2 describe the PSU, and x3 the person."""
    psu = np.repeat(np.arange(PSUS), 12)
    x = _normal(rng, PSUS).iloc[psu].assign(x3=rng.normal(size=len(psu)), psu=psu)
    y = x.x1 + x.x3 + 0.8 * rng.normal(size=PSUS)[psu] + 0.5 * rng.normal(size=len(psu))
    return x.assign(y=y, lost=np.where(rng.random(PSUS)[psu] < expit(0.8 * x.x1 - 1.2), 1, expit(x.x3 - 2)))


def _unequal_psus(rng: np.random.Generator) -> pd.DataFrame:
    """Sizes are lognormal. Each PSU has its own mean and its own rate of response."""
    psu = np.repeat(np.arange(PSUS), 4 + (25 * rng.lognormal(size=PSUS)).astype(int))
    x = _normal(rng, len(psu)).assign(x2=rng.normal(size=PSUS)[psu], psu=psu)
    y = x.x1 + 0.5 * rng.normal(size=PSUS)[psu] + rng.normal(size=len(psu))
    return x.assign(y=y, lost=expit(-0.8 - 0.8 * x.x1 + 0.7 * rng.normal(size=PSUS)[psu]))


def _lognormal(rng: np.random.Generator) -> pd.DataFrame:
    x = _normal(rng)
    return x.assign(y=np.exp(0.8 * x.x1 + 0.9 * rng.normal(size=ROWS)), lost=expit(0.9 * x.x1 - 0.8))


def _zero_inflated(rng: np.random.Generator) -> pd.DataFrame:
    x = _normal(rng)
    y = np.exp(0.6 * x.x1 + 0.7 * rng.normal(size=ROWS)) * (rng.random(ROWS) < expit(1.5 * x.x2))
    return x.assign(y=y, lost=expit(0.7 * x.x1 + 0.5 * x.x2 - 0.8))


def _exponential(rng: np.random.Generator) -> pd.DataFrame:
    x = _normal(rng)
    y = np.exp(0.6 * x.x1 + 0.5 * x.x2) * rng.exponential(size=ROWS)
    return x.assign(y=y, lost=expit(0.8 * x.x1 - 0.4 * x.x3 - 0.6))


def _proportional(rng: np.random.Generator) -> pd.DataFrame:
    """The mean is linear in skewed predictors, so a log link is the wrong model."""
    x = _normal(rng).apply(lambda column: np.exp(0.8 * column))
    return x.assign(y=(x.x1 + 0.5 * x.x2) * rng.lognormal(0, 0.6, ROWS), lost=expit(np.log(x.x1) - 0.8))


def _scenario(population: Population, sampling: Sampling, name: str, folder: Path | None) -> Scenario:
    frame = population(np.random.default_rng(list(name.encode())))
    x = [label for label in PREDICTORS if label in frame]
    return Scenario(frame, "y", x, sampling=sampling, missing=lambda rows: rows.lost, name=name)


KINDS: dict[str, tuple[Population, Sampling]] = {
    "gaps-linear": (_gappy_predictor, SimpleRandom(1500)),
    "gaps-curves": (_gappy_curves, SimpleRandom(600)),
    "gaps-category": (_gappy_category, SimpleRandom(600)),
    "gaps-yes-no": (_gappy_yes_no, SimpleRandom(600)),
    "gaps-break-off": (_break_off, SimpleRandom(600)),
    "psus-lost": (_lost_psus, Clustered("psu", 40)),
    "psus-lost-by-area": (_psus_lost_by_area, Clustered("psu", 50)),
    "psus-unequal": (_unequal_psus, Clustered("psu", 12)),
    "amount-lognormal": (_lognormal, SimpleRandom(800)),
    "amount-zero-inflated": (_zero_inflated, SimpleRandom(800)),
    "amount-exponential": (_exponential, SimpleRandom(500)),
    "amount-proportional": (_proportional, SimpleRandom(600)),
}
PLAN = Plan(
    "Gaps in predictors, lost PSUs and skewed amounts",
    {name: partial(_scenario, *kind) for name, kind in KINDS.items()},
    survey_methods("default"),
    SURVEY_METHODS,
)
