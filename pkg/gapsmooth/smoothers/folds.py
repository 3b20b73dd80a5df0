"""Folds of whole groups, for predictions that have seen no row of their own group."""

import numpy as np

# A fit without one fold keeps 95% of the groups, so its error is close to that of the whole fit.
FOLDS = 20


def fold_of_groups(groups: np.ndarray, n_folds: int = FOLDS) -> np.ndarray:
    """The fold of each group code, then -1, which is what the code -1 of an unknown group picks.

    Groups are dealt out from the largest, so that folds have about the same number of rows.
    """
    place = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))
    return np.append(place % n_folds, -1)


def rows_by_fold(folds: np.ndarray) -> dict[int, np.ndarray]:
    """The positions in each fold that occurs."""
    return {int(fold): np.flatnonzero(folds == fold) for fold in np.unique(folds)}
