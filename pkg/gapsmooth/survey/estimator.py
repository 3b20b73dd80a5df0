"""What the targeted and plug-in estimators share, under one draw of the predictors' gaps."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from gapsmooth.design.domains import Domains
from gapsmooth.estimands.items import Totals
from gapsmooth.smoothers.weights import Weights
from gapsmooth.survey.sample import Sample

# Takes values of y and points, and broadcasts: such as y <= t.
Compare = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Estimator:
    """Totals of an item and of functions of it.

    Attributes
    ----------
    predicted
        The learner's prediction of each outcome on the eligible rows, held out for donors.
    filled
        The outcomes on the eligible rows, with valid imputed means where they are missing.
    factor
        For donors, the respondent weight over the design weight.
    """

    sample: Sample
    predicted: np.ndarray
    filled: np.ndarray
    factor: np.ndarray

    def totals(self, domains: Domains, shift: np.ndarray | float) -> Totals:
        """Of y, with `shift` added to its imputed values."""
        raise NotImplementedError

    def compared_totals(self, domains: Domains, points: np.ndarray, compare: Compare) -> Totals:
        """Of compare(y, t), for `points` t of shape (domains, q)."""
        raise NotImplementedError

    def donor_counts(self, weight: np.ndarray) -> np.ndarray:
        """How much of the rows' `weight` each donor's value stands for."""
        raise NotImplementedError

    def with_imputed(self, observed: np.ndarray, imputed: np.ndarray) -> np.ndarray:
        filled = observed.astype(float)
        filled[self.sample.missing] = imputed
        return filled

    def spread(self, domains: Domains, values: np.ndarray) -> sparse.csr_array:
        return domains.spread(self.sample.on_all_rows(values, 0.0))

    def weighted_sums(self, values: sparse.csr_array) -> np.ndarray:
        return values.T @ self.sample.on_all_rows(self.sample.weight, 0.0)

    def compared(
        self,
        domains: Domains,
        points: np.ndarray,
        compare: Compare,
        law: Weights | np.ndarray,
        support: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """compare(y, t) at each row's own points: as observed, and as its `law` on `support` expects."""
        own = points[domains.codes[self.sample.eligible]]
        observed, expected = np.zeros(own.shape), np.zeros(own.shape)
        y = np.where(self.sample.missing, support[0], self.sample.y)
        for point in np.unique(points[~np.isnan(points)]):
            rows, places = np.nonzero(own == point)
            observed[rows, places] = compare(y[rows], point)
            expected[rows, places] = (law @ compare(support, point).astype(float))[rows]
        return observed, expected


def level_probabilities(levels: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Predicted outcomes of an item with levels, as one column for each level."""
    if len(levels) > 2:
        return means
    upper = (means - levels[0]) / (levels[-1] - levels[0] or 1.0)
    return np.hstack([1 - upper, upper])[:, : len(levels)]
