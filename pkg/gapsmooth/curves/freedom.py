"""Degrees of freedom point by point. A variance made from residuals is only as good as the rows behind it."""

from typing import NamedTuple, Self

import numpy as np

from gapsmooth.models.fitting import Model
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome

# Enough to tell a few degrees of freedom from many, at a cost that does not grow with the table.
MOST_UNITS = 1000


class Units(NamedTuple):
    """Some rows: the size of each one's part in the error of k figures, and how many rows it stands for."""

    parts: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, model: Model, matrix: BasisMatrix, outcome: Outcome) -> Self:
        """For the coefficients. Rows are sampled by leverage, so the few that decide a point are all kept."""
        eta = outcome.with_offset(model.fitted(matrix, outcome))
        slopes, matrix = model.family.slopes(outcome, eta), model.family.informing_rows(matrix, outcome, eta)
        sizes = outcome.weight * model.leverage(matrix, slopes)
        chances = np.ones(len(sizes)) if len(sizes) <= MOST_UNITS else MOST_UNITS * sizes / sizes.sum()
        chances = np.minimum(chances, 1)
        taken = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
        spread = np.sqrt(outcome.weight * slopes.curvature)[taken, None]
        return cls(spread * matrix[taken] @ model.fit.inverse, 1 / chances[taken])

    def times(self, rows: np.ndarray) -> Self:
        """For the figures that are these combinations of the present ones."""
        return self._replace(parts=self.parts @ rows.T)

    @property
    def df(self) -> np.ndarray:
        """Satterthwaite's (Σ a²)² / Σ a⁴, for a sum of squared residuals with coefficients a²."""
        largest = np.abs(self.parts).max(axis=0)
        squares = np.square(self.parts / np.where(largest > 0, largest, 1))
        second, fourth = self.counts @ squares, self.counts @ np.square(squares)
        return np.divide(second**2, fourth, out=np.full(len(second), np.inf), where=fourth > 0)
