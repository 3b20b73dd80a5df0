"""Weighted least squares as a smoother."""

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gapsmooth.data.features import Features
from gapsmooth.models.basis import Basis, Block
from gapsmooth.models.building import gappy_columns
from gapsmooth.models.families import Family
from gapsmooth.models.fitting import Model, fit_model
from gapsmooth.models.margins import Gap, Levels, Margin, Slope, observed_values
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.models.outcome import Outcome
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.factored import (
    FactoredWeights,
    Factors,
    FoldFactors,
    LeaveGroupsOutWeights,
    LeaveOneOutWeights,
)
from gapsmooth.smoothers.weights import Weights

# A direction of the standardised predictors with less than this share of the largest variance is collinear.
COLLINEAR = 1e-13


class Linear(Smoother):
    """Linear regression with an intercept: W = G (B' diag(w) B)⁺ B' diag(w).

    B and G hold the predictors of the training rows and of the queries, and w the sample weights. Each level
    of a category has an effect. A column with gaps is filled with its mean, and gets an indicator of them.
    Where predictors are collinear, the standardised coefficients are the shortest that fit.
    """

    fits_fractional_rows = has_model = has_unbiased_weights = True

    @property
    def coef_(self) -> pd.Series:
        """Slopes in each column's units; effects of levels, which average 0; and effects of being missing."""
        check_is_fitted(self)
        coefficients = {}
        for block, span in zip(self._basis.blocks, self._basis.spans, strict=True):
            margin, own = block.margins[0], self._coefficients[span]
            column = self.features_.columns[margin.column]
            if isinstance(margin, Slope):
                coefficients[column.name] = own[0] / margin.spread
            elif isinstance(margin, Levels):
                names = [f"{column.name}[{column.levels[int(code)]}]" for code in margin.levels]
                coefficients |= zip(names, own - margin.shares @ own, strict=True)
            else:
                coefficients[f"{column.name} is missing"] = own[0]
        return pd.Series(list(coefficients.values()), pd.Index(coefficients, tupleize_cols=False), float)

    @property
    def intercept_(self) -> float:
        """The prediction where every number is 0, averaged over levels."""
        check_is_fitted(self)
        origin = self._basis.rows(np.zeros((1, len(self.features_.columns))))[0]
        for block, span in zip(self._basis.blocks, self._basis.spans, strict=True):
            origin[span] *= isinstance(block.margins[0], Slope)
        return float(origin @ self._coefficients)

    @property
    def residual_df(self) -> float:
        return max(len(self.y_) - self._factors.root.shape[1], 1)

    def less_biased(self) -> "Linear":
        """Itself: whoever asks for a line takes the curve to be one."""
        return Linear()

    def model_for(self, features: Features, outcome: Outcome, family: Family, copies: int) -> Model:
        """The same terms with no penalty: an ordinary generalised linear model, or Cox model."""
        basis = _basis(features)
        return fit_model(basis, basis.matrix(features.values), outcome, family, np.empty(0), exact=True)

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        self._basis = _basis(features)
        matrix = self._basis.matrix(features.values)
        shrinkage = np.append(0.0, np.ones(self._basis.size - 1))
        with serial_blas():
            self._factors = Factors(matrix, sample_weight, _inverse_root(matrix, sample_weight), shrinkage)
            self._coefficients = np.append(y[0], np.zeros(self._basis.size - 1))
            # Fitting the residuals once more removes the rounding error of the first solution.
            for _ in range(2):
                residuals = y - matrix.times(self._coefficients)
                self._coefficients += self._factors.coefficients(residuals[:, None])[:, 0]
        self._folds = None if self.groups_ is None else FoldFactors(self._factors, self.groups_)

    def _predict(self, queries: Features) -> np.ndarray:
        with serial_blas():
            return self._basis.matrix(queries.values).times(self._coefficients)

    def _weights(self, queries: Features) -> Weights:
        return FactoredWeights(self._basis.matrix(queries.values), self._factors)

    def _held_out_weights(self) -> Weights:
        return LeaveOneOutWeights(self._factors)

    def _weights_without(self, queries: Features, groups: np.ndarray) -> Weights:
        assert self._folds is not None
        return LeaveGroupsOutWeights(self._basis.matrix(queries.values), groups, self._folds)


def _basis(features: Features) -> Basis:
    margins: list[Margin] = []
    for position, column in enumerate(features.columns):
        observed = observed_values(features.values[:, position])
        if len(observed):
            margins.append(
                (Levels.centred if column.is_categorical else Slope.standardised)(position, observed)
            )
    margins += [Gap(position) for position in gappy_columns(features)]
    return Basis(features.columns, (Block((margin,)) for margin in margins))


def _inverse_root(matrix: BasisMatrix, weight: np.ndarray) -> np.ndarray:
    """R with R' B' diag(weight) B R = I, over the directions in which the data vary."""
    roots = np.sqrt(weight)[:, None]
    means = matrix.transposed_times(weight)[1:] / weight.sum()

    def whitening(directions: np.ndarray | None) -> np.ndarray:
        def summand(span: slice, block: np.ndarray) -> np.ndarray:
            centred = (block[:, 1:] - means) * roots[span]
            turned = centred if directions is None else centred @ directions
            return turned.T @ turned

        variances, axes = np.linalg.eigh(matrix.total(summand))
        kept = variances > COLLINEAR * variances.max(initial=1)
        return axes[:, kept] / np.sqrt(variances[kept])

    # A second pass recovers the digits that forming B'B loses on nearly collinear columns.
    slopes = whitening(None)
    slopes = slopes @ whitening(slopes)
    return np.block([[weight.sum() ** -0.5, -means @ slopes], [np.zeros((len(slopes), 1)), slopes]])
