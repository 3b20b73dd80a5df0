"""Bags that resemble the population, when the sample weights vary among rows with the same predictors."""

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.smoothers.forest.trees import grow_trees
from gapsmooth.smoothers.forest.weights import ForestWeights

# The local mean weight need only be rough: the weights in a bag make up exactly for any chance of staying.
PILOT_TREES, PILOT_LEAF = 10, 10


def retention_chances(features: Features, weight: np.ndarray, seed: int | None) -> np.ndarray | None:
    """Each row's chance to stay in a bag, or None if the weights are equal.

    A weighted mean of a few rows is biased toward their plain mean, so small leaves undo weights that follow
    the outcome. Keeping rows in proportion to their weight leaves a bag that needs almost no weights. Only
    the part of the weight that the predictors do not explain counts: splits see to the rest, and an
    oversampled region keeps its rows. That part is measured against the size that is typical in the
    population, so a bag holds about the effective number of rows.
    """
    if weight.min() == weight.max():
        return None
    ones, logs = np.ones(len(weight)), np.log(weight)
    pilot = grow_trees(
        features, logs, ones, n_trees=PILOT_TREES, min_leaf=min(PILOT_LEAF, len(weight)),
        max_features=len(features.columns), random_state=seed, n_jobs=1,
    )  # fmt: skip
    relative = weight / (ForestWeights(pilot, ones, features, n_jobs=1) @ weight)
    return np.minimum(relative / np.average(relative, weights=relative), 1)
