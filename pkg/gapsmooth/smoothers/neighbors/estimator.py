"""Nearest neighbours as a smoother."""

import numpy as np
from sklearn.base import clone

from gapsmooth.data.arguments import check_count_or_cv, one_of
from gapsmooth.data.features import Features
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.coordinates import Scaling
from gapsmooth.smoothers.folds import fold_of_groups
from gapsmooth.smoothers.kernel.criterion import SMALLEST_RATE
from gapsmooth.smoothers.kernel.search import search_rates
from gapsmooth.smoothers.kernel.space import GAUSSIAN, Space
from gapsmooth.smoothers.kernel.surface import Queries
from gapsmooth.smoothers.neighbors.index import NeighborIndex, NeighborWeights
from gapsmooth.smoothers.weights import Weights


class Neighbors(Smoother):
    """The weighted mean of y over the k nearest rows, and every row tied with the k-th.

    W_ij = w_j [d(x_i, X_j) ≤ d_(k)] / Σ_l w_l [d(x_i, X_l) ≤ d_(k)], for sample weights w. The distance d
    is Euclidean in standardised columns, with an indicator for each level and for each column's gaps.

    Parameters
    ----------
    n_neighbors
        k, or "cv" for the least weighted leave-one-out error.
    metric
        "learned" stretches each column by the inverse of its bandwidth in `Kernel(degree=0)`, so that
        irrelevant columns drop out. "standard" counts all columns alike. Or a `stretch_` to use as it is.
    random_state
        Seeds the subsamples on which a large table is tuned.

    Attributes
    ----------
    n_neighbors_
        The k in use.
    stretch_
        What each standardised column is multiplied by.
    """

    def __init__(
        self,
        n_neighbors: int | str = "cv",
        *,
        metric: str | np.ndarray = "learned",
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def frozen(self, copies: float = 1.0) -> "Neighbors":
        # A refit may lack the largest fold, and then has only so many rows to offer.
        folds = np.zeros(1, int) if self.groups_ is None else fold_of_groups(self.groups_)[self.groups_]
        count = min(self.n_neighbors_, len(self.y_) - np.bincount(folds).max())
        return clone(self).set_params(n_neighbors=int(count), metric=self.stretch_)

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        check_count_or_cv("n_neighbors", self.n_neighbors, len(y))
        self._scaling = Scaling.resistant(features, sample_weight)
        self.stretch_ = self._stretch()
        self._index = NeighborIndex(self._points(features), sample_weight, self.n_jobs)
        if self.n_neighbors == "cv":
            self.n_neighbors_ = self._index.best_count(y, self.random_state)
        else:
            self.n_neighbors_ = int(self.n_neighbors)

    def _stretch(self) -> np.ndarray:
        if isinstance(self.metric, np.ndarray) and self.metric.shape == (self.n_features_in_,):
            return self.metric
        one_of("metric", self.metric, ("learned", "standard"))
        return self._learned_stretch() if self.metric == "learned" else np.ones(self.n_features_in_)

    def _learned_stretch(self) -> np.ndarray:
        features, weight = self.features_, self.sample_weight_
        space = Space(features, weight, degree=0)
        rows = Queries.at(space, features)
        rates = search_rates(space, GAUSSIAN, rows, self.y_, weight, None, self.random_state, self.n_jobs)
        # One step in rank costs what it costs the kernel.
        per_root = np.where(space.ordered, np.sqrt(2) * self._scaling.spread, 1)
        return np.sqrt(rates) * per_root * (rates > 100 * SMALLEST_RATE)

    def _points(self, features: Features) -> np.ndarray:
        return self._scaling.euclidean(features) * self.stretch_[self._scaling.owners]

    def _weights(self, queries: Features) -> Weights:
        return NeighborWeights(self._index, self._points(queries), self.n_neighbors_, held_out=False)

    def _held_out_weights(self) -> Weights:
        count = min(self.n_neighbors_, len(self.y_) - 1)
        return NeighborWeights(self._index, self._points(self.features_), count, held_out=True)
