"""The common factor of strongly correlated predictors, as one more predictor."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from gapsmooth.data.columns import Column
from gapsmooth.survey.predictors import WEIGHT_NAME
from gapsmooth.survey.sample import Sample

FACTOR_NAME = "(common factor)"
FEWEST_COLUMNS = 3
FEWEST_VALUES = 10
# The factor is offered when it carries this share of the columns' variance.
DOMINANT = 0.5
REFERENCE_ROWS = 5_000


def with_common_factor(sample: Sample) -> Sample:
    """Add the first principal component of the measurements' normal scores, if it dominates them.

    Trees and additive terms follow one axis at a time, and so are slow to learn a curve along a direction,
    such as size or affluence, that several columns share. The factor never looks at y.
    """
    features, rows = sample.features, np.flatnonzero(sample.sampled)
    reference = features.values[rows[:: len(rows) // REFERENCE_ROWS + 1]]
    known = {
        j: np.sort(reference[:, j][~np.isnan(reference[:, j])])
        for j, column in enumerate(features.columns)
        if not column.is_categorical and column.name != WEIGHT_NAME
    }
    known = {j: values for j, values in known.items() if np.count_nonzero(np.diff(values)) >= FEWEST_VALUES}
    if len(known) < FEWEST_COLUMNS:
        return sample

    def normal_scores(values: np.ndarray, j: int) -> np.ndarray:
        below, through = (np.searchsorted(known[j], values[:, j], side) for side in ("left", "right"))
        return np.where(np.isnan(values[:, j]), 0, ndtri((below + through + 1) / (2 * len(known[j]) + 2)))

    _, spread, axes = np.linalg.svd(np.column_stack([normal_scores(reference, j) for j in known]), False)
    if spread[0] ** 2 < DOMINANT * spread @ spread:
        return sample
    loadings = axes[0] * np.sign(axes[0][np.argmax(np.abs(axes[0]))])
    factors = [
        np.column_stack([normal_scores(version.values, j) for j in known]) @ loadings
        for version in sample.versions()
    ]
    place = len(features.columns)
    redraws = tuple(redraw | {place: own} for redraw, own in zip(sample.redraws, factors[1:], strict=True))
    return replace(sample, features=features.joined(Column(FACTOR_NAME), factors[0]), redraws=redraws)
