"""A fitted model: its predictions, its uncertainty, and draws from its posterior."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gapsmooth.models.basis import Basis
from gapsmooth.models.intercepts import Intercepts
from gapsmooth.models.likelihood import Family, Slopes
from gapsmooth.models.matrix import FULL_LEVERAGE, BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.models.penalised import PenalisedFit


class Draw(NamedTuple):
    coefficients: np.ndarray
    scale: float
    intercepts: np.ndarray | None


@dataclass(frozen=True)
class Posterior:
    """Coefficients that are about normal, with covariance scale A⁻¹. It holds no rows of the data.

    Methods that take a `matrix` and an `outcome` need those that the model was fitted to.

    Attributes
    ----------
    fit
        The last step of penalised least squares, which holds A.
    grouping
        The random intercepts, if there are any.
    """

    basis: Basis
    family: Family
    coefficients: np.ndarray
    fit: PenalisedFit
    grouping: Intercepts | None = None

    @property
    def smoothing(self) -> np.ndarray:
        return self.fit.smoothing

    @property
    def scale(self) -> float:
        return self.fit.scale

    @property
    def edf(self) -> float:
        return self.fit.edf

    @cached_property
    def intercepts(self) -> np.ndarray | None:
        return None if self.grouping is None else self.grouping.mean(self.coefficients)

    @property
    def intercept_variance(self) -> float:
        return 0.0 if self.grouping is None else self.scale / self.grouping.precision

    def predictor(self, values: np.ndarray) -> np.ndarray:
        """η at these rows, with no offset or random intercept."""
        return self.basis.matrix(values).times(self.coefficients)

    def fitted(self, matrix: BasisMatrix, outcome: Outcome) -> np.ndarray:
        """η with the random intercepts, but no offset."""
        eta = matrix.times(self.coefficients)
        if self.intercepts is None or outcome.groups is None:
            return eta
        return eta + self.intercepts[outcome.groups]

    def slopes(self, matrix: BasisMatrix, outcome: Outcome) -> Slopes:
        return self.family.slopes(outcome, outcome.with_offset(self.fitted(matrix, outcome)))

    def draw(self, rng: np.random.Generator) -> Draw:
        """The scale, the coefficients and the intercepts from their posterior, given the smoothing."""
        scale = self.scale
        if self.fit.equations.scale is None:
            scale *= self.fit.contrasts / rng.chisquare(self.fit.contrasts)
        coefficients = self.coefficients + np.sqrt(scale) * self.fit.spread(
            rng.standard_normal(self.basis.size)
        )
        intercepts = None if self.grouping is None else self.grouping.draw(coefficients, scale, rng)
        return Draw(coefficients, scale, intercepts)

    def leverage(self, matrix: BasisMatrix, slopes: Slopes) -> np.ndarray:
        return np.minimum(slopes.curvature * matrix.squared_lengths(self.fit.root), FULL_LEVERAGE)

    def influence(self, matrix: BasisMatrix, outcome: Outcome) -> np.ndarray:
        """Rows by coefficients. The variance of its column totals is that of the coefficients.

        Each row is divided by √(1 - leverage), since a fit draws a residual in by that much.
        """
        eta = outcome.with_offset(self.fitted(matrix, outcome))
        left = 1 - self.leverage(
            self.family.informing_rows(matrix, outcome, eta), self.family.slopes(outcome, eta)
        )
        return self.family.score_rows(matrix, outcome, eta) @ self.fit.inverse / np.sqrt(left)[:, None]

    def sandwich(self, matrix: BasisMatrix, outcome: Outcome) -> np.ndarray:
        """The sampling covariance of the coefficients, for independent rows or groups."""
        slopes = self.slopes(matrix, outcome)
        squares = self.family.squared_scores(outcome, slopes, self.leverage(matrix, slopes))
        if squares is not None and outcome.groups is None:
            return self.fit.inverse @ matrix.gram(squares) @ self.fit.inverse
        influence = self.influence(matrix, outcome)
        if outcome.groups is not None:
            influence = BasisMatrix.of(influence).group_sums(outcome.groups, np.ones(len(influence)))
        return influence.T @ influence

    def bias_covariance(self, scales: np.ndarray | None = None) -> np.ndarray:
        """scale A⁻¹ D A⁻¹, the expected square of the smoothing bias: posterior less sampling covariance.

        A locally smoothed curve counts twice: for its prior, and for the error in placing its peaks.
        `scales` gives each coefficient a scale of its own, as clustered rows need.
        """
        local = (self.basis.penalties > 0).T @ (1 - np.array(self.basis.doubts))
        spread = self.fit.inverse * np.sqrt(
            (self.scale if scales is None else scales) * self.fit.precision * (1 + local)
        )
        return spread @ spread.T
