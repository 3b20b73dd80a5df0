"""Kernel partial least squares as a smoother."""

from collections.abc import Callable
from functools import cache
from numbers import Real

import numpy as np
from sklearn.base import clone

from gapsmooth.data.arguments import check_count_or_cv, one_of, whole_number
from gapsmooth.data.features import Features
from gapsmooth.errors import DataError
from gapsmooth.models.matrix import BasisMatrix
from gapsmooth.runtime.threads import serial_blas
from gapsmooth.smoothers.base import FitCopies, Smoother
from gapsmooth.smoothers.coordinates import Scaling
from gapsmooth.smoothers.factored import FactoredWeights, Factors
from gapsmooth.smoothers.padded import PaddedWeights
from gapsmooth.smoothers.pls.components import CrossFit, cross_fit
from gapsmooth.smoothers.pls.feature_map import FeatureMap
from gapsmooth.smoothers.weights import Weights

FOLDS = 10
MOST_TUNED_COMPONENTS = 40
MOST_COMPONENTS, MOST_LANDMARKS = 500, 3000
MOST_TUNING_ROWS = 5000
# The bandwidth search starts from the root of the total variance.
MOST_HALVINGS, MOST_DOUBLINGS = 5, 3


class KernelPLS(Smoother):
    """Regression on a few latent variables, each a function of x with the most covariance with y.

    With T the components of the training rows, orthonormal under the sample weights w, and t(x) those
    of a query, W = (1 / Σw + t(x)' T') diag(w). The components depend on y, so the held-out weights
    come from ten folds, each with components found without it.

    Parameters
    ----------
    n_components
        A number, or "cv" for the least cross-validated error, from 0 to 40.
    kernel
        "gaussian", exp(-|x - x'|² / 2h²) on standardised columns, or "linear", which is ordinary PLS.
    bandwidth
        The Gaussian's h in standard deviations, or "cv".
    n_landmarks
        The kernel's rank. With more rows than this, it is approximated from a random subset of them.
    random_state
        Seeds the folds and the landmarks.

    Attributes
    ----------
    n_components_, bandwidth_
        Those in use. There are fewer components than asked for if fewer explain all that can be.
    cv_errors_
        The cross-validated mean squared error with 0, 1, 2, ... components.
    """

    def __init__(
        self,
        n_components: int | str = "cv",
        *,
        kernel: str = "gaussian",
        bandwidth: float | str = "cv",
        n_landmarks: int = 500,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def latent_scores(self, X: object) -> np.ndarray:
        """Rows by components. In training these have mean 0 and variance 1, and are uncorrelated."""
        with serial_blas():
            return self._basis(self._query_features(X)).times(self._root[:, 1:]) * np.sqrt(len(self.y_))

    def frozen(self, copies: float = 1.0) -> "KernelPLS":
        return clone(self).set_params(
            bandwidth=self.bandwidth_ or "cv", n_components=self.n_components_ or "cv"
        )

    def tuned_on(self, fit_copies: FitCopies) -> "KernelPLS":
        return fit_copies(self, 1)[0].frozen()

    def _check_parameters(self) -> None:
        one_of("kernel", self.kernel, ("gaussian", "linear"))
        check_count_or_cv("n_components", self.n_components, MOST_COMPONENTS)
        whole_number("n_landmarks", self.n_landmarks, 1, MOST_LANDMARKS)
        is_number = isinstance(self.bandwidth, Real) and 1e-100 < float(self.bandwidth) < 1e100
        if not (is_number or (isinstance(self.bandwidth, str) and self.bandwidth == "cv")):
            raise DataError(f"bandwidth is {self.bandwidth!r}. Use 'cv', or one number above 0.")

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        self._check_parameters()
        self._scaling = Scaling.of(features, sample_weight)
        points = self._scaling.euclidean(features)
        order = np.random.default_rng(self.random_state).permutation(len(y))
        self._folds = _folds(order)
        origin, unit = np.average(y, weights=sample_weight), np.ptp(y) or 1
        target = (y - origin) / unit
        count = MOST_TUNED_COMPONENTS if self.n_components == "cv" else int(self.n_components)

        @cache
        def attempt(bandwidth: float | None, size: int) -> tuple[FeatureMap, CrossFit]:
            expand = FeatureMap(points[order[: self.n_landmarks]], bandwidth, self.n_landmarks)
            folds = _folds(order[:size])
            return expand, cross_fit(lambda rows: expand(points[rows]), target, sample_weight, folds, count)

        def error(bandwidth: float) -> float:
            errors = attempt(bandwidth, min(len(y), MOST_TUNING_ROWS))[1].errors
            return errors.min() if self.n_components == "cv" else errors[-1]

        with serial_blas():
            self.bandwidth_: float | None = None
            if self.kernel == "gaussian":
                radius = float(np.sqrt(points.var(axis=0).sum())) or 1.0
                self.bandwidth_ = (
                    _downhill(error, radius) if self.bandwidth == "cv" else float(self.bandwidth)
                )
            self._expand, fit = attempt(self.bandwidth_, len(y))
            kept = 1 + (_fewest_good(fit.errors) if self.n_components == "cv" else count)
            self._root, self._fold_roots = fit.whole[:, :kept], [root[:, :kept] for root in fit.without_fold]
            self._scores = self._basis(features).times(self._root)
        self._coefficients = self._root @ (self._scores.T @ (sample_weight * (y - origin)))
        self._coefficients[0] += origin
        self.n_components_, self.cv_errors_ = self._root.shape[1] - 1, fit.errors * unit**2

    def _basis(self, features: Features) -> BasisMatrix:
        return BasisMatrix(self._expand, self._scaling.euclidean(features), self._expand.width)

    def _predict(self, queries: Features) -> np.ndarray:
        with serial_blas():
            return self._basis(queries).times(self._coefficients)

    def _weights(self, queries: Features) -> Weights:
        with serial_blas():
            return _projection(self._basis(queries).times(self._root), self._scores, self.sample_weight_)

    def _held_out_weights(self) -> Weights:
        with serial_blas():
            scores = self._basis(self.features_).times(np.hstack(self._fold_roots))
        ends = np.cumsum([root.shape[1] for root in self._fold_roots])
        parts = []
        for fold, own in zip(self._folds, np.split(scores, ends[:-1], axis=1), strict=True):
            weight = self.sample_weight_.copy()
            weight[fold] = 0
            parts.append((fold, _projection(own[fold], own, weight)))
        return PaddedWeights(parts, np.ones(len(scores), dtype=bool))


def _folds(shuffled: np.ndarray) -> list[np.ndarray]:
    return [np.sort(fold) for fold in np.array_split(shuffled, min(FOLDS, len(shuffled)))]


def _downhill(error: Callable[[float], float], start: float) -> float:
    """Halve or double a bandwidth while its error falls."""
    best = start
    for factor, most_steps in ((0.5, MOST_HALVINGS), (2.0, MOST_DOUBLINGS)):
        for _ in range(most_steps):
            if error(best * factor) >= error(best):
                break
            best *= factor
        if best != start:
            break
    return best


def _fewest_good(errors: np.ndarray) -> int:
    """The fewest components whose error is within 0.1% of the least."""
    return int(np.argmax(errors <= 1.001 * errors.min() + 1e-14))


def _projection(queries: np.ndarray, training: np.ndarray, weight: np.ndarray) -> Weights:
    """Least squares on scores that are orthonormal under `weight`."""
    width = training.shape[1]
    factors = Factors(BasisMatrix(np.asarray, training, width), weight, np.eye(width), np.zeros(width))
    return FactoredWeights(BasisMatrix(np.asarray, queries, width), factors)
