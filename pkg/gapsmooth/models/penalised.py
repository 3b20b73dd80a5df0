"""Penalised least squares on the normal equations, at given smoothing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

# Every coefficient but the intercept has at least this ridge, relative to its column's sum of squares,
# so that duplicated columns can be factorised.
LEAST_RIDGE = 1e-10


def gram_less(gram: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The difference, with its diagonal raised past the rounding error, which may be all that is left."""
    return gram - taken + np.diag(1e-12 * gram.diagonal())


@dataclass(frozen=True)
class NormalEquations:
    """B'WB, B'Wz and z'Wz for z = y - offset, where the first column of B is 1 and W holds the weights.

    `count` is the number of observations: the rows, unless several rows stand for one. `scale` is
    the variance of a row of weight 1, where it is known. REML gives no term less than `least_precision`.
    """

    gram: np.ndarray
    moment: np.ndarray
    squares: float
    count: float
    offset: float = 0.0
    scale: float | None = None
    least_precision: float = 0.0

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
        The variance of a row of weight 1: known, or else its REML estimate.
    criterion
        -2 log restricted likelihood, less a constant, at that scale.
    """

    def __init__(self, equations: NormalEquations, penalties: np.ndarray, smoothing: np.ndarray) -> None:
        self.equations, self.penalties, self.smoothing = equations, penalties, smoothing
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
        self.scale = equations.scale or self.deviance / self.contrasts
        determinants = 2 * np.log(self._cholesky.diagonal()).sum() - np.log(self.precision[penalty > 0]).sum()
        misfit = -explained / self.scale if equations.scale else self.contrasts * np.log(self.deviance or 1)
        self.criterion = misfit + determinants

    def with_gram(self, gram: np.ndarray) -> "PenalisedFit":
        return PenalisedFit(replace(self.equations, gram=gram), self.penalties, self.smoothing)

    @cached_property
    def root(self) -> np.ndarray:
        """The triangular R with R R' = A⁻¹."""
        return lapack.dtrtri(self._cholesky, lower=True)[0].T

    @cached_property
    def inverse(self) -> np.ndarray:
        return self.root @ self.root.T

    def spread(self, normals: np.ndarray) -> np.ndarray:
        """R z, without forming R."""
        return lapack.dtrtrs(self._cholesky, normals, lower=True, trans=True)[0]

    @cached_property
    def coefficient_edf(self) -> np.ndarray:
        """Each coefficient's effective degrees of freedom, from 0 (shrunk away) to 1 (free)."""
        return 1 - self.precision * np.einsum("ij,ij->i", self.root, self.root)

    @property
    def edf(self) -> float:
        return float(self.coefficient_edf.sum())
