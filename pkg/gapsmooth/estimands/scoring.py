"""Fisher scoring for a generalised linear model, lean enough to repeat for every replicate weight."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

if TYPE_CHECKING:
    from statsmodels.genmod.families import Family

MOST_STEPS, TOLERANCE = 200, 1e-10
CANONICAL_LINKS = {"Gaussian": "Identity", "Binomial": "Logit", "Poisson": "Log"}


class NoSolution(Exception):
    """The estimates do not exist. They drift along `direction`, if one was found."""

    def __init__(self, direction: np.ndarray | None = None) -> None:
        self.direction = direction


class Equations:
    """Σ w x (y - μ) μ' / V(μ) = 0, for a statsmodels family. The rows of `basis` are the model's columns,
    made orthonormal, so that the size of a step is that of the change in the linear predictor.
    """

    def __init__(self, basis: np.ndarray, y: np.ndarray, offset: np.ndarray, family: "Family") -> None:
        self.basis, self.y, self.offset, self.family = basis, y, offset, family
        self._is_canonical = CANONICAL_LINKS.get(type(family).__name__) == type(family.link).__name__

    def mean(self, coefficients: np.ndarray) -> np.ndarray:
        return self.family.link.inverse(coefficients @ self.basis + self.offset)

    def residuals(self, mean: np.ndarray) -> np.ndarray:
        if self._is_canonical:
            return self.y - mean
        return (self.y - mean) / (self.family.link.deriv(mean) * self.family.variance(mean))

    def inverse_information(self, weights: np.ndarray) -> np.ndarray:
        """For the rows' weights times their working weights."""
        information = (self.basis * weights) @ self.basis.T
        if not np.isfinite(information).all():
            raise NoSolution
        eigenvalues, directions = linalg.eigh(information)
        if eigenvalues[0] <= 1e-12 * eigenvalues[-1]:
            raise NoSolution(directions[:, 0])
        return (directions / eigenvalues) @ directions.T

    def solve(self, weights: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """Each step is halved until the deviance does not rise."""
        if start is None:
            link = self.family.link
            start = self.basis @ (weights * (link(self.family.starting_mu(self.y)) - self.offset))
        coefficients, mean = start, self.mean(start)
        deviance, step = self._deviance(mean, weights), None
        for _ in range(MOST_STEPS):
            working = weights * self.family.weights(mean)
            step = self.inverse_information(working) @ (self.basis @ (weights * self.residuals(mean)))
            if linalg.norm(step) <= self.precision(coefficients, mean, working):
                return coefficients + step
            for length in 0.5 ** np.arange(30):
                mean = self.mean(coefficients + length * step)
                if (lower := self._deviance(mean, weights)) <= deviance + 1e-12 * abs(deviance):
                    break
            coefficients, deviance = coefficients + length * step, lower
        raise NoSolution(step)

    def precision(self, coefficients: np.ndarray, mean: np.ndarray, working: np.ndarray) -> float:
        """A step too small to matter, in the linear predictor's own units."""
        noise = np.sqrt(working @ ((self.y - mean) * self.family.link.deriv(mean)) ** 2 / working.sum())
        return float(TOLERANCE * (linalg.norm(coefficients) + noise))

    def solve_nearby(
        self,
        weights: np.ndarray,
        start: np.ndarray,
        working: np.ndarray,
        residuals: np.ndarray,
        precision: float,
    ) -> np.ndarray:
        """From the solution for similar weights, whose information serves as long as steps shrink fast."""
        inverse = self.inverse_information(weights * working)
        coefficients, last = start, np.inf
        while True:
            step = inverse @ (self.basis @ (weights * residuals))
            size = float(np.linalg.norm(step))
            if not size < last / 2:
                return self.solve(weights, start)
            coefficients = coefficients + step
            # Steps shrink by a steady factor, which foretells the next.
            if size * (size / last if last < np.inf else 1) <= precision:
                return coefficients
            residuals, last = self.residuals(self.mean(coefficients)), size

    def _deviance(self, mean: np.ndarray, weights: np.ndarray) -> float:
        is_valid = (self.family.variance(mean) > 0).all() and np.isfinite(mean).all()
        deviance = self.family.deviance(self.y, mean, freq_weights=weights) if is_valid else np.inf
        return np.inf if np.isnan(deviance) else deviance
