"""A curve fitted to one complete sample, with its variance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gapsmooth.curves.sample import Sample
from gapsmooth.data.features import Features
from gapsmooth.runtime.threads import spans
from gapsmooth.smoothers.additive.smoother import Additive
from gapsmooth.smoothers.weights import BLOCK_CELLS, Weights

# Smoothing bias is allowed for in part: real curves are smoother than draws from the prior, and the floor on
# its variances has taken some bias out.
BIAS_SHARE = 0.5


class Values(NamedTuple):
    """A curve at some queries.

    `variance` and `allowance`, the expected square of a bias of unknown sign, are both matrices or both
    their diagonals. `bias` is a bias that was estimated.
    """

    estimate: np.ndarray
    variance: np.ndarray
    allowance: np.ndarray
    bias: np.ndarray
    supported: np.ndarray


class Fit(Protocol):
    @property
    def residuals(self) -> np.ndarray: ...

    @property
    def df(self) -> float: ...

    def at(self, queries: Features, joint: bool) -> Values: ...


@dataclass(frozen=True)
class WeightedFit:
    """The curve W y, with variance W diag(e²) W' or, under a design, the design variance of Σ_i W_i e_i.

    Given a smooth `pilot` curve g, the bias is estimated by W g(X) - g(x), and g's variance is added.
    """

    sample: Sample
    weights: Callable[[Features], Weights]
    residuals: np.ndarray
    df: float
    pilot: "AdditiveFit | None" = None

    def at(self, queries: Features, joint: bool) -> Values:
        weights, sample = self.weights(queries), self.sample
        origin = sample.y[0]
        estimate, bias = origin + weights @ (sample.y - origin), np.zeros(len(queries))
        if joint and (sample.design is not None or len(queries) * len(sample.y) <= BLOCK_CELLS):
            variance = sample.covariance((weights.toarray() * self.residuals).T)
        elif sample.design is None:
            variance = (weights.covariance if joint else weights.squared)(self.residuals**2)
        else:
            blocks = (sample.design_scores((block * self.residuals).T) for _, block in weights.row_blocks())
            variance = np.concatenate([sample.design.factored_covariance(s).diagonal() for s in blocks])
        if self.pilot is not None:
            smooth = self.pilot.at(queries, joint)
            bias = weights @ (self.pilot.fitted - origin) - (smooth.estimate - origin)
            variance = variance + smooth.variance
        return Values(estimate, variance, np.zeros_like(variance), bias, weights.supported)


class AdditiveFit:
    """The same variance for an additive model, plus smoothing bias, held as a covariance of coefficients.

    It keeps only two numbers for each row, so 20 fits to a large table take little memory.
    `design_effect` is how much more its coefficients vary under the design than with independent rows.
    """

    def __init__(self, fitted: Additive, sample: Sample) -> None:
        self._basis, fit, weight = fitted.basis_, fitted.fit_, fitted.sample_weight_
        self._coefficients = fit.coefficients
        self.fitted, self.residuals = np.empty((2, len(weight)))
        middle = np.zeros((self._basis.size, self._basis.size))
        contributions = []
        for rows, block in self._basis.matrix(self._coded(sample.features)).blocks():
            whitened = block @ fit.root
            leverage = weight[rows] * np.einsum("ij,ij->i", whitened, whitened)
            left = np.maximum(1 - leverage, 1e-6)
            self.fitted[rows] = block @ fit.coefficients
            self.residuals[rows] = (sample.y[rows] - self.fitted[rows]) / np.sqrt(left)
            whitened *= (weight[rows] * self.residuals[rows])[:, None]
            if sample.design is None:
                middle += whitened.T @ whitened
            else:
                contributions.append(whitened)
        self.design_effect = 1.0
        if sample.design is not None:
            middle = sample.covariance(np.vstack(contributions))
            # The first whitened coefficient is the level of the curve, which no smoothing touches.
            whitened_gram = np.einsum("ij,ij->j", fit.root, fit.equations.gram @ fit.root)
            independent = whitened_gram[1:].sum() * fit.deviance / len(weight)
            if independent > 0:
                self.design_effect = max(middle[1:, 1:].trace() / independent, 1.0)
        allowance = BIAS_SHARE * fitted.model_.bias_covariance()
        self._moments = np.array([fit.root @ middle @ fit.root.T, allowance])
        self.df = max(len(weight) - fit.edf, 1.0)

    def at(self, queries: Features, joint: bool) -> Values:
        values, size = self._coded(queries), len(queries)
        estimate, moments = np.empty(size), np.empty((2, size, size) if joint else (2, size))
        for span in spans(size, size if joint else BLOCK_CELLS // self._basis.size):
            rows = self._basis.rows(values[span])
            estimate[span], spread = rows @ self._coefficients, rows @ self._moments
            moments[:, span] = spread @ rows.T if joint else np.einsum("kij,ij->ki", spread, rows)
        return Values(estimate, moments[0], moments[1], np.zeros(size), np.ones(size, dtype=bool))

    def _coded(self, features: Features) -> np.ndarray:
        return Features.like(self._basis.columns, features).values
