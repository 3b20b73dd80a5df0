"""Two-way tables, and Rao and Scott's test of association."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gapsmooth.errors import DataError
from gapsmooth.estimands.estimate import Estimate
from gapsmooth.estimands.wald import f_test


class Table(Estimate):
    """The shares in a two-way table: an `Estimate` with a row for each cell.

    `cells` holds each cell's share of the whole table, however this one is normalised.
    """

    def __init__(self, shares: Estimate, cells: Estimate) -> None:
        vars(self).update(vars(shares))
        self.cells = cells

    def to_wide(self, figure: str = "estimate") -> pd.DataFrame:
        """One column of `to_frame()`, such as "estimate" or "se", laid out in rows and columns."""
        table = self.to_frame()
        if figure not in table:
            raise DataError(f"There is no figure {figure!r}. Choose from {', '.join(table)}.")
        *others, across = self.cells.index.names
        wide = table[figure].reorder_levels([*others, across]).unstack(across)
        return wide.reindex(self.cells.index.droplevel(-1).unique(), columns=self.cells.index.unique(-1))

    def test(self) -> Any:
        """Test that the rows and columns are independent.

        Pearson's statistic has Rao and Scott's second-order correction, as in R survey's `svychisq`.
        After imputation, the correction is made with the pooled covariance of the cells.

        Returns
        -------
        Series or DataFrame
            The F `statistic`, `df1`, `df2` and `p_value`. With `by`, a row for each domain, which is
            missing where its table cannot be tested: it has one row, one column or one PSU.
        """
        index = self.cells.index
        if index.nlevels == 2:
            result = self._test_of(np.arange(len(index)))
            if result.isna().any():
                raise DataError(
                    "This table cannot be tested. It needs two rows and two columns that are not empty, and "
                    "cells that have intervals."
                )
            return result
        codes, _ = pd.factorize(index.droplevel([-2, -1]))
        tests = [self._test_of(np.flatnonzero(codes == code)) for code in range(codes.max() + 1)]
        return pd.DataFrame(tests, index=index.droplevel([-2, -1]).unique())

    def _test_of(self, places: np.ndarray) -> pd.Series:
        cells = self.cells
        places = places[cells.estimate[places] > 0]
        row, column = (pd.factorize(cells.index[places].get_level_values(level))[0] for level in (-2, -1))
        if not (row.any() and column.any() and (cells.se[places] > 0).any() and (cells.df[places] > 0).all()):
            return f_test(np.nan, np.nan, np.nan, "Rao-Scott")
        shares = np.zeros((row.max() + 1, column.max() + 1))
        shares[row, column] = cells.estimate[places]
        placing = sparse.csr_array(
            (np.ones(len(places)), (places, row * shares.shape[1] + column)), (len(cells), shares.size)
        )
        cov = cells._variances.total.mapped(placing).matrix()
        # After imputation each cell has degrees of freedom of its own.
        return rao_scott(shares, cov, 1 / max(np.mean(1 / cells.df[places]), 1e-300))


def rao_scott(shares: np.ndarray, cov: np.ndarray, df: float) -> pd.Series:
    """F = X² / tr Δ on (tr Δ)² / tr Δ² degrees of freedom, where Δ is the design effect of the interactions.

    Rao and Scott (1984), Annals of Statistics 12, 46-60. The sample size cancels, and is left out.
    """
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    pearson = np.sum((shares - expected) ** 2 / expected)
    interactions = np.kron(*(np.diff(np.eye(count), axis=1) for count in shares.shape))
    p = shares.ravel()
    slopes = interactions / np.where(p > 0, p, np.inf)[:, None]
    effects = np.linalg.pinv(interactions.T @ slopes, hermitian=True) @ (slopes.T @ cov @ slopes)
    trace = np.trace(effects)
    df1 = trace**2 / np.sum(effects * effects.T)
    return f_test(pearson / trace, df1, df1 * df, "Rao-Scott")
