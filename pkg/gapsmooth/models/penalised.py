"""Penalised least squares on the normal equations, at given smoothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from gapsmooth.models.matrix import BasisMatrix

# Every coefficient but the intercept has at least this ridge, relative to its column's sum of squares,
# so that duplicated columns can be factorised.
LEAST_RIDGE = 1e-10


@dataclass(frozen=True)
class NormalEquations:
    """B'WB, B'Wz and z'Wz for z = y - offset, where the first column of B is 1 and W holds the weights.

    `count` is the number of observations: the rows, unless several rows stand for one.
    """

    gram: np.ndarray
    moment: np.ndarray
    squares: float
    count: float
    offset: float = 0.0

    @classmethod
    def from_rows(
        cls, rows: BasisMatrix, y: np.ndarray, weight: np.ndarray, count: float, n_jobs: int | None
    ) -> Self:
        """Weights are precisions: y has variance scale / weight."""
        offset = y[0] + weight @ (y - y[0]) / weight.sum()
        centred = y - offset
        roots = None if (weight == 1).all() else np.sqrt(weight)

        def summand(span: slice, block: np.ndarray) -> np.ndarray:
            scaled = block if roots is None else block * roots[span, None]
            return np.vstack([scaled.T @ scaled, (weight[span] * centred[span]) @ block])

        sums = rows.total(summand, n_jobs)
        return cls(sums[:-1], sums[-1], weight @ centred**2, count, offset)

    def extended(self, rows: BasisMatrix, y: np.ndarray, weight: np.ndarray, n_jobs: int | None) -> Self:
        """The equations of the same data, for `rows` that have gained columns at the end."""
        known = len(self.gram)

        def summand(span: slice, block: np.ndarray) -> np.ndarray:
            added = block[:, known:].T * weight[span]
            return np.column_stack([added @ block, added @ (y[span] - self.offset)])

        sums = rows.total(summand, n_jobs)
        gram = np.block([[self.gram, sums[:, :known].T], [sums[:, :-1]]])
        return replace(self, gram=gram, moment=np.append(self.moment, sums[:, -1]))

    @cached_property
    def least_ridge(self) -> np.ndarray:
        diagonal = self.gram.diagonal()
        ridge = LEAST_RIDGE * np.where(diagonal > 0, diagonal, 1)
        ridge[0] = 0
        return ridge


class PenalisedFit:
    """The minimiser of Σ w (y - B β)² + β' D β, where D = diag(smoothing @ penalties) and A = B'WB + D.

    Attributes
    ----------
    coefficients
        β, with the intercept first.
    precision
        The diagonal of D.
    deviance
        The minimum: weighted residual squares plus penalty.
    scale
        The REML estimate of the variance of a row of weight 1.
    criterion
        -2 log restricted likelihood, less a constant, at that scale.
    """

    def __init__(self, equations: NormalEquations, penalties: np.ndarray, smoothing: np.ndarray) -> None:
        self.equations, self.smoothing = equations, smoothing
        penalty = smoothing @ penalties
        self.precision = np.maximum(penalty, equations.least_ridge)
        system = equations.gram.copy().T
        np.einsum("ii->i", system)[:] += self.precision
        self._cholesky, failed = lapack.dpotrf(system, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The penalised normal equations are not positive definite.")
        self.coefficients = lapack.dpotrs(self._cholesky, equations.moment, lower=True)[0]
        explained = self.coefficients @ equations.moment
        self.deviance = max(equations.squares - explained, 1e-14 * equations.squares)
        self.coefficients[0] += equations.offset
        self.contrasts = max(equations.count - np.count_nonzero(penalty == 0), 1)
        self.scale = self.deviance / self.contrasts
        determinants = 2 * np.log(self._cholesky.diagonal()).sum() - np.log(self.precision[penalty > 0]).sum()
        self.criterion = self.contrasts * np.log(self.deviance or 1) + determinants

    @cached_property
    def root(self) -> np.ndarray:
        """The triangular R with R R' = A⁻¹."""
        return lapack.dtrtri(self._cholesky, lower=True)[0].T

    @cached_property
    def coefficient_edf(self) -> np.ndarray:
        """Each coefficient's effective degrees of freedom, from 0 (shrunk away) to 1 (free)."""
        return 1 - self.precision * np.einsum("ij,ij->i", self.root, self.root)

    @property
    def edf(self) -> float:
        return float(self.coefficient_edf.sum())

    def bias_covariance(self, rows: np.ndarray) -> np.ndarray:
        """scale G A⁻¹ D A⁻¹ G' for basis rows G: the Bayesian covariance less the frequentist."""
        spread = rows @ self.root @ self.root.T * np.sqrt(self.scale * self.precision)
        return spread @ spread.T
