"""The plug-in estimator of Dagdoug, Goga and Haziza."""

from typing import Any

import numpy as np
from scipy import sparse

from gapsmooth.data.limits import check_limit
from gapsmooth.design.domains import Domains
from gapsmooth.errors import DataError
from gapsmooth.estimands.items import Totals
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.weights import Weights
from gapsmooth.survey.bounds import within_bounds
from gapsmooth.survey.item import ImputedItem
from gapsmooth.survey.sample import Sample


class PluginItem(ImputedItem):
    """With design weight d, response indicator r, the smoother's weights W and its prediction m,

        total = Σ d (r y + (1 - r) m),        d g = d + W' d_nonrespondents,
        variance = V(m + r g (y - m)) + Σ f d² r g (g - 1) (y - m)²,

    where m is held out for respondents, V is the design variance of a total and f the inclusion
    probability. The variance does not count the smoother's bias.
    """

    method = "plugin"
    weights: Weights

    def __init__(self, sample: Sample, learner: Any) -> None:
        if not isinstance(learner, Smoother):
            raise DataError(
                f"method='plugin' needs a smoother's weights, which {type(learner).__name__} lacks. "
                "Use method='targeted', or a gapsmooth smoother."
            )
        if sample.levels is not None and len(sample.levels) > 2:
            raise DataError(
                f"Column {sample.column.name!r} has {len(sample.levels)} categories, and method='plugin' "
                "takes numbers or two categories. Use method='targeted'."
            )
        super().__init__(sample, learner, None)
        self.factor = self._donor_counts(sample.weight) / sample.weight[sample.donors]
        imputed = within_bounds(sample, self.predicted[sample.missing, 0])[:, None]
        self.filled = self.with_imputed(sample.y[:, None], imputed)

    def totals(self, domains: Domains) -> Totals:
        y = self.sample.y[:, None]
        filled = self.with_shift(self.with_imputed(y, self.predicted[self.sample.missing]))
        residuals = (y - self.predicted)[self.sample.donors]
        return self._totals(domains, filled, np.tile(residuals, domains.count))

    def _indicator_totals(self, domains: Domains, points: np.ndarray, compare: np.ufunc) -> Totals:
        sample, y = self.sample, self.sample.y[self.sample.donors]
        observed, expected = self._indicators(domains, points, compare, self.weights, y)
        distinct, position = np.unique(points.ravel(), return_inverse=True)
        indicators = compare(y[:, None], distinct).astype(float)
        residuals = (indicators - (self.weights @ indicators)[sample.donors])[:, position]
        return self._totals(domains, self.with_imputed(observed, expected[sample.missing]), residuals)

    def _donor_counts(self, weight: np.ndarray) -> np.ndarray:
        return weight[self.sample.donors] + self.weights.T @ (weight * self.sample.missing)

    def _totals(self, domains: Domains, filled: np.ndarray, residuals: np.ndarray) -> Totals:
        """A domain borrows from donors outside it, so `residuals` are donors by (domains * q)."""
        sample, width = self.sample, filled.shape[1]
        check_limit(
            "dense cells", len(filled) * domains.count * width, "This table", "Use method='targeted'."
        )
        inside = domains.codes[self.eligible, None] == np.arange(domains.count)
        lent = self.weights.T @ (inside * (sample.weight * sample.missing)[:, None])
        lent = np.repeat(lent / sample.weight[sample.donors, None], width, axis=1)
        own = np.repeat(inside[sample.donors], width, axis=1)

        def on_donors(values: np.ndarray) -> sparse.csr_array:
            rows, columns = np.nonzero(values)
            at = np.flatnonzero(self.eligible)[sample.donors][rows]
            return sparse.csr_array((values[rows, columns], (at, columns)), shape=naive.shape)

        naive = self.spread(domains, filled)
        nonresponse = on_donors(np.sqrt(np.maximum((own + lent) * lent, 0)) * residuals)
        return Totals(self.weighted_sums(naive), naive + on_donors(lent * residuals), nonresponse, naive)
