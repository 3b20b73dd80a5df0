"""Predictive mean matching, the usual default of chained equations."""

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree

from gapsmooth.data.features import Features
from gapsmooth.data.levels import commonest_levels
from gapsmooth.data.limits import check_limit
from gapsmooth.multiple.table import Variable

NEAREST = 5
RIDGE = 1e-6


def matched_donors(
    predictors: Features, target: Variable, rng: np.random.Generator, last: bool
) -> np.ndarray:
    """Give each hole one of the 5 observed rows whose x'b is nearest to its own x'b*.

    b is the least-squares fit and b* a draw from its posterior. An unordered target is matched on the
    vector of predictions of its level indicators.
    """
    columns = zip(predictors.columns, predictors.values.T.copy(), strict=True)
    matrix = np.vstack([_coded(column.kind, values).T for column, values in columns]).T
    known, response = matrix[target.observed], _coded(target.column.kind, target.support.values[target.codes])
    centre, response = known.mean(axis=0), response[target.observed]
    known, response = known - centre, response - response.mean(axis=0)
    factor = linalg.cholesky(known.T @ known + RIDGE * len(known) * np.eye(known.shape[1]))
    coefficients = linalg.cho_solve((factor, False), known.T @ response)
    fitted = known @ coefficients
    chi_square = rng.chisquare(max(len(known) - known.shape[1] - 1, 1))
    scale = np.sqrt(np.square(response - fitted).sum(axis=0) / chi_square)
    drawn = coefficients + scale * linalg.solve_triangular(factor, rng.standard_normal(coefficients.shape))
    wanted = (matrix[target.holes] - centre) @ drawn

    # Rows with equal predictions are pooled, or ties would send every hole to the same five rows.
    fitted = fitted.round(9)
    order = np.lexsort(fitted.T)
    starts = np.flatnonzero(np.append(True, np.diff(fitted[order], axis=0).any(axis=1)))
    points, sizes = fitted[order[starts]], np.diff(starts, append=len(order))
    nearest = KDTree(points, balanced_tree=False).query(wanted, range(1, min(NEAREST, len(points)) + 1))[1]
    passed = np.cumsum(sizes[nearest], axis=1) > rng.integers(NEAREST, size=(len(wanted), 1))
    chosen = nearest[np.arange(len(wanted)), np.argmax(passed, axis=1)]
    return target.observed[order[starts[chosen] + rng.integers(sizes[chosen])]]


def _coded(kind: str, values: np.ndarray) -> np.ndarray:
    """Standardised numbers, or indicators of the commonest levels."""
    if kind != "unordered":
        centred = values - values.mean()
        return centred[:, None] / (np.sqrt(centred @ centred / len(values)) or 1.0)
    common = commonest_levels(values)
    check_limit("dense cells", len(values) * len(common), "Mean matching", "Use method='forest'.")
    return (values[:, None] == common).astype(float)
