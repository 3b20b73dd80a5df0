"""Weights of a penalised least-squares fit, stored as two bases and one small factor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrmm

from gapsmooth.data.limits import check_limit
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.weights import Weights

# Above this leverage, dividing by 1 - h would magnify rounding error.
FULL_LEVERAGE = 1 - 1e-6


@dataclass(frozen=True)
class Factors:
    """A fit whose coefficients are R R' B' diag(weight) y, with B the `training` matrix and R the `root`.

    `shrinkage` is the diagonal of the penalty, or of the norm that settles what the data leave open.
    """

    training: BasisMatrix
    weight: np.ndarray
    root: np.ndarray
    shrinkage: np.ndarray

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        """The coefficients fitted to each column of `values`."""
        return self.root @ (self.root.T @ self.training.transposed_times(self.weight[:, None] * values))

    def leverage(self) -> np.ndarray:
        lengths = np.empty(len(self.weight))
        lower = self.root.T
        triangular = lower.shape[0] == lower.shape[1] and not np.triu(lower, 1).any()
        for span, block in self.training.blocks():
            whitened = dtrmm(1.0, lower, block.T, lower=True).T if triangular else block @ self.root
            lengths[span] = np.einsum("ij,ij->i", whitened, whitened)
        return self.weight * lengths

    def weight_rows(self, basis_rows: np.ndarray) -> np.ndarray:
        return self.training.times(self.root @ (basis_rows @ self.root).T).T * self.weight

    def whitened_covariance(self, variances: np.ndarray) -> np.ndarray:
        """The covariance of R' B' diag(weight) y, when y has these variances."""
        spread = self.weight**2 * variances

        def summand(span: slice, block: np.ndarray) -> np.ndarray:
            whitened = block @ self.root
            return (whitened.T * spread[span]) @ whitened

        return self.training.total(summand)


class FactoredWeights(Weights):
    """W = Q R R' B' diag(weight), for basis rows Q of the queries."""

    def __init__(self, queries: BasisMatrix, factors: Factors) -> None:
        super().__init__((queries.shape[0], len(factors.weight)))
        self._queries, self._factors = queries, factors

    def rows(self, queries: np.ndarray) -> np.ndarray:
        with serial_blas():
            return self._factors.weight_rows(self._queries[queries])

    def squared(self, variances: np.ndarray) -> np.ndarray:
        sums = np.empty(self.shape[0])
        with serial_blas():
            middle = self._factors.whitened_covariance(variances)
            for span, block in self._queries.blocks():
                whitened = block @ self._factors.root
                sums[span] = np.einsum("ij,ij->i", whitened @ middle, whitened)
        return sums

    def covariance(self, variances: np.ndarray) -> np.ndarray:
        check_limit("grid points", self.shape[0], "This covariance", "Ask for fewer points.")
        with serial_blas():
            whitened = self._queries.times(self._factors.root)
            return whitened @ self._factors.whitened_covariance(variances) @ whitened.T

    def _matmat(self, values: np.ndarray) -> np.ndarray:
        with serial_blas():
            return self._queries.times(self._factors.coefficients(values))

    def _rmatmat(self, values: np.ndarray) -> np.ndarray:
        fit = self._factors
        with serial_blas():
            coefficients = fit.root @ (fit.root.T @ self._queries.transposed_times(values))
            return fit.weight[:, None] * fit.training.times(coefficients)


class LeaveOneOutWeights(Weights):
    """Row i of the hat matrix H without its diagonal h, over 1 - h: the fit that never saw row i.

    A row of leverage 1 alone fixes a direction v of the coefficients. Without that row the penalty D sets
    the direction, which gives the weights of the basis row b - D v (b'v) / (v'D v).
    Such rows are unsupported.
    """

    def __init__(self, factors: Factors) -> None:
        self._hat = FactoredWeights(factors.training, factors)
        with serial_blas():
            self._leverage = factors.leverage()
            shared = self._leverage < FULL_LEVERAGE
            self._lone = np.flatnonzero(~shared)
            rows = _without_own_direction(factors.training[self._lone], factors)
        super().__init__(self._hat.shape, shared)
        self._inflation = shared / np.where(shared, 1 - self._leverage, 1)
        self._lone_weights = FactoredWeights(BasisMatrix(np.asarray, rows, rows.shape[1]), factors)

    def rows(self, queries: np.ndarray) -> np.ndarray:
        block = self._hat.rows(queries) * self._inflation[queries, None]
        lone = np.isin(queries, self._lone)
        if lone.any():
            block[lone] = self._lone_weights.rows(np.searchsorted(self._lone, queries[lone]))
        block[np.arange(len(queries)), queries] = 0
        return block

    def squared(self, variances: np.ndarray) -> np.ndarray:
        sums = (self._hat.squared(variances) - self._leverage**2 * variances) * self._inflation**2
        if len(self._lone):
            sums[self._lone] = self._lone_weights.squared(variances)
        return sums

    def _matmat(self, values: np.ndarray) -> np.ndarray:
        product = (self._hat._matmat(values) - self._leverage[:, None] * values) * self._inflation[:, None]
        if len(self._lone):
            product[self._lone] = self._lone_weights._matmat(values)
        return product

    def _rmatmat(self, values: np.ndarray) -> np.ndarray:
        inflated = values * self._inflation[:, None]
        product = self._hat._rmatmat(inflated) - self._leverage[:, None] * inflated
        if len(self._lone):
            product += self._lone_weights._rmatmat(values[self._lone])
        return product


def _without_own_direction(rows: np.ndarray, factors: Factors) -> np.ndarray:
    directions = rows @ factors.root @ factors.root.T
    pulled = directions * factors.shrinkage
    cost = np.einsum("ij,ij->i", pulled, directions)
    steps = np.einsum("ij,ij->i", rows, directions) / np.where(cost > 0, cost, np.inf)
    return rows - steps[:, None] * pulled
