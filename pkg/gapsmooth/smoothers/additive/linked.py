"""Weights of a model with a link: how each prediction moves with each y."""

import numpy as np

from gapsmooth.smoothers.weights import Weights


class LinkedWeights(Weights):
    """diag(query_slopes) W diag(1 / training_slopes), for the weights W of the working model.

    The slopes are dμ / dη. Rows need not sum to 1, and W y is not the prediction.
    """

    def __init__(self, working: Weights, query_slopes: np.ndarray, training_slopes: np.ndarray) -> None:
        super().__init__(working.shape, working.supported)
        self._working, self._left, self._right = working, query_slopes, 1 / training_slopes

    def rows(self, queries: np.ndarray) -> np.ndarray:
        return self._left[queries, None] * self._working.rows(queries) * self._right

    def squared(self, variances: np.ndarray) -> np.ndarray:
        return self._left**2 * self._working.squared(variances * self._right**2)

    def covariance(self, variances: np.ndarray) -> np.ndarray:
        return np.outer(self._left, self._left) * self._working.covariance(variances * self._right**2)

    def _matmat(self, values: np.ndarray) -> np.ndarray:
        return self._left[:, None] * self._working.matmat(self._right[:, None] * values)

    def _rmatmat(self, values: np.ndarray) -> np.ndarray:
        return self._right[:, None] * self._working.rmatmat(self._left[:, None] * values)
