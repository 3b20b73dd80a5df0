"""The forest as a smoother."""

import math
from collections.abc import Hashable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from gapsmooth.data.arguments import whole_number
from gapsmooth.data.features import Features
from gapsmooth.data.frames import as_labels
from gapsmooth.errors import DataError
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.forest.thinning import retention_chances
from gapsmooth.smoothers.forest.trees import HeldOut, grow_trees
from gapsmooth.smoothers.forest.weights import ForestWeights


class Forest(Smoother):
    """A random forest of exact CART trees.

    With ψ_jb = 1 if row j is in tree b's bootstrap sample (however often), w the weights in a bag and
    A_b(x) the leaf of x,

        W_j(x) ∝ w_j × the sum over b of  ψ_jb 1(x_j in A_b(x)) / Σ_l ψ_lb 1(x_l in A_b(x)).

    Unordered categories split by their mean response in the node. Missing values go to the better side
    of each split, or to the larger side if the node had none. Held-out weights are out of bag. Fitted with
    `groups`, each tree draws whole groups.

    Where sample weights differ among rows with the same predictors, as in a case-control study, light rows
    enter fewer bags, and count for more in those.

    Parameters
    ----------
    n_estimators
        The number of trees.
    min_samples_leaf
        The fewest distinct in-bag rows in a leaf.
    max_features
        Columns drawn for each split: a count, a share, or "sqrt". If none can split the node, more are drawn.
    always_try
        Columns tried at every split, besides those drawn.

    Attributes
    ----------
    feature_importances_
        Each column's share of the squared error that the splits remove. It flatters columns with many values.
    retention_
        Each row's chance to stay in a bag that drew it; None if the sample weights are equal.
    """

    def __init__(
        self,
        n_estimators: int = 150,
        min_samples_leaf: int = 5,
        max_features: float | str = 0.5,
        always_try: Hashable | Iterable[Hashable] = (),
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.always_try = always_try
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, features: Features, y: np.ndarray, sample_weight: np.ndarray) -> None:
        forced = list(self.always_try) if isinstance(self.always_try, tuple) else as_labels(self.always_try)
        retention = self.retention_ = retention_chances(features, sample_weight, self.random_state)
        self.groves_ = grow_trees(
            features,
            y,
            sample_weight if retention is None else sample_weight / retention,
            n_trees=whole_number("n_estimators", self.n_estimators, 1),
            min_leaf=min(whole_number("min_samples_leaf", self.min_samples_leaf, 1), len(y)),
            max_features=self._columns_tried(len(features.columns)),
            always_try=[features.position(label) for label in forced],
            groups=self.groups_,
            retention=retention,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        gains = np.sum([grove.gains for grove in self.groves_], axis=0)
        self.feature_importances_ = gains / (gains.sum() or 1.0)

    def _columns_tried(self, n_columns: int) -> int:
        wanted: Any = self.max_features
        if wanted == "sqrt":
            return math.isqrt(n_columns)
        if isinstance(wanted, Integral) and int(wanted) >= 1:
            return min(int(wanted), n_columns)
        if isinstance(wanted, Real) and 0 < float(wanted) <= 1:
            return math.ceil(float(wanted) * n_columns - 1e-9)
        raise DataError(f"max_features is {wanted!r}. Give a count, a share in (0, 1], or 'sqrt'.")

    def _weights(self, queries: Features, held_out: HeldOut | bool = False) -> ForestWeights:
        return ForestWeights(
            self.groves_, self.sample_weight_, queries, held_out=held_out, retention=self.retention_,
            n_jobs=self.n_jobs,
        )  # fmt: skip

    def _weights_without(self, queries: Features, groups: np.ndarray) -> ForestWeights:
        assert self.groups_ is not None
        return self._weights(queries, HeldOut(self.groups_, groups))

    def _held_out_weights(self) -> ForestWeights:
        return self._weights(self.features_, held_out=True)
