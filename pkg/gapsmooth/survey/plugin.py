"""The plug-in estimator of Dagdoug, Goga and Haziza."""

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from gapsmooth.data.limits import check_limit
from gapsmooth.design.domains import Domains
from gapsmooth.errors import DataError
from gapsmooth.estimands.items import Totals
from gapsmooth.models.families import as_family
from gapsmooth.smoothers.base import Smoother
from gapsmooth.smoothers.padded import PaddedWeights
from gapsmooth.smoothers.stack import Stack
from gapsmooth.smoothers.weights import Weights
from gapsmooth.survey.bounds import within_bounds
from gapsmooth.survey.estimator import Compare, Estimator
from gapsmooth.survey.item import ImputedItem
from gapsmooth.survey.learning import Fitted, with_a_column
from gapsmooth.survey.sample import Sample


class PluginItem(ImputedItem):
    """The smoother is fitted afresh, and unweighted, to each draw of the predictors' gaps."""

    method = "plugin"

    def __init__(self, sample: Sample, learner: BaseEstimator) -> None:
        if not isinstance(learner, Smoother):
            raise DataError(
                f"method='plugin' needs a smoother's weights, which {type(learner).__name__} lacks. "
                "Use method='targeted', or a gapsmooth smoother."
            )
        members = learner.members if isinstance(learner, Stack) else [learner]
        if any(not as_family(getattr(member, "family", None)).is_linear for member in members):
            raise DataError(
                "method='plugin' needs predictions that are linear in y. Drop family=, or the method."
            )
        if sample.levels is not None and sample.has_many_levels:
            raise DataError(
                f"Column {sample.column.name!r} has {len(sample.levels)} categories, and method='plugin' "
                "takes numbers or two categories. Use method='targeted'."
            )
        super().__init__(sample, learner)

    def _fit(self) -> Fitted:
        sample, donors, self.estimators = self.sample, self.sample.donors, []
        units = sample.units[donors]
        groups = units if len(np.unique(units)) < len(units) else None
        for features in map(with_a_column, sample.versions()):
            smoother = clone(self.learner).fit(features.take(donors), sample.answers, None, groups)
            parts = [(np.flatnonzero(donors), smoother.held_out_weights())]
            if not donors.all():
                parts.append((np.flatnonzero(~donors), smoother.weights(features.take(~donors))))
            self.estimators.append(PluginEstimator(sample, PaddedWeights(parts, donors[donors])))
        # These predictions differ between respondents and others, so no later model may see them.
        self.scores = [np.empty((len(donors), 0))] * len(self.estimators)
        return smoother


class PluginEstimator(Estimator):
    """With design weight d, response indicator r, the smoother's weights W and its prediction m,

        total = Σ d (r y + (1 - r) m),        d g = d + W' d_nonrespondents,
        variance = V(m + r g (y - m)) + Σ f d² r g (g - 1) (y - m)²,

    where m is held out for respondents, V is the design variance of a total and f the inclusion
    probability. The variance does not count the smoother's bias.
    """

    def __init__(self, sample: Sample, weights: Weights) -> None:
        self.sample, self.weights, centre = sample, weights, np.median(sample.answers)
        self.predicted = (centre + weights @ (sample.answers - centre))[:, None]
        self.factor = self.donor_counts(sample.weight) / sample.weight[sample.donors]
        imputed = within_bounds(sample, self.predicted[sample.missing, 0])[:, None]
        self.filled = self.with_imputed(sample.y[:, None], imputed)

    def totals(self, domains: Domains, shift: np.ndarray | float) -> Totals:
        y = self.sample.y[:, None]
        filled = self.with_imputed(y, self.predicted[self.sample.missing]) + shift
        residuals = (y - self.predicted)[self.sample.donors]
        return self._totals(domains, filled, np.tile(residuals, domains.count))

    def compared_totals(self, domains: Domains, points: np.ndarray, compare: Compare) -> Totals:
        sample, y = self.sample, self.sample.answers
        observed, expected = self.compared(domains, points, compare, self.weights, y)
        distinct, position = np.unique(points.ravel(), return_inverse=True)
        indicators = np.column_stack(
            [np.zeros(len(y)) if np.isnan(t) else compare(y, t) * 1.0 for t in distinct]
        )
        residuals = (indicators - (self.weights @ indicators)[sample.donors])[:, position]
        return self._totals(domains, self.with_imputed(observed, expected[sample.missing]), residuals)

    def donor_counts(self, weight: np.ndarray) -> np.ndarray:
        return weight[self.sample.donors] + self.weights.T @ (weight * self.sample.missing)

    def _totals(self, domains: Domains, filled: np.ndarray, residuals: np.ndarray) -> Totals:
        """A domain borrows from donors outside it, so `residuals` are donors by (domains * q)."""
        sample, width = self.sample, filled.shape[1]
        check_limit(
            "dense cells", len(filled) * domains.count * width, "This table", "Use method='targeted'."
        )
        inside = domains.codes[sample.eligible, None] == np.arange(domains.count)
        lent = self.weights.T @ (inside * (sample.weight * sample.missing)[:, None])
        lent = np.repeat(lent / sample.weight[sample.donors, None], width, axis=1)
        own = np.repeat(inside[sample.donors], width, axis=1)

        def on_donors(values: np.ndarray) -> sparse.csr_array:
            rows, columns = np.nonzero(values)
            at = np.flatnonzero(sample.eligible)[sample.donors][rows]
            return sparse.csr_array((values[rows, columns], (at, columns)), shape=naive.shape)

        naive = self.spread(domains, filled)
        nonresponse = on_donors(np.sqrt(np.maximum((own + lent) * lent, 0)) * residuals)
        return Totals(self.weighted_sums(naive), naive + on_donors(lent * residuals), nonresponse, naive)
