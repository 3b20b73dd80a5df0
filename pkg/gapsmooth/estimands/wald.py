"""Wald's test of several linear hypotheses at once."""

import numpy as np
import pandas as pd
from scipy import special

from gapsmooth.errors import DataError


def f_test(statistic: float, df1: float, df2: float, name: str) -> pd.Series:
    p_value = special.fdtrc(df1, min(df2, 1e12), statistic)
    return pd.Series([statistic, df1, df2, p_value], ["statistic", "df1", "df2", "p_value"], name=name)


def wald_test(gap: np.ndarray, cov: np.ndarray, df: float) -> pd.Series:
    """F = gap' cov⁻¹ gap / q, for q independent hypotheses. Any that follow from others do not count."""
    unit = np.sqrt(np.maximum(np.diag(cov), np.finfo(float).tiny))
    eigenvalues, directions = np.linalg.eigh(cov / np.outer(unit, unit))
    kept, along = eigenvalues > 1e-10 * eigenvalues[-1], directions.T @ (gap / unit)
    if not kept.any() or np.abs(along[~kept]).max(initial=0) > 1e-4 * (1 + np.abs(along).max()):
        raise DataError(
            "These rows cannot be tested together: a combination of them has no variance. The design may "
            "have fewer PSUs than there are rows. Test fewer."
        )
    count = int(kept.sum())
    return f_test(np.sum(along[kept] ** 2 / eigenvalues[kept]) / count, count, df, "Wald")
