"""Random intercepts, absorbed into the normal equations so that any number of them costs little."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from gapsmooth.models.penalised import NormalEquations, PenalisedFit, gram_less

# The variance of the intercepts is sought within this factor of that of a group's mean noise.
LOG_REACH = np.log(1e6)


@dataclass(frozen=True)
class GroupSums:
    """Each group's sums of curvature times the basis rows (whose first is 1) and the working outcome."""

    rows: np.ndarray
    outcomes: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return self.rows[:, 0]

    def absorbed(self, equations: NormalEquations, precision: float) -> NormalEquations:
        """The equations of the coefficients alone, when intercepts have variance scale / `precision`."""
        pulled = self.rows.T / (self.sizes + precision)
        return replace(
            equations,
            gram=gram_less(equations.gram, pulled @ self.rows),
            moment=equations.moment - pulled @ self.outcomes,
            squares=equations.squares - self.outcomes**2 @ (1 / (self.sizes + precision)),
        )

    def residuals(self, coefficients: np.ndarray, origin: float) -> np.ndarray:
        return self.outcomes - self.rows @ coefficients + self.sizes * origin

    def better_precision(self, fit: PenalisedFit) -> float:
        """One step of EM towards REML, in which the coefficients, not the intercepts, are the unknowns."""
        squares = self.residuals(fit.coefficients, fit.equations.offset) ** 2 / fit.scale
        whitened = self.rows @ fit.root
        squares += np.einsum("ij,ij->i", whitened, whitened)

        def criterion(log_precision: float) -> float:
            trial = np.exp(log_precision)
            return float(np.log1p(self.sizes / trial).sum() - squares @ (1 / (self.sizes + trial)))

        centre = np.log(self.sizes.mean())
        bounds = centre - LOG_REACH, centre + LOG_REACH
        return float(np.exp(minimize_scalar(criterion, bounds=bounds, options={"xatol": 0.01}).x))


@dataclass(frozen=True)
class Intercepts:
    """The intercepts' posterior given the coefficients, which have `origin` taken off their first."""

    sums: GroupSums
    precision: float
    origin: float

    def mean(self, coefficients: np.ndarray) -> np.ndarray:
        return self.sums.residuals(coefficients, self.origin) / (self.sums.sizes + self.precision)

    def draw(self, coefficients: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
        spread = np.sqrt(scale / (self.sums.sizes + self.precision))
        return self.mean(coefficients) + spread * rng.standard_normal(len(spread))
