"""Donors drawn from the leaves of a small forest."""

import numpy as np

from gapsmooth.data.features import Features
from gapsmooth.data.levels import level_indicators
from gapsmooth.multiple.table import Variable
from gapsmooth.smoothers.forest.trees import grow_trees
from gapsmooth.smoothers.forest.weights import ForestWeights

# A cell's draw has the same law with any number of trees. More trees only make the draws of different
# cells less alike, which matters in the sweep that is kept.
TREES = 10
WARM_UP_TREES = 2
LEAF = 2
COLUMNS_TRIED = 12
WAVES = 3
MOST_LEVELS = 8


def forest_donors(predictors: Features, target: Variable, rng: np.random.Generator, last: bool) -> np.ndarray:
    """Bootstrap the observed rows, grow trees on them, and give each hole a random leaf mate."""
    counts = np.bincount(rng.integers(len(target.observed), size=len(target.observed)))
    rows, weight = target.observed[np.flatnonzero(counts)], counts[counts > 0].astype(float)
    groves = grow_trees(
        predictors.take(rows),
        _split_targets(target, target.codes[rows]),
        weight,
        n_trees=TREES if last else WARM_UP_TREES,
        min_leaf=min(LEAF, len(rows)),
        max_features=columns_tried(predictors),
        random_state=rng,
        n_jobs=1,
    )
    return rows[ForestWeights(groves, weight, predictors.take(target.holes), n_jobs=1).draw(rng)]


def _split_targets(target: Variable, codes: np.ndarray) -> np.ndarray:
    """Functions of the target whose means describe its whole distribution, not just its centre."""
    counts = np.bincount(codes, minlength=len(target.support))
    if len(counts) == 2:
        return codes.astype(float)
    if target.column.kind == "unordered":
        return level_indicators(codes, MOST_LEVELS)
    ranks = (np.cumsum(counts) - counts / 2) / len(codes)
    return waves(ranks[codes])


def waves(ranks: np.ndarray) -> np.ndarray:
    """The first few cosines of ranks from 0 to 1."""
    frequencies = np.arange(1, WAVES + 1)
    return np.cos(np.pi * ranks[:, None] * frequencies) / np.sqrt(frequencies)


def columns_tried(predictors: Features) -> int:
    return max(len(predictors.columns) // 2, min(len(predictors.columns), COLUMNS_TRIED))
