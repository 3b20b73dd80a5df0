"""What the solver asks of a family, and the Gaussian answer."""

from typing import NamedTuple, Self

import numpy as np

from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome


class Slopes(NamedTuple):
    """Each row's first and expected negative second derivative of its log likelihood in η, at scale 1."""

    score: np.ndarray
    curvature: np.ndarray
    deviance: float


class Family:
    """The law of y given the linear predictor η, which includes any offset. This class is the Gaussian.

    Attributes
    ----------
    is_linear
        Whether one step of least squares fits the model.
    ratio
        What exp(η₁ - η₂) is called, if it has a name.
    has_units
        Whether η depends on the units of y. Log odds and log ratios do not.
    """

    name = "gaussian"
    is_linear = True
    has_units = True
    has_log_link = False
    ratio: str | None = None

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def mean_slope(self, eta: np.ndarray) -> np.ndarray:
        """dμ / dη."""
        return np.ones_like(eta)

    def variance(self, mean: np.ndarray) -> np.ndarray:
        """Of y, at scale 1."""
        return np.ones_like(mean)

    def log_density(self, y: np.ndarray, eta: np.ndarray, scale: float = 1.0) -> np.ndarray:
        """The log quasi-likelihood of each y, up to terms that do not depend on η."""
        return -0.5 * (y - eta) ** 2 / scale

    def check(self, y: np.ndarray, name: object = "y") -> None:
        """Refuse values that this family cannot give."""

    def slopes(self, outcome: Outcome, eta: np.ndarray) -> Slopes:
        residuals = outcome.y - eta
        score = outcome.weight * residuals
        return Slopes(score, outcome.weight, float(score @ residuals))

    def level(self, outcome: Outcome) -> float:
        """The intercept of a model with no predictors."""
        if outcome.offset is None:
            return outcome.mean
        return outcome.mean - float(np.average(outcome.offset, weights=outcome.weight))

    def first_guess(self, outcome: Outcome) -> np.ndarray:
        """The η, without the offset, from which a fit sets out."""
        return np.full(len(outcome.y), self.level(outcome))

    def dispersion(self, outcome: Outcome, slopes: Slopes, edf: float) -> float | None:
        """The scale where the family sets it, or None where REML should estimate it."""
        return None

    def updated(self, outcome: Outcome, eta: np.ndarray, edf: float) -> Self:
        """With its own parameters, if it has any, estimated at η."""
        return self

    def normal_equations(
        self, matrix: BasisMatrix, outcome: Outcome, eta: np.ndarray, slopes: Slopes, linear: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """B'HB and B'(H linear + score), where H is the information about η."""
        working = slopes.curvature * linear + slopes.score
        return matrix.gram(slopes.curvature), matrix.transposed_times(working)

    def score_rows(self, matrix: BasisMatrix, outcome: Outcome, eta: np.ndarray) -> np.ndarray:
        """Each row's part in the score of the coefficients."""
        return matrix[:] * self.slopes(outcome, eta).score[:, None]

    def informing_rows(self, matrix: BasisMatrix, outcome: Outcome, eta: np.ndarray) -> BasisMatrix:
        """The rows whose squares, times the curvature, are each row's share of the information."""
        return matrix

    def squared_scores(self, outcome: Outcome, slopes: Slopes, leverage: np.ndarray) -> np.ndarray | None:
        """An estimate of the variance of each row's score, or None if the rows' scores are coupled."""
        return slopes.score**2 / (1 - leverage)

    def __repr__(self) -> str:
        return f"Family({self.name!r})"
