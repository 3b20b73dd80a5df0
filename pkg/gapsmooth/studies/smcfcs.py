"""R's smcfcs, told the true model, as a method in a curve study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapsmooth.errors import DataError
from gapsmooth.r import worker
from gapsmooth.studies.regression import CurveSample


@dataclass(frozen=True)
class Smcfcs:
    """Impute x compatibly with the true model, fit it to each table, and pool each point of the curve.

    It takes the scenarios of `curves_outcomes`, and needs R with smcfcs. `m` and `n_iter` are its defaults.
    """

    m: int = 5
    n_iter: int = 10

    def __call__(self, sample: CurveSample) -> pd.DataFrame:
        if not sample.terms:
            raise DataError("smcfcs must be told the true model, which only the study curve-families states.")
        grid = sample.grid[["x", "z"]].assign(square=sample.grid.x**2)
        if sample.baseline is not None:
            grid = grid - sample.baseline.assign(square=sample.baseline.x**2).iloc[0]
        curve = worker.call(
            "smcfcs_curve",
            columns={str(label): sample.frame[label].to_numpy(dtype=float) for label in sample.frame},
            grid={label: grid[label].to_numpy() for label in grid},
            family=sample.family or "cox",
            squared="x^2" in sample.terms,
            m=self.m,
            sweeps=self.n_iter,
            seed=sample.random_state % np.iinfo(np.int32).max,
        )
        estimate, half = curve["estimate"], curve["half"]
        return pd.DataFrame({"estimate": estimate, "lower": estimate - half, "upper": estimate + half})
