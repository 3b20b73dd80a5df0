"""A generalised linear model's coefficient in a whole population, found without gapsmooth."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from gapsmooth.studies.auditing.columns import Transform

INVERSE_LINKS: dict[str, Transform] = {"gaussian": np.positive, "binomial": expit, "poisson": np.exp}
VARIANCES: dict[str, Transform] = {
    "gaussian": np.ones_like,
    "binomial": lambda mean: mean * (1 - mean),
    "poisson": np.positive,
}


def least_deviance(frame: pd.DataFrame, y: str, x: Sequence[str], family: str) -> float:
    """The first column's coefficient, by Newton's method. A column of two levels counts as 0 or 1."""
    columns = np.array([frame[n].cat.codes if frame[n].dtype == "category" else frame[n] for n in x], float)
    spread = columns.std(axis=1)
    rows = np.column_stack([(columns.T - columns.mean(axis=1)) / spread, np.ones(len(frame))])
    outcome, coefficients = frame[y].to_numpy(), np.zeros(len(x) + 1)
    for _ in range(100):
        mean = INVERSE_LINKS[family](rows @ coefficients)
        step = np.linalg.solve(rows.T * VARIANCES[family](mean) @ rows, rows.T @ (outcome - mean))
        # Under a link a long step overshoots.
        coefficients += step if family == "gaussian" else step / max(1, 2 * np.abs(step).max())
        if family == "gaussian" or np.abs(step).max() < 1e-7:
            break
    return coefficients[0] / spread[0]
