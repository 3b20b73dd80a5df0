"""Kernel regression as a smoother."""

from typing import Any

import numpy as np
from sklearn.base import clone

from gapsmooth.data.arguments import one_of
from gapsmooth.data.features import Features
from gapsmooth.smoothers.base import FitCopies, Smoother
from gapsmooth.smoothers.cells import Cells
from gapsmooth.smoothers.kernel.search import search_rates
from gapsmooth.smoothers.kernel.space import SHAPES, Space, read_bandwidths
from gapsmooth.smoothers.kernel.surface import Queries, Surface, binned
from gapsmooth.smoothers.kernel.weights import KernelWeights
from gapsmooth.smoothers.weights import Weights

MOST_UNBINNED_ROWS = 10_000


class Kernel(Smoother):
    """Local polynomial regression with a product kernel and one bandwidth for each column.

    The prediction at x is the intercept of the polynomial in X_i - x that minimises
    Σ w_i k_i (y_i - polynomial)², for sample weights w_i and

        k_i = Π_numeric K((X_ij - x_j) / h_j) · Π_unordered λ_j^[X_ij ≠ x_j] · Π_ordered λ_j^|X_ij - x_j|.

    Degree 0 gives Σ w_i k_i y_i / Σ w_i k_i. Where the polynomial's prediction would have over four
    times the variance of one observation, it is shrunk toward that mean and flagged unsupported.

    Parameters
    ----------
    bandwidth
        "cv" minimises the weighted leave-one-out error. Otherwise one number, one for each column,
        or a mapping by label: h > 0 in the column's units, or 0 ≤ λ ≤ 1 for a category.
    degree
        0 (Nadaraya-Watson), 1 or 2.
    kernel
        "gaussian" (h is the standard deviation), "epanechnikov" or "tricube" (h is the half-width).
    start
        Bandwidths from which "cv" makes a single local search: for re-tuning on similar data.
    binning
        Whether rows within half a bandwidth are merged. "auto" does so above 10,000 rows.
    random_state
        Seeds the subsample on which a large table's bandwidths are chosen.

    Attributes
    ----------
    bandwidth_
        One for each column. Given as `bandwidth`, it reproduces the fit.
    """

    fits_fractional_rows = True

    def __init__(
        self,
        bandwidth: Any = "cv",
        degree: int = 1,
        kernel: str = "gaussian",
        *,
        start: Any = None,
        binning: bool | str = "auto",
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.degree = degree
        self.kernel = kernel
        self.start = start
        self.binning = binning
        self.random_state = random_state
        self.n_jobs = n_jobs

    def frozen(self, copies: float = 1.0) -> "Kernel":
        return clone(self).set_params(bandwidth=self.bandwidth_, start=None)

    def tuned_on(self, fit_copies: FitCopies) -> "Kernel":
        bandwidth = np.median([fit.bandwidth_ for fit in fit_copies(self)], axis=0)
        return clone(self).set_params(bandwidth=bandwidth, start=None)

    def less_biased(self) -> "Kernel | None":
        """A local quadratic, which has little bias left at a bandwidth tuned for a lower degree."""
        return None if self.degree == 2 else self.frozen().set_params(degree=2)

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        one_of("degree", self.degree, (0, 1, 2))
        one_of("kernel", self.kernel, tuple(SHAPES))
        one_of("binning", self.binning, ("auto", True, False))
        space, shape = Space(features, sample_weight, int(self.degree)), SHAPES[self.kernel]
        rows = Queries.at(space, features).holding_out()
        if isinstance(self.bandwidth, str) and self.bandwidth == "cv":
            start = (
                None if self.start is None else space.rates(read_bandwidths(self.start, features, "start"))
            )
            rates = search_rates(space, shape, rows, y, sample_weight, start, self.random_state, self.n_jobs)
            self.bandwidth_ = space.bandwidths(rates)
        else:
            self.bandwidth_ = read_bandwidths(self.bandwidth, features, "bandwidth")
        self._rates, self._rows = space.rates(self.bandwidth_), rows
        cells = Cells(np.arange(len(y)), sample_weight)
        if len(y) > MOST_UNBINNED_ROWS if self.binning == "auto" else self.binning:
            cells = binned(space, rows.points, sample_weight, self._rates, shape)
        self._surface = Surface(space, shape, rows.points, y, cells)

    def _located(self, queries: Features) -> Queries:
        return Queries.at(self._surface.space, queries)

    def _predict(self, queries: Features) -> np.ndarray:
        predictions = np.empty(len(queries))
        for fits in self._surface.fits(self._located(queries), self._rates, self.n_jobs, label="Predicting"):
            predictions[fits.positions] = fits.predictions
        return predictions

    def _weights(self, queries: Features) -> Weights:
        return KernelWeights(self._surface, self._rates, self._located(queries), False, self.n_jobs)

    def _held_out_weights(self) -> Weights:
        return KernelWeights(self._surface, self._rates, self._rows, True, self.n_jobs)
