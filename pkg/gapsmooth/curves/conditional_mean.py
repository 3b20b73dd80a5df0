"""Fill each missing covariate with its conditional mean given the other covariates."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from gapsmooth.curves.grids import typical_row
from gapsmooth.curves.sample import CurveRows
from gapsmooth.runtime.progress import track
from gapsmooth.smoothers.base import Smoother

MOST_CYCLES = 10
SETTLED = 0.01
NO_INTERVAL = (
    "No interval: conditional means ignore the outcome and their own uncertainty, so this curve is biased. "
    "It is offered for comparison; use missing='multiple'."
)


def filled_with_means(sample: CurveRows, learner: Smoother) -> CurveRows:
    """X*_ij = E[X_ij | X*_i,-j] wherever X_ij is missing, cycling over j until nothing moves.

    `learner` estimates each mean from the rows where X_j is observed. A category gets its likeliest level.
    """
    # A user's own terms describe the curve of y, and name columns that these regressions lack.
    learner = type(learner)() if learner.has_model else learner
    gaps = np.isnan(sample.features.values)
    features = replace(
        sample.features, values=np.where(gaps, typical_row(sample.features), sample.features.values)
    )
    values = features.values
    incomplete = np.flatnonzero(gaps.any(axis=0))
    for _ in track(range(MOST_CYCLES), MOST_CYCLES, "Filling"):
        before = values.copy()
        for j in incomplete:
            holes, weight = gaps[:, j], sample.weight[~gaps[:, j]]
            known, others = values[~holes, j], features.select([k for k in range(gaps.shape[1]) if k != j])
            categorical = features.columns[j].is_categorical
            levels = np.unique(known)
            targets = (known[:, None] == levels) * 1.0 if categorical else known[:, None]
            if others.columns:
                means = [
                    clone(learner).fit(others.take(~holes), target, weight).predict(others.take(holes))
                    for target in targets.T
                ]
            else:
                means = list(np.average(targets, axis=0, weights=weight)[:, None])
            values[holes, j] = levels[np.argmax(means, axis=0)] if categorical else means[0]
        if (
            len(incomplete) < 2
            or (np.abs(values - before).mean(axis=0) <= SETTLED * values.std(axis=0)).all()
        ):
            break
    return replace(sample, features=features)
