"""The least-squares problem that a fitted model solves, from which its weights and held-out fits follow."""

from functools import cached_property

import numpy as np

from gapsmooth.errors import DataError
from gapsmooth.models.families import Cox
from gapsmooth.models.fitting import Model
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.additive.linked import LinkedWeights
from gapsmooth.smoothers.factored import (
    FactoredWeights,
    Factors,
    FoldFactors,
    LeaveGroupsOutWeights,
    LeaveOneOutWeights,
)
from gapsmooth.smoothers.weights import Weights


class WorkingModel:
    """With a link, the model near its fit: the outcome η + (y - μ) dη/dμ, weighted by its precision.

    Leaving rows out of it is one Newton step towards the fit without them.
    """

    def __init__(
        self, model: Model, matrix: BasisMatrix, outcome: Outcome, groups: np.ndarray | None
    ) -> None:
        if isinstance(model.family, Cox):
            raise DataError("A Cox model is no weighted mean of y, so it has no weights or held-out fits.")
        self._model, self._family, self._outcome, self._groups = model, model.family, outcome, groups
        if model.family.is_linear:
            self._factors = Factors(matrix, outcome.weight, model.fit.root, model.fit.precision)
            self._working = outcome.y
            return
        with serial_blas():
            self._eta = matrix.times(model.coefficients)
            eta = outcome.with_offset(self._eta)
            curvature = model.family.slopes(outcome, eta).curvature
            fit = model.fit.with_gram(matrix.gram(curvature))
            self._factors = Factors(matrix, curvature, fit.root, fit.precision)
        self._slopes = model.family.mean_slope(eta)
        self._working = self._eta + (outcome.y - model.family.mean(eta)) / self._slopes

    def weights(self, queries: BasisMatrix, groups: np.ndarray | None = None) -> Weights:
        working = self._unlinked(queries, groups)
        if self._family.is_linear:
            return working
        return self._linked(working, queries.times(self._model.coefficients))

    def effect_weights(self, queries: BasisMatrix) -> Weights:
        """Effects are on the scale of the link."""
        working = self._unlinked(queries, None)
        return (
            working
            if self._family.is_linear
            else LinkedWeights(working, np.ones(queries.shape[0]), self._slopes)
        )

    def held_out_weights(self) -> Weights:
        working = LeaveOneOutWeights(self._factors)
        return (
            working if self._family.is_linear else self._linked(working, self._outcome.with_offset(self._eta))
        )

    def predict_without(self, queries: BasisMatrix, groups: np.ndarray) -> np.ndarray:
        return self._family.mean(self._predictor(self._unlinked(queries, groups)))

    def held_out_predictions(self) -> np.ndarray:
        return self._family.mean(
            self._outcome.with_offset(self._predictor(LeaveOneOutWeights(self._factors)))
        )

    def _predictor(self, working: Weights) -> np.ndarray:
        # About the intercept, so that a large origin costs no digits.
        centre = self._model.coefficients[0]
        return centre + working @ (self._working - centre)

    def _unlinked(self, queries: BasisMatrix, groups: np.ndarray | None) -> Weights:
        if groups is None:
            return FactoredWeights(queries, self._factors)
        return LeaveGroupsOutWeights(queries, groups, self._folds)

    def _linked(self, working: Weights, eta: np.ndarray) -> Weights:
        return LinkedWeights(working, self._family.mean_slope(eta), self._slopes)

    @cached_property
    def _folds(self) -> FoldFactors:
        assert self._groups is not None
        return FoldFactors(self._factors, self._groups)
