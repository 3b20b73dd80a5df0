"""Weights of a penalised least-squares fit, stored as two bases and one small factor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from gapsmooth.data.limits import check_limit
from gapsmooth.models.matrix import FULL_LEVERAGE, BasisMatrix
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.folds import fold_of_groups, rows_by_fold
from gapsmooth.smoothers.weights import Weights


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
        return self.weight * self.training.squared_lengths(self.root)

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


class FoldFactors:
    """The same fit without each fold of whole groups, by taking the fold out of the normal equations.

    In the whitened basis Z = B R those equations are the identity, and without a fold I - Z_f' diag(w) Z_f.
    A direction that the fold alone fixes is set by the penalty, as in `LeaveOneOutWeights`.
    """

    def __init__(self, factors: Factors, groups: np.ndarray) -> None:
        self.factors, self.fold_of = factors, fold_of_groups(groups)
        self.members = rows_by_fold(self.fold_of[groups])
        with serial_blas():
            self.inverses = {-1: factors.root @ factors.root.T}
            self.inverses |= {fold: self._inverse(rows) for fold, rows in self.members.items()}

    def coefficients(self, values: np.ndarray) -> dict[int, np.ndarray]:
        """For each fold, and for -1 (no fold), the coefficients fitted to `values` in the other rows."""
        fit = self.factors
        weighted = fit.weight[:, None] * values
        sums = {
            fold: _taken(fit.training, rows).transposed_times(weighted[rows])
            for fold, rows in self.members.items()
        }
        total = sum(sums.values())
        return {fold: inverse @ (total - sums.get(fold, 0)) for fold, inverse in self.inverses.items()}

    def _inverse(self, rows: np.ndarray) -> np.ndarray:
        root, weight = self.factors.root, self.factors.weight[rows]
        own = _taken(self.factors.training, rows)
        if len(rows) < root.shape[1]:
            # A fold of few rows changes the fit in as few directions.
            whitened = (own[:] * np.sqrt(weight)[:, None]) @ root
            leverages, axes = np.linalg.eigh(whitened @ whitened.T)
            directions = root @ (whitened.T @ axes)
        else:
            gram = root.T @ own.gram(weight) @ root
            triangle, failed = lapack.dpotrf(np.eye(len(gram)) - gram, lower=True)
            if not failed and triangle.diagonal().min() ** 2 > np.sqrt(1 - FULL_LEVERAGE):
                half = solve_triangular(triangle, root.T, lower=True, check_finite=False)
                return half.T @ half
            leverages, axes = np.linalg.eigh(gram)
            directions = root @ axes * np.sqrt(np.maximum(leverages, 0))
        shared = leverages < FULL_LEVERAGE
        kept, lost = directions[:, shared], directions[:, ~shared]
        inverse = self.inverses[-1] + (kept / (1 - leverages[shared])) @ kept.T
        if shared.all():
            return inverse
        inverse -= lost @ lost.T
        pulled = lost.T * self.factors.shrinkage
        return inverse - lost @ np.linalg.pinv(pulled @ lost, hermitian=True) @ pulled @ inverse


class LeaveGroupsOutWeights(Weights):
    """For basis rows of queries in these `groups`, the weights of the fit that never saw the group."""

    def __init__(self, queries: BasisMatrix, groups: np.ndarray, folds: FoldFactors) -> None:
        super().__init__((queries.shape[0], len(folds.factors.weight)))
        self._queries, self._folds, self._fold = queries, folds, folds.fold_of[groups]

    def rows(self, queries: np.ndarray) -> np.ndarray:
        fit, block = self._folds.factors, np.empty((len(queries), self.shape[1]))
        with serial_blas():
            for fold, own in rows_by_fold(self._fold[queries]).items():
                loads = self._queries[queries[own]] @ self._folds.inverses[fold]
                block[own] = fit.training.times(loads.T).T * fit.weight
                if fold >= 0:
                    block[np.ix_(own, self._folds.members[fold])] = 0
        return block

    def _matmat(self, values: np.ndarray) -> np.ndarray:
        product = np.empty((self.shape[0], values.shape[1]))
        with serial_blas():
            coefficients = self._folds.coefficients(values)
            for fold, own in rows_by_fold(self._fold).items():
                product[own] = _taken(self._queries, own).times(coefficients[fold])
        return product

    def _rmatmat(self, values: np.ndarray) -> np.ndarray:
        fit, product = self._folds.factors, np.empty((self.shape[1], values.shape[1]))
        with serial_blas():
            loads = {
                fold: self._folds.inverses[fold].T @ _taken(self._queries, own).transposed_times(values[own])
                for fold, own in rows_by_fold(self._fold).items()
            }
            total = sum(loads.values(), np.zeros((fit.training.shape[1], values.shape[1])))
            for fold, rows in self._folds.members.items():
                product[rows] = _taken(fit.training, rows).times(total - loads.get(fold, 0))
        return fit.weight[:, None] * product


def _taken(matrix: BasisMatrix, rows: np.ndarray) -> BasisMatrix:
    return BasisMatrix(matrix.__getitem__, rows, matrix.shape[1])


def _without_own_direction(rows: np.ndarray, factors: Factors) -> np.ndarray:
    directions = rows @ factors.root @ factors.root.T
    pulled = directions * factors.shrinkage
    cost = np.einsum("ij,ij->i", pulled, directions)
    steps = np.einsum("ij,ij->i", rows, directions) / np.where(cost > 0, cost, np.inf)
    return rows - steps[:, None] * pulled
