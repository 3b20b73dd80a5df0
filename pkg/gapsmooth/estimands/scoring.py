"""Fisher scoring for a generalised linear model, lean enough to repeat for every replicate weight."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

if TYPE_CHECKING:
    from statsmodels.genmod.families import Family

MOST_STEPS, TOLERANCE = 200, 1e-10
CELLS_IN_CACHE = 2**15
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

    def mean(self, coefficients: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        return self.family.link.inverse(coefficients @ self.basis[:, rows] + self.offset[rows])

    def residuals(self, mean: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        if self._is_canonical:
            return self.y[rows] - mean
        return (self.y[rows] - mean) / (self.family.link.deriv(mean) * self.family.variance(mean))

    def inverse_information(self, weights: np.ndarray) -> np.ndarray:
        """For the rows' weights times their working weights."""
        return _inverse((self.basis * weights) @ self.basis.T)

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

    def solve_nearby(self, weights: np.ndarray, start: np.ndarray, precision: float) -> np.ndarray:
        """A solution for each row of `weights`, from that for similar ones; NaN where there is none.

        The information at `start` serves as long as steps shrink fast, which in a large sample is throughout.
        """
        count, width = len(weights), len(start)
        information, scores = self._at_start(weights, start)
        solutions, inverses = np.tile(start, (count, 1)), np.full((count, width, width), np.nan)
        for number in range(count):
            with suppress(NoSolution):
                inverses[number] = _inverse(information[number])
        is_lost = np.isnan(inverses[:, 0, 0])
        solutions[is_lost] = np.nan
        active, last = np.flatnonzero(~is_lost), np.full(count, np.inf)
        while len(active):
            steps = np.einsum("rij,rj->ri", inverses[active], scores[active])
            sizes = np.linalg.norm(steps, axis=1)
            solutions[active] += steps
            is_slow = ~(sizes < last[active] / 2)
            for number in active[is_slow]:
                try:
                    solutions[number] = self.solve(weights[number], start)
                except NoSolution:
                    solutions[number] = np.nan
            # Steps shrink by a steady factor, which foretells the next.
            following = sizes * np.where(np.isinf(last[active]), 1, sizes / last[active])
            last[active] = sizes
            active = active[~is_slow & (following > precision)]
            scores[active] = 0
            for rows in self._blocks(len(active)) if len(active) else ():
                residuals = self.residuals(self.mean(solutions[active], rows), rows)
                scores[active] += (weights[active, rows] * residuals) @ self.basis[:, rows].T
        return solutions

    def _at_start(self, weights: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The information and the score under each row of `weights`."""
        mean, (first, second) = self.mean(start), np.triu_indices(len(start))
        working, pairs = self.family.weights(mean), np.zeros((len(weights), len(first)))
        for rows in self._blocks(len(first)):
            block = self.basis[:, rows]
            pairs += weights[:, rows] @ ((block * working[rows])[first] * block[second]).T
        information = np.empty((len(weights), len(start), len(start)))
        information[:, first, second] = information[:, second, first] = pairs
        return information, weights @ (self.basis * self.residuals(mean)).T

    def _blocks(self, height: int) -> list[slice]:
        """Runs of rows so short that `height` numbers for each stay in the processor's cache."""
        length = max(CELLS_IN_CACHE // height, 64)
        return [slice(first, first + length) for first in range(0, len(self.y), length)]

    def _deviance(self, mean: np.ndarray, weights: np.ndarray) -> float:
        is_valid = (self.family.variance(mean) > 0).all() and np.isfinite(mean).all()
        deviance = self.family.deviance(self.y, mean, freq_weights=weights) if is_valid else np.inf
        return np.inf if np.isnan(deviance) else deviance


def _inverse(information: np.ndarray) -> np.ndarray:
    if not np.isfinite(information).all():
        raise NoSolution
    eigenvalues, directions = linalg.eigh(information)
    if eigenvalues[0] <= 1e-12 * eigenvalues[-1]:
        raise NoSolution(directions[:, 0])
    return (directions / eigenvalues) @ directions.T
