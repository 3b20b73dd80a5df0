"""Pearson's correlation."""

from collections.abc import Hashable

import numpy as np

from gapsmooth.estimands.results import Answer, Request
from gapsmooth.estimands.rowwise import Fitted, fit_domains
from gapsmooth.estimands.scope import Scope
from gapsmooth.estimands.summaries import require_numbers


def correlation(scope: Scope, a: Hashable, b: Hashable) -> Answer:
    items = [scope.complete(a), scope.complete(b)]
    request = Request(scope, items)
    for item in items:
        if len(item.column.levels) != 2:
            require_numbers(item, "A correlation")
        item.check(request.domains.codes >= 0)
    pairs, weights = np.column_stack([item.observed for item in items]), scope.design.weights

    def fit(rows: np.ndarray, _: int) -> Fitted:
        own = pairs[rows] - pairs[rows[0]]
        r, x, y = _standardised(own, weights[rows])
        scores = np.nan_to_num(x * y - r * (x**2 + y**2) / 2) / max(weights[rows].sum(), 1e-300)
        return Fitted(
            r, scores[:, None], lambda others: np.array([_standardised(own, other)[0] for other in others])
        )

    found = request.uncertainty(fit_domains(request, fit))
    found.notes[np.isnan(found.influence.estimate)] = "No estimate: one of the columns does not vary."
    return request.with_limits(found, f"Correlation of {a} and {b}", f"{a}, {b}", "Fisher")


def _standardised(pairs: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The correlation, and the two columns with mean 0 and variance 1."""
    shares = weights / (weights.sum() or np.nan)
    centred = pairs - shares @ pairs
    variance = shares @ centred**2
    x, y = (centred / np.sqrt(np.where(variance > 1e-24 * (shares @ pairs**2), variance, np.nan))).T
    return np.clip([shares @ (x * y)], -1, 1), x, y
